// Names that stand for one thing at a site, and for another elsewhere.
#include <cstdio>
#include <set>

#define KEEP __attribute__((noinline))

int level = 1, depth = 2, calls = 3;

namespace inner {
int level = 10;
KEEP void nested() { printf("%d\n", level); }
}

struct Base {
    static int depth;
};
int Base::depth = 20;

struct Derived : Base {
    KEEP void method() { printf("%d\n", depth); }
};

struct Other {
    static int total;
    KEEP int width() { return total; }
};
int Other::total = 30;

KEEP void imports() {
    using inner::level;
    printf("%d\n", level); // in imports
}

KEEP void encloses() {
    static int calls = 40;
    [] {
        printf("%d\n", calls++); // in the lambda
    }();
}

KEEP void scoped(int n) {
    if (n) {
        volatile int puts = n;
        printf("%d\n", puts);
    }
    printf("%d\n", n); // after the block
}

// Its first code is gcc's own loop, over the rows.
struct Shelf {
    long size;
    std::set<int> rows[7];
    Shelf(long wanted)
        : size(wanted) {
        puts("shelf");
        printf("%ld\n", wanted); // in the constructor
    }
};

static inline int halve(int n, int most) {
    while (n > most) {
        printf("%d\n", n); // in the loop
        n /= 2;
    }
    return n;
}

void (*volatile keep)(void *) = [](void *) {};

KEEP int inlines(int n) {
    Shelf shelf(n);
    keep(&shelf);
    return halve(n, n / 3);
}

int main(int count, char **) {
    inner::nested();
    Derived().method();
    imports();
    encloses();
    scoped(count);
    return inlines(count + 42) + Other().width() == 0;
}
