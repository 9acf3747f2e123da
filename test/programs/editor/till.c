// Prints "ready". For each line that it reads, a count, it rings up that many sales and prints "did" and how many so far.
// Sale n is of n items at 25 cents.
#include <stdio.h>

struct sale {
    long id;
    const char *customer;
    int quantity;
};

long takings;

long ring_up(const struct sale *sale, int cents_each)
{
    long cents = sale->quantity * cents_each; // price
    takings += cents;                         // take
    return cents;
}

int main(void)
{
    static const char *const customers[] = {"ada", "bob", "cyd"};
    puts("ready");
    fflush(stdout);
    for (long id = 0, count; scanf("%ld", &count) == 1;) {
        while (count-- > 0) {
            id++;
            struct sale sale = {id, customers[id % 3], (int)id};
            ring_up(&sale, 25); // call
        }
        printf("did %ld\n", id);
        fflush(stdout);
    }
}
