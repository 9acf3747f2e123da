// Calls `inspect` once with values of many kinds, and `numbers` with some at the edges of their types.
#include <cmath>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

enum Color { RED, GREEN };

struct Item {
    std::string name;
    Color color;
    unsigned flag : 3;
    uint64_t big;
    std::vector<Item *> parts;
    std::unique_ptr<Item> next;
};

struct Pair {
    long a, b;
};

std::map<int, std::string> names = {{1, "one"}, {2, "two"}, {30, "thirty"}};
thread_local int mine = 7;
int squares[] = {0, 1, 4, 9};
int *some = squares;
Item *wild = (Item *)16;

#define KEPT extern "C" __attribute__((noipa))
KEPT double scaled(double x, int by, float more) { return x * by + more; }
KEPT long length_of(const char *text, Color color) { return -(long)strlen(text) - color; }
KEPT Item *next_of(Item *item) { return item->next.get(); }
KEPT long sum_of(Pair pair) { return pair.a + pair.b; }
KEPT void inspect(Item *item, double ratio, Pair *pair) { asm volatile("" : : "r"(item), "x"(ratio), "r"(pair) : "memory"); }
KEPT void numbers(int8_t small, uint32_t medium, int64_t large, uint64_t huge, double real, void *pointer)
{
    asm volatile("" : : "r"(small), "r"(medium), "r"(large), "r"(huge), "x"(real), "r"(pointer));
}

int main()
{
    Item wheel{"wheel", RED, 1, 2, {}, nullptr};
    Item cart{"größer than a short string", GREEN, 5, UINT64_MAX, {&wheel, nullptr}, nullptr};
    cart.next.reset(new Item{"spare", RED, 2, 3, {}, nullptr});
    numbers(1, 2, 3, 4, 0.5, nullptr);
    numbers(-128, UINT32_MAX, -(1L << 40), 1UL << 31, -1e300, (void *)0x7fff12345678);
    numbers(127, 0, INT64_MIN, 1UL << 53, 1, (void *)-1L);
    numbers(0, 0, -1, 0, NAN, nullptr);
    Pair pair{5, -6};
    inspect(&cart, 0.25, &pair);
    return mine - 7;
}
