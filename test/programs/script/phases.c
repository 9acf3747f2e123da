// Each of two threads spins for 60 ms of its own time in `first`, and then for as long in `second`.
#include <pthread.h>
#include <time.h>

enum { PHASE_NS = 60 * 1000 * 1000, TURNS = 200000 };

static long used(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

#define SPIN()                                         \
    for (long end = used() + PHASE_NS; used() < end;) \
        for (volatile int turn = 0; turn < TURNS; turn++)

__attribute__((noipa)) void first(long tag)
{
    SPIN();
}

__attribute__((noipa)) void second(long tag)
{
    SPIN();
}

__attribute__((noipa)) void *work(void *base)
{
    first((long)base + 1);
    second((long)base + 2);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, (void *)20);
    work((void *)10);
    return pthread_join(thread, NULL);
}
