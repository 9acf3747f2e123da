// Threads that each set their own copies of thread-locals: the program's, a linked library's and a loaded one's.
// Prints each thread's number and id.
#define _GNU_SOURCE
#include "keep.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
    THREADS = 4,
    STEPS = 1000
};

void linked_set(int value);
static void (*loaded_set)(int value);

__thread long own = -1;
static __thread volatile char tag[4] = "t";

CALLED void step(long thread, int n)
{
    KEEP(thread);
    KEEP(n);
}

CALLED void untouched(long thread)
{
    KEEP(thread);
}

CALLED void ready(long thread)
{
    KEEP(thread);
}

static void *work(void *argument)
{
    long thread = (long)argument;
    untouched(thread);
    printf("%ld %d\n", thread, gettid());
    own = 10 + thread;
    tag[1] = '0' + thread;
    linked_set(20 + thread);
    loaded_set(30 + thread);
    errno = 40 + thread;
    ready(thread);
    for (int n = 0; n < STEPS; n++)
        step(thread, n);
    return 0;
}

int main(int count, char **arguments)
{
    loaded_set = dlsym(dlopen(arguments[count - 1], RTLD_NOW), "loaded_set");
    puts("waiting");
    fflush(stdout);
    getchar();
    pthread_t threads[THREADS];
    for (long thread = 0; thread < THREADS; thread++)
        pthread_create(&threads[thread], 0, work, (void *)thread);
    for (int thread = 0; thread < THREADS; thread++)
        pthread_join(threads[thread], 0);
    ready(THREADS);
}
