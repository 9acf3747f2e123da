// Functions that gcc -O2 clones, splits and duplicates. Each comment counts what the source does.
#include <stdio.h>
#include <stdlib.h>

volatile long sink;
volatile int zero;

struct order { long id; long quantity; };

// Called 4 times, always with the same factor.
__attribute__((noinline)) static long scaled(long value, long factor)
{
    for (long i = 0; i < factor; i++)
        sink += value;
    return sink;
}

// Called 4 times, and reads one field only.
__attribute__((noinline)) static long weigh(const struct order *order, long extra)
{
    sink = order->quantity + extra;
    return sink;
}

// Called 8 times. Its test is inlined, and the rest becomes a part.
void guarded(long level)
{
    if (__builtin_expect(level < 2, 1))
        return;
    for (long i = 0; i < level; i++) {
        fprintf(stderr, "%.0s", "a");
        sink += rand() % 7;
        fprintf(stderr, "%.0s%.0s", "b", "c");
        sink ^= rand() % 11;
        fprintf(stderr, "%.0s%.0s", "d", "e");
    }
}

__attribute__((cold, noinline)) static void complain(long code) { sink = code; }

// Called 4 times, and once takes its cold path.
__attribute__((noinline)) long checked(long code)
{
    if (code == 3) {
        complain(code); // cold line
        complain(sink + 1);
    }
    return code + sink;
}

// Called 3 times by one loop that is unrolled.
static inline void tick(long step)
{
    sink += step;
}

#define THRICE(x) do { sink = (x); if (zero) sink++; sink = (x) + 1; sink = (x) + 2; } while (0)

__attribute__((noinline)) void unrolled(long base)
{
#pragma GCC unroll 3
    for (long round = 0; round < 3; round++) {
        tick(base + round); // unrolled line
    }
    THRICE(base); // macro line
}

// Here `given` is dead after the first call, and is known only by its value at the entry.
__attribute__((noinline, weak)) long forgetful(long given, double ratio)
{
    complain(given + (long)ratio);
    sink = 1; // forgotten line
    return 0;
}

struct split { int low; int high; };
struct bits { unsigned a : 4; unsigned b : 12; };

static inline int peek(const int *through)
{
    sink = *through; // implicit line
    return *through;
}

// Its variables exist only as expressions.
__attribute__((noinline, weak)) long derived(int n, double x)
{
    struct split halves = {n + 1, n * 3};
    struct bits small = {n & 7, n + 100};
    int least = n < 4 ? n : 4;
    double twice = x * 2;
    float narrow = n;
    unsigned long remainder = (unsigned)n % 5;
    const int limit = -7;
    int hidden = n + 5;
    sink = n; // derived line
    peek(&hidden);
    sink = (long)x;
    return n;
}

int main(void)
{
    for (long n = 1 + zero; n <= 4 + zero; n++) {
        struct order order = {n, 10 * n};
        scaled(n, 9);
        weigh(&order, n);
        guarded(n);
        guarded(-n);
        checked(n);
    }
    unrolled(20 + zero);
    forgetful(41 + zero, 2.5);
    return derived(6 + zero, 1.25) != 6;
}
