// A hot loop of many short lines, on two threads. It prints the time of a round, with its first hits counted in.
#include <pthread.h>

#include "timing.h"

enum {
    ROUNDS = 300000000
};

static void *walk(void *seed)
{
    unsigned long value = (unsigned long)seed;
    unsigned long odd = 0;
    for (long round = 0; round < ROUNDS; round++) {
        if (value & 1) {
            value = 3 * value + 1;
            odd++;
        } else {
            value /= 2;
        }
        if (value == 1)
            value = 27;
    }
    return (void *)(value + odd);
}

int main(void)
{
    pthread_t other;
    void *result;
    double start = nanoseconds();
    pthread_create(&other, NULL, walk, (void *)27);
    void *own = walk((void *)97);
    pthread_join(other, &result);
    print_cost(start, ROUNDS);
    return own == result;
}
