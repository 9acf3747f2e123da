namespace store
{
struct Price {
    int whole;
    int cents;
};

struct Item {
    long id;
    Price price;
};

long restock(const Item *item, int count);
} // namespace store
