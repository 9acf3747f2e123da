// Calls for conditions to choose among, under an unusual floating-point state that must come through unchanged.
#define _GNU_SOURCE
#include "keep.h"

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <xmmintrin.h>

struct order {
    int id;
    double price;
    const char *name;
    char code[4];
    struct order *next;
};

struct order orders[] = {
    {0, 0.5, "alice", "ab", &orders[1]}, {1, 1.5, "bob", "abcd", &orders[2]},
    {2, 2.5, "bobby", "abc", 0},         {3, NAN, 0, "", 0},
    {4, -1e300, "", "b", &orders[0]},
};

CALLED double charge(const struct order *order, int id, double rate, float share, long double exact)
{
    KEEP(order);
    KEEP(id);
    KEEP(exact);
    KEEP(share);
    return rate;
}

int main(void)
{
    static const double rates[] = {0.1, 0.2, 0.3, 1e-320, 0};
    static const float shares[] = {0.1f, -0.1f, 3, 4, 5};
    static const long double exacts[] = {0.1L, 1e4000L, -3, 4, 5};
    double returned[5];
    fesetround(FE_UPWARD);
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID | FE_INEXACT);
    unsigned before = _mm_getcsr();
    for (int id = 0; id < 5; id++)
        returned[id] = charge(&orders[id], id, rates[id], shares[id], exacts[id]);
    unsigned after = _mm_getcsr();
    int raised = fetestexcept(FE_ALL_EXCEPT), rounding = fegetround();
    fesetenv(FE_DFL_ENV);
    printf("%s %g %g\n", before == after && !raised && rounding == FE_UPWARD ? "untouched" : "changed", returned[0],
           returned[2]);
}
