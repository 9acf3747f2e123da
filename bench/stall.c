// usage: stall THREADS
// Starts that many idle threads, prints "ready", and spins until SIGUSR1. Then prints, in milliseconds, the longest
// time for which it did not run.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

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
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    double longest = 0;
    signal(SIGUSR1, on_signal);
    for (long count = argc > 1 ? atol(argv[1]) : 0; count > 0; count--)
        pthread_create(&thread, NULL, idle, NULL);
    puts("ready");
    fflush(stdout);
    for (double last = milliseconds(), now; !stop; last = now) {
        now = milliseconds();
        longest = now - last > longest ? now - last : longest;
    }
    printf("%.1f\n", longest);
    return 0;
}
