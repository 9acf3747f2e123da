// An optimiser that sees every call may drop a result or an argument that nothing uses.
#include <stdio.h>

#define PRIVATE __attribute__((noinline)) static

struct pair {
    long first, second;
};

volatile long cell;

PRIVATE long ignored(long n) { return (cell = n) + 1000; }
PRIVATE long constant(long n) { return cell = n, 1007; }
PRIVATE struct pair half_used(long n) { return (struct pair){(cell = n) + 1, n + 2}; }
PRIVATE long jumped_to(long n) { return (cell = n) + 2000; }
PRIVATE void jumps(long n) { jumped_to(n); }

PRIVATE long used(long n) { return (cell = n) + 1; }
PRIVATE double printed(long n) { return (cell = n) / 2.0; }
PRIVATE long handed_on(long n) { return (cell = n) + 3; }
PRIVATE long relay(long n) { return handed_on(n); }
PRIVATE long pointed_to(long n) { return (cell = n) + 4; }
long (*volatile pointer)(long) = pointed_to;

PRIVATE void shifted(long unused, long second, long third) { cell = second * third; }

int main(int count, char **arguments)
{
    long n = count + 6;
    ignored(n);
    cell = constant(n);
    cell = half_used(n).second;
    jumps(n);
    cell = used(n);
    printf("%f\n", printed(n));
    cell = relay(n);
    pointer(n);
    shifted(n, n + 1, n + 2);
    return 0;
}
