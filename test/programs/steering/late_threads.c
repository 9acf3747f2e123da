// usage: late_threads THREADS
// At a line of input, the main thread makes long calls of `handle`, and a last that returns 1, and prints `flooded`.
// At another, THREADS threads each make a short call that returns 1, and it prints `done`.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONG_CALLS = 100, LONG_CALL = 2000, STACK_SIZE = 1 << 16 };

static pthread_barrier_t all_served;

__attribute__((noipa)) long work(long step)
{
    return step * 1000003;
}

__attribute__((noipa)) long handle(long steps)
{
    for (long step = 0; step < steps; step++)
        work(step);
    return steps == 1;
}

static void *serve(void *unused)
{
    handle(1);
    pthread_barrier_wait(&all_served);
    return NULL;
}

int main(int argc, char **argv)
{
    int threads = atoi(argv[1]);
    setbuf(stdout, NULL);
    getchar();
    for (int call = 0; call < LONG_CALLS; call++)
        handle(LONG_CALL);
    handle(1);
    puts("flooded");
    getchar();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_barrier_init(&all_served, NULL, threads + 1);
    for (int made = 0; made < threads; made++)
        pthread_create(&(pthread_t){0}, &attributes, serve, NULL);
    pthread_barrier_wait(&all_served);
    puts("done");
}
