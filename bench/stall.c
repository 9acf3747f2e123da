// usage: stall RUNNING IDLE
// Starts that many threads of each kind, and prints "ready". After SIGUSR1 it prints two times in milliseconds: the
// longest for which a running thread did not run, and the longest for which it was stopped.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "timing.h"

enum {
    MOST_RUNNING = 1024,
};

struct longest {
    double gap;
    double stop;
};

static volatile sig_atomic_t is_over;
static struct longest longest[MOST_RUNNING];
static pthread_barrier_t started;

static void on_signal(int signal)
{
    is_over = signal;
}

__attribute__((noipa)) void *idle(void *unused)
{
    while (!is_over)
        pause();
    return unused;
}

static double time_in_run_queue(int statistics)
{
    char text[128] = {0};
    char *second_field = text;
    if (pread(statistics, text, sizeof text - 1, 0) <= 0 || !strtoull(text, &second_field, 10))
        return 0;
    return strtod(second_field, NULL);
}

// A stop counts as a voluntary switch. A hypervisor's pauses, which can last 20 ms, do not.
static long times_stopped(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static double larger(double left, double right)
{
    return left > right ? left : right;
}

static void *spin(void *result)
{
    struct longest *own = result;
    int statistics = open("/proc/thread-self/schedstat", O_RDONLY);
    pthread_barrier_wait(&started);
    long last_stops = 0;
    for (double last = 0, last_queued = 0; !is_over;) {
        long stops = times_stopped();
        double queued = time_in_run_queue(statistics);
        double now = nanoseconds();
        // The readings must belong together.
        if (queued != time_in_run_queue(statistics) || stops != times_stopped())
            continue;
        double stop = stops == last_stops ? 0 : now - last - queued + last_queued;
        if (last > 0)
            *own = (struct longest){larger(own->gap, now - last), larger(own->stop, stop)};
        last_stops = stops;
        last = now;
        last_queued = queued;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t spinners[MOST_RUNNING];
    pthread_t thread;
    long running = argc == 3 ? atol(argv[1]) : 0;
    if (running < 1 || running > MOST_RUNNING)
        return 2;
    signal(SIGUSR1, on_signal);
    for (long count = atol(argv[2]); count > 0; count--)
        pthread_create(&thread, NULL, idle, NULL);
    pthread_barrier_init(&started, NULL, running + 1);
    for (long index = 0; index < running; index++)
        pthread_create(&spinners[index], NULL, spin, &longest[index]);
    pthread_barrier_wait(&started);
    puts("ready");
    fflush(stdout);
    struct longest all = {0};
    for (long index = 0; index < running; index++) {
        pthread_join(spinners[index], NULL);
        all = (struct longest){larger(all.gap, longest[index].gap), larger(all.stop, longest[index].stop)};
    }
    printf("%.2f %.2f\n", all.gap / 1e6, all.stop / 1e6);
    return 0;
}
