// Arguments that an optimiser describes wrongly or not at all, and some that it does not even pass.
#include <complex.h>

#ifdef __clang__
#define OUT_OF_LINE __attribute__((noinline))
#else
#define OUT_OF_LINE __attribute__((noipa))
#endif

struct point {
    double x, y;
};

volatile long sink;
volatile double real_sink;

OUT_OF_LINE void wide(__int128 a, unsigned __int128 b, long c, __int128 d)
{
    sink = (a + b + c + d) >> 60;
}

static OUT_OF_LINE void wide_static(__int128 a, unsigned __int128 b, long c, __int128 d)
{
    sink = (a + b + c + d) >> 59;
}

OUT_OF_LINE void complex_sum(double complex z, double complex w)
{
    real_sink = creal(z) + cimag(z) * creal(w) + cimag(w);
}

OUT_OF_LINE void ignores(int unused, struct point half_used, int used)
{
    real_sink = half_used.y + used;
}

static __attribute__((noinline)) void reshaped(int unused, struct point half_used, int used)
{
    real_sink = half_used.y * used;
}

int main(int count, char **words)
{
    const __int128 high = (__int128)count << 64;
    wide(high + 2, 3 * high + 4, 5, 6 * high + 7);
    wide_static(high + 2, 3 * high + 4, 4 + count, 6 * high + 7);
    complex_sum(1 + 2 * I, 3 + 4 * I);
    ignores(10 + count, (struct point){1.5 + count, 2.5 + count}, 20 + count);
    reshaped(10 + count, (struct point){1.5 + count, 2.5 + count}, 20 + count);
    return 0;
}
