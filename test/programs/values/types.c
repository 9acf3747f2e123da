// Passes a value of each kind of C type to a function of its own.
#include "keep.h"

#include <complex.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum state {
    IDLE,
    RUNNING,
    FAILED = -1
};
enum access {
    READ = 1,
    WRITE = 2,
    RUN = 4
};

struct item {
    char sku[8];
    short count;
};

struct order {
    long id;
    double price;
    const char *name;
    enum state state;
    int change : 5;
    unsigned urgent : 1;
    unsigned long serial : 40;
    union {
        int code;
        unsigned char octets[4];
    };
    struct item items[2];
    struct order *next;
};

struct two_longs {
    long a, b;
};
struct mixed {
    int n;
    float f;
    double d;
};
struct three_floats {
    float x, y, z;
};
struct lanes {
    short lane[7];
};
struct large {
    long words[4];
};
struct __attribute__((packed)) packed {
    char tag;
    int n;
    unsigned low : 3;
    unsigned long wide : 63;
};
struct message {
    int size;
    char text[];
};
typedef int four_ints __attribute__((vector_size(16)));

struct order second = {.id = 2, .name = "eve", .state = FAILED};
struct order first = {1,      1.75, "bob", RUNNING, -3, 1, 0xfedcba9876, {0x04030201}, {{"nut", 5}, {"12345678", -6}},
                      &second};
struct message message = {5, "hello"};
struct packed packed = {'p', -2, 5, 0x7000000000000001};
int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
const char *words[] = {"one", "two", 0};
struct {
    long __proto__;
} odd = {7};
volatile long sink;
static volatile int file_private = 41;

CALLED void integers(signed char c, unsigned short s, int i, unsigned long u, bool b, enum state e, long seventh,
                     int eighth, enum access rights)
{
    sink = c + s + i + u + b + e + seventh + eighth + rights;
}

CALLED void floats(float f, double d, long double x, double nan, double infinite, double complex z, float complex w)
{
    sink = f + d + x + creal(z) + cimag(z) + crealf(w) + cimagf(w) > nan + infinite;
}

CALLED void wide(__int128 big, unsigned __int128 most)
{
    KEEP(&big);
    KEEP(&most);
    KEEP(0); // wide
}

CALLED void by_value(struct two_longs pair, struct mixed mixed, struct three_floats point, struct large large,
                     struct lanes lanes, int index, four_ints vector)
{
    sink = pair.a + pair.b + mixed.n + mixed.f + mixed.d + point.x + point.y + point.z + large.words[index] +
           lanes.lane[index] + vector[index];
}

struct code {
    char letters[4];
};

CALLED void coded(struct code code)
{
    sink = code.letters[0] + code.letters[3];
}

static inline __attribute__((always_inline)) long doubled(const long *address)
{
    KEEP(*address); // pointer removed
    return *address * 2;
}

CALLED void removes_pointer(long number)
{
    sink = doubled(&number);
}

CALLED struct large returns_large(int seed)
{
    return (struct large){{seed}};
}

CALLED void by_pointer(const struct order *order, int index, void *anything, int (*callback)(void))
{
    sink = order->id + index + (long)anything + (long)callback + file_private;
}

CALLED void locals(int n)
{
    static int calls;
    int squares[n];
    char label[] = "local";
    struct item item = {"bolt", (short)n};
    calls++;
    for (int i = 0; i < n; i++)
        squares[i] = i * i;
    double half = n / 2.0;
    KEEP(&squares[0]);
    KEEP(&label[0]);
    KEEP(&item);
    KEEP(&calls);
    {
        long n = sink * 0 + 99;
        KEEP(n); // locals
        sink = n + half;
    }
}

CALLED void clobber(void)
{
    __asm__ volatile("xor %%edi, %%edi; xor %%esi, %%esi; xorps %%xmm0, %%xmm0" : : : "rdi", "rsi", "xmm0");
}

CALLED void forgets(int depth, long ticket)
{
    sink = ticket;
    if (depth > 0)
        forgets(depth - 1, ticket + 1);
    clobber();
    KEEP(0); // forgotten
}

int main(void)
{
    integers(-128, 65535, INT_MIN, ULONG_MAX, true, FAILED, LONG_MIN, -8, READ | RUN);
    floats(0.1f, -2.5e-310, 3.25L, NAN, -INFINITY, 1.5 - 2 * I, 3 + 4 * I);
    wide(-((__int128)1 << 100), ~(unsigned __int128)0);
    by_value((struct two_longs){1, -2}, (struct mixed){3, 4.5f, 5.5}, (struct three_floats){6, 7, 8},
             (struct large){{9, 10, 11, 12}}, (struct lanes){{-1, 2, -3, 4, -5, 6, -7}}, 2,
             (four_ints){13, 14, 15, 16});
    coded((struct code){"abc"});
    removes_pointer(21);
    returns_large(17);
    by_pointer(&first, 1, grid, main);
    locals(4);
    forgets(2, 100);
}
