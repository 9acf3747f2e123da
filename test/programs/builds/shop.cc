// With stock.cc: two units that share types, each with an inlined call and values in location lists.
#include "stock.h"

#include <stdio.h>

static inline int discounted(int amount)
{
    if (__builtin_expect(amount < 0, 0))
        puts("a refund");
    return amount - 1;
}

__attribute__((noinline)) long sell(const store::Item *item, int count)
{
    long left = store::restock(item, discounted(count));
    return left + store::restock(item, count); // sold
}

int main(int argc, char **)
{
    long total = 0;
    for (int turn = 0; turn < argc + 1; turn++) {
        store::Item item = {7 + turn, {3, 50 + turn}};
        total += sell(&item, 10 + turn);
    }
    printf("%ld\n", total);
}
