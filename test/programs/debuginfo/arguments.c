// One function for each way in which the System V ABI passes an argument.
#include <complex.h>

#define KEEP __attribute__((noinline))
#define USE(x) __asm__ volatile("" : : "r"(&(x)) : "memory")

struct pair { int a; int b; };
struct mixed { double weight; long count; };
struct floats { float x, y, z; };
struct big { long cells[4]; };
struct __attribute__((packed)) packed { char tag; int value; };
struct flags { unsigned low : 3; int middle : 9; unsigned long high : 40; };
union either { float real; int whole; };
enum colour { RED = -1, GREEN, BLUE = 7 };
typedef float quad __attribute__((vector_size(16)));

KEEP void scalars(char c, short s, int i, long l, _Bool b, enum colour e, const char *text, float f, double d)
{
    USE(c); USE(s); USE(i); USE(l); USE(b); USE(e); USE(text); USE(f); USE(d);
}

KEEP void small_structs(struct pair p, struct mixed m, struct floats f, union either u, struct flags bits)
{
    USE(p); USE(m); USE(f); USE(u); USE(bits);
}

KEEP struct big in_memory(int first, struct big b, struct packed p, long double wide, int last)
{
    USE(first); USE(p); USE(wide); USE(last);
    return b;
}

KEEP void out_of_registers(long a, long b, long c, long d, long e, struct flags fits, struct mixed spilled, double x)
{
    USE(a); USE(b); USE(c); USE(d); USE(e); USE(fits); USE(spilled); USE(x);
}

KEEP void wide(__int128 huge, double complex z, quad lanes, int after)
{
    USE(huge); USE(z); USE(lanes); USE(after);
}

KEEP int with_locals(int seed)
{
    static int calls = 40;
    int doubled = seed * 2;
    int grid[2][3] = {{1, 2, 3}, {4, 5, seed}};
    int sized[seed];
    for (int i = 0; i < seed; i++)
        sized[i] = i * i;
    USE(doubled); USE(grid); USE(sized); USE(calls);
    {
        int seed = 99;
        USE(seed);
        calls++; // shadowed
        USE(seed);
    }
    return doubled + sized[1]; // filled
}

int main(void)
{
    struct flags bits = {5, -200, 1UL << 39};
    scalars('x', -2, 300000, -4000000000, 1, BLUE, "seven", 1.5f, -2.25);
    small_structs((struct pair){1, -2}, (struct mixed){0.5, 6}, (struct floats){1, 2, 3}, (union either){.real = 2}, bits);
    struct big back = in_memory(11, (struct big){{1, 2, 3, 4}}, (struct packed){'p', 77}, 0.375L, 12);
    USE(back);
    out_of_registers(1, 2, 3, 4, 5, bits, (struct mixed){8.5, 9}, 10.5);
    wide(-((__int128)1 << 100), 1.5 - 2.5 * I, (quad){1, 2, 3, 4}, 5);
    volatile int three = 3;
    return with_locals(three) != 7;
}
