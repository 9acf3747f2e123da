// Takes a count of orders. With a second argument it waits for a line before each batch of them, until its input ends.
#include <stdio.h>
#include <stdlib.h>

struct order {
    int id;
    char name[8];
    unsigned flags : 3;
    double price;
};

int tax(int amount, int rate);

long total;
const char *const customers[] = {"ann", "bob", "cy"};

__attribute__((noipa)) int charge(struct order *order, const char *customer, double discount)
{
    int amount = order->id * 10;
    int due = amount + tax(amount, 20);
    total += due; // charged
    return due + (discount > 1) + (customer == NULL);
}

__attribute__((noipa)) void done(void)
{
    puts("done");
    fflush(stdout);
}

static void batch(int count)
{
    for (int id = 0; id < count; id++) {
        struct order order = {id, "box", id % 8, id + 0.5};
        charge(&order, customers[id % 3], 0.25);
    }
    done();
}

int main(int argc, char **argv)
{
    int count = atoi(argv[1]);
    if (argc == 2) {
        batch(count);
        return 3;
    }
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        batch(count);
    printf("total %ld\n", total);
    return 0;
}
