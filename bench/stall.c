// usage: stall THREADS
// Starts that many idle threads and prints "ready". Until SIGUSR1 one thread spins, and another wakes every
// millisecond. Then prints, for each of those two, the longest time in milliseconds for which it did not run.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "timing.h"

static volatile sig_atomic_t stop;

static void on_signal(int signal)
{
    stop = signal;
}

__attribute__((noipa)) void *idle(void *unused)
{
    while (!stop)
        pause();
    return unused;
}

static double milliseconds(void)
{
    return nanoseconds() / 1e6;
}

static double longest_gap(useconds_t nap)
{
    double longest = 0;
    for (double last = milliseconds(), now; !stop; last = now) {
        if (nap)
            usleep(nap);
        now = milliseconds();
        longest = now - last > longest ? now - last : longest;
    }
    return longest;
}

static void *doze(void *longest)
{
    *(double *)longest = longest_gap(1000);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t dozer, thread;
    double dozing;
    signal(SIGUSR1, on_signal);
    for (long count = argc > 1 ? atol(argv[1]) : 0; count > 0; count--)
        pthread_create(&thread, NULL, idle, NULL);
    pthread_create(&dozer, NULL, doze, &dozing);
    puts("ready");
    fflush(stdout);
    double spinning = longest_gap(0);
    pthread_join(dozer, NULL);
    printf("%.1f %.1f\n", spinning, dozing);
    return 0;
}
