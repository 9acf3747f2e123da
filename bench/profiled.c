// usage: profiled (compute | switch) ROUNDS
// It computes under a stack that is deeper than a sample copies, or does nothing but switch between two threads.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LEVELS = 40,
    FRAME_BYTES = 1024,
    TABLE_SIZE = 1 << 12,
};

static unsigned long table[TABLE_SIZE];
static int there[2], back[2];

__attribute__((noipa)) static unsigned long compute(int levels, long rounds)
{
    volatile char frame[FRAME_BYTES] = {0};
    if (levels > 0)
        return compute(levels - 1, rounds) + frame[levels];
    unsigned long state = 1;
    while (rounds-- > 0) {
        state = state * 6364136223846793005 + 1442695040888963407;
        state ^= table[state >> 52]++;
    }
    return state;
}

static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

static void pass_byte(long rounds)
{
    pthread_t thread;
    char byte = 0;
    if (pipe(there) != 0 || pipe(back) != 0 || pthread_create(&thread, NULL, echo, NULL) != 0)
        abort();
    while (rounds-- > 0)
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            abort();
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words)
{
    long rounds = atol(words[count - 1]);
    double start = now();
    if (strcmp(words[1], "compute") == 0)
        compute(LEVELS, rounds);
    else
        pass_byte(rounds);
    fprintf(stderr, "ns/call %f\n", (now() - start) / rounds);
    return 0;
}
