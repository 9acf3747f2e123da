#include "stock.h"

#include <stdio.h>

struct Shelf {
    int row;
    store::Price fee;
} shelf = {4, {1, 25}};

static inline long doubled(long amount)
{
    if (__builtin_expect(amount > 1000, 0))
        puts("too many");
    return 2 * amount;
}

long store::restock(const Item *item, int count)
{
    return doubled(item->id + count) + shelf.row;
}
