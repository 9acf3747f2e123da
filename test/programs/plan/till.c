// Prints "ready". For each number that it reads, it rings up an order of that quantity, and prints the takings.
#include <stdio.h>

struct order {
    const char *item;
    int quantity;
};

extern long tax_collected;
long with_tax(long amount);

long takings;

__attribute__((noipa)) long ring_up(const struct order *order)
{
    return takings += with_tax(10 * order->quantity);
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    for (int quantity; scanf("%d", &quantity) == 1; fflush(stdout))
        printf("takings %ld, tax %ld\n", ring_up(&(struct order){"tea", quantity}), tax_collected);
    return 0;
}
