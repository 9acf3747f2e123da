// Returns, a switch, and calls and tail calls into a library: all that a retpoline may stand for.
#include <stdlib.h>

volatile long seen;

__attribute__((noinline)) long choose(int way, const char *digits)
{
    switch (way) {
    case 0:
        return seen + 100;
    case 1:
        return strtol(digits, NULL, 10);
    case 2:
        return strtol(digits, NULL, 16) + 1;
    case 3:
        return seen * 3 + 103;
    case 4:
        return seen ^ 104;
    default:
        return -1;
    }
}

int main(int argc, char **argv)
{
    const char *volatile digits = "12";
    long sum = 0;
    for (volatile int way = 0; way < 6; way++)
        sum += choose(way, digits);
    return sum != 337;
}
