#include <string>
#include <string_view>
#include <vector>

#define KEEP __attribute__((noinline))
#define USE(x) __asm__ volatile("" : : "r"(&(x)) : "memory")

namespace shop {

int opened = 9;
enum class Size : unsigned char { small = 1, large = 200 };

struct Owned {
    int handle;
    ~Owned() { USE(handle); }
};
struct Plain { int a, b; };
struct Empty {};

struct Named { int id = 3; };
struct Left : virtual Named { int left = 4; };
struct Item : Left {
    static int made;
    int price = 5;
    KEEP Item() { made++; }
    KEEP virtual ~Item() { USE(price); }
    KEEP int total(int count) const { USE(count); return price * count; }
    KEEP bool operator<(const Item &other) const { USE(other); return price < other.price; }
};
int Item::made = 60;

KEEP int add(int value) { USE(value); return value; }
KEEP int add(const char *text, double value) { USE(text); USE(value); return 0; }

template <typename T> KEEP T twice(T value) { USE(value); return value + value; }

KEEP Owned pass(Owned owned, Empty empty, Plain plain, Size size, int &counter)
{
    USE(owned); USE(empty); USE(plain); USE(size); USE(counter);
    return Owned{1};
}

KEEP void containers(std::string text, std::string_view view, const std::vector<int> &numbers)
{
    USE(text); USE(view); USE(numbers);
}

namespace {
KEEP void hidden(int code) { USE(code); }
}

} // namespace shop

int main()
{
    volatile int one = 1;
    int counter = 17;
    shop::add(one);
    shop::add("two", 2.5);
    shop::twice(3 * one);
    shop::twice(4.5 * one);
    shop::pass({8}, {}, {6, 7}, shop::Size::large, counter);
    shop::containers("a string too long to be kept inline", "view", {1, 2, 3});
    shop::hidden(5 * one);
    shop::Item *volatile item = new shop::Item;
    int total = item->total(2 * one) + (*item < *item);
    delete item;
    return total != 10;
}
