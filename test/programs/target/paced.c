// usage: paced THREADS CALLS STEPS
// Each thread calls crunch() CALLS times, for STEPS multiplications each, and milestone() ten times on the way.
// With no CALLS it prints "ready", and calls crunch() until its input ends. It fails if crunch() gives a wrong answer.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static long calls, steps;
static volatile int is_over;
char page[4096];

static inline unsigned long mix(unsigned long state)
{
    for (long step = 0; step < steps; step++)
        state = (state ^ state >> 7) * 1000003;
    return state;
}

__attribute__((noipa)) unsigned long crunch(long call, long twice)
{
    return mix(call) + twice;
}

__attribute__((noipa)) long milestone(long call)
{
    return call * 1000003;
}

static void *work(void *unused)
{
    for (long call = 0; calls ? call < calls : !is_over; call++) {
        unsigned long answer = crunch(call, 2 * call);
        if (call % 64 == 0 && answer != mix(call) + 2 * call)
            abort();
        if (calls && call % (calls / 10) == 0)
            milestone(call);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[8];
    int count = argc > 3 ? atoi(argv[1]) : 0;
    calls = atol(argv[2]);
    steps = atol(argv[3]);
    for (int index = 0; index < count; index++)
        pthread_create(&threads[index], NULL, work, NULL);
    puts("ready");
    fflush(stdout);
    if (!calls)
        while (getchar() != EOF)
            ;
    is_over = 1;
    for (int index = 0; index < count; index++)
        pthread_join(threads[index], NULL);
    return 0;
}
