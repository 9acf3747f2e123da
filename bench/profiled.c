// usage: profiled (compute | switch) ROUNDS
// It computes under a stack that is deeper than a sample copies, or does nothing but switch between two threads.
// It takes turns at that with a child, on one processor, and each prints the nanoseconds of a round in each turn.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    TURNS = 50,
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
    char byte = 0;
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

static void stay_on_this_processor(void)
{
    cpu_set_t processors;
    CPU_ZERO(&processors);
    CPU_SET(sched_getcpu(), &processors);
    sched_setaffinity(0, sizeof processors, &processors);
}

int main(int count, char **words)
{
    long rounds = atol(words[count - 1]);
    int turns[2];
    char turn = 0;
    pthread_t thread;
    stay_on_this_processor();
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, turns) != 0 || write(turns[0], &turn, 1) != 1)
        abort();
    int is_child = fork() == 0;
    if (pipe(there) != 0 || pipe(back) != 0 || pthread_create(&thread, NULL, echo, NULL) != 0)
        abort();
    for (int left = TURNS; left > 0 && read(turns[is_child], &turn, 1) == 1; left--) {
        double start = now();
        if (strcmp(words[1], "compute") == 0)
            compute(LEVELS, rounds);
        else
            pass_byte(rounds);
        dprintf(STDOUT_FILENO, "%s %f\n", is_child ? "child" : "parent", (now() - start) / rounds);
        if (write(turns[is_child], &turn, 1) != 1)
            abort();
    }
    return 0;
}
