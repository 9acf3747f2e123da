// usage: busy N STEPS
// Calls work() N times, for STEPS dependent multiplications each, and prints nanoseconds a call.
#include "timing.h"

#include <stdlib.h>

__attribute__((noipa)) unsigned long work(unsigned long id, unsigned long state, int steps)
{
    while (steps--)
        state = (state ^ state >> 7) * 1000003 + id;
    return state;
}

int main(int argc, char **argv)
{
    long calls = argc > 2 ? atol(argv[1]) : 1;
    int steps = argc > 2 ? atoi(argv[2]) : 1;
    unsigned long state = 1;
    double start = nanoseconds();
    for (long id = 0; id < calls; id++)
        state = work(id, state, steps);
    print_cost(start, calls);
    return 0;
}
