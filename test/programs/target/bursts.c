// usage: bursts THREADS CALLS SLOW [STEPS]
// Runs the threads one after another. Each calls crunch() CALLS times. After a rest, it makes SLOW more calls, which count
// down from -1. With STEPS, crunch() does no work, and that many steps lie between its calls.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static long calls, slow_calls, steps_within = 400, steps_between;

static inline void stir(unsigned long state, long steps)
{
    while (steps-- > 0)
        state = (state ^ state >> 7) * 1000003;
    __asm__ volatile("" : : "r"(state));
}

__attribute__((noipa)) long crunch(long call)
{
    stir(call, steps_within);
    return call;
}

static void *work(void *unused)
{
    for (long call = 0; call < calls; call++)
        stir(crunch(call), steps_between);
    if (slow_calls)
        sleep(1);
    for (long call = 1; call <= slow_calls; call++)
        crunch(-call);
    return unused;
}

int main(int count, char **arguments)
{
    calls = atol(arguments[2]);
    slow_calls = atol(arguments[3]);
    if (count > 4) {
        steps_within = 0;
        steps_between = atol(arguments[4]);
    }
    for (long left = atol(arguments[1]); left > 0; left--) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
