// Threads run flat out through small functions, under a stream of signals, and check every result against the first.
// Prints "ready", and at the end of its input "ok" or "bad".
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

static volatile int stop, bad;
static unsigned long expected;

__attribute__((noipa)) unsigned long hot_twice(unsigned long x)
{
    return 2 * x;
}

__attribute__((noipa)) unsigned long hot_mix(unsigned long x, const char *name)
{
    for (int round = 0; round < 3; round++)
        x = (x ^ x >> 7) * 31 + name[round];
    return hot_twice(x) + 1;
}

__attribute__((noipa)) double hot_scale(double x)
{
    return x * 1.25 + 1;
}

static unsigned long checksum(void)
{
    unsigned long sum = 1;
    double scaled = 0;
    for (int i = 0; i < 50; i++) {
        char *name = strdup("name");
        sum = hot_mix(sum, name);
        scaled = hot_scale(scaled);
        free(name);
    }
    return sum + (unsigned long)scaled;
}

static void on_tick(int signal)
{
    if (hot_twice(signal) != 2 * SIGPROF)
        bad = 1;
}

static void *work(void *blocks_signals)
{
    sigset_t all;
    // The tracer, and other tests, should not have to queue behind threads that only spin.
    setpriority(PRIO_PROCESS, gettid(), 10);
    sigfillset(&all);
    if (blocks_signals)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (!stop)
        if (checksum() != expected)
            bad = 1;
    pthread_sigmask(SIG_BLOCK, NULL, &all);
    if (sigismember(&all, SIGSEGV) != (blocks_signals != NULL))
        bad = 1;
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    long count = argc > 1 ? atol(argv[1]) : 4;
    struct sigaction tick = {.sa_handler = on_tick, .sa_flags = SA_RESTART}, found;
    struct itimerval often = {{0, 500}, {0, 500}};

    expected = checksum();
    sigfillset(&tick.sa_mask);
    sigaction(SIGPROF, &tick, NULL);
    setitimer(ITIMER_PROF, &often, NULL);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)(i % 2));
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    stop = 1;
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    sigaction(SIGPROF, NULL, &found);
    puts(bad || found.sa_handler != on_tick ? "bad" : "ok");
    return bad;
}
