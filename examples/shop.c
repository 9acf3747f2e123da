// A small server to try tracepin on. It handles 100 made-up orders a second: as many as its argument says, or for ever.
#include <stdlib.h>
#include <unistd.h>

enum delivery {
    PICKUP,
    POST,
    COURIER,
};

struct order {
    long id;
    const char *customer;
    int quantity;
    double unit_price;
    enum delivery delivery;
};

double takings;
const char *last_customer;

// In a real program these would be in other files. `noipa` keeps the compiler from merging them into main.
__attribute__((noipa)) double price_order(const struct order *order)
{
    double goods = order->quantity * order->unit_price;
    double shipping = 4.5 * order->delivery;
    return goods > 100 ? goods : goods + shipping;
}

__attribute__((noipa)) void charge(const char *customer, double amount)
{
    takings += amount;
    last_customer = customer;
}

int main(int argc, char **argv)
{
    static const char *const customers[] = {"north-depot", "harbour-cafe", "school-board"};
    for (long id = 1; argc < 2 || id <= atol(argv[1]); id++) {
        struct order order = {id, customers[id % 3], 1 + (int)(id % 7), 19.25, (enum delivery)(id / 2 % 3)};
        charge(order.customer, price_order(&order));
        usleep(10000);
    }
}
