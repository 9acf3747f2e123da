// usage: bursts THREADS CALLS SLOW
// Runs the threads one after another. Each calls crunch() CALLS times. After a rest, it makes SLOW more calls, which count
// down from -1.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEPS = 400 };

static long calls, slow_calls;

__attribute__((noipa)) long crunch(long call)
{
    unsigned long state = call;
    for (int step = 0; step < STEPS; step++)
        state = (state ^ state >> 7) * 1000003;
    __asm__ volatile("" : : "r"(state));
    return call;
}

static void *work(void *unused)
{
    for (long call = 0; call < calls; call++)
        crunch(call);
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
    for (long left = atol(arguments[1]); left > 0; left--) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
