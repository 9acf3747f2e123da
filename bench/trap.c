// usage: trap N
// The floor of a trap: prints the nanoseconds that `int3` takes with an empty handler.
#include "timing.h"

#include <signal.h>
#include <stdlib.h>

static void on_trap(int signal)
{
    (void)signal;
}

int main(int argc, char **argv)
{
    long traps = argc > 1 ? atol(argv[1]) : 1;
    signal(SIGTRAP, on_trap);
    double start = nanoseconds();
    for (long done = 0; done < traps; done++)
        __asm__ volatile("int3");
    print_cost(start, traps);
    return 0;
}
