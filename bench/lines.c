// A hot loop of many short lines, on two threads. It prints the time of a round, with its first hits counted in.
#include <pthread.h>
#include <stdio.h>
#include <time.h>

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
    struct timespec start, end;
    pthread_t other;
    void *result;
    clock_gettime(CLOCK_MONOTONIC, &start);
    pthread_create(&other, NULL, walk, (void *)27);
    void *own = walk((void *)97);
    pthread_join(other, &result);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double nanoseconds = 1e9 * (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec);
    fprintf(stderr, "ns/call %.4f\n", nanoseconds / ROUNDS);
    return own == result;
}
