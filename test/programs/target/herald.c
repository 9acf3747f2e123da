// One thread calls announce(n) and then publishes n. The other calls hear() with what was last published, which it
// reads by a load that the processor gets to late, as it does to one that misses the cache.
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { DIVISIONS = 24, PAUSES = 4 };

static long published, is_over;
static volatile unsigned long one = 1;

__attribute__((noipa)) long announce(long n) { return n * 1000003; }
__attribute__((noipa)) long hear(long n) { return n * 1000033; }

static void *announce_all(void *unused)
{
    for (long n = 1; !__atomic_load_n(&is_over, __ATOMIC_ACQUIRE); n++) {
        announce(n);
        __atomic_store_n(&published, n, __ATOMIC_RELEASE);
        for (int pause = 0; pause < PAUSES; pause++)
            __builtin_ia32_pause();
    }
    return unused;
}

static long slow_zero(void)
{
    unsigned long quotient = -1, divisor = one;
#pragma GCC unroll DIVISIONS
    for (int step = 0; step < DIVISIONS; step++)
        quotient /= divisor;
    return quotient + 1;
}

// Given two processors, the threads take one each.
static void pin(pthread_t thread, const cpu_set_t *allowed, int skipped)
{
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, allowed) || skipped-- != 0)
            continue;
        cpu_set_t only = {0};
        CPU_SET(cpu, &only);
        pthread_setaffinity_np(thread, sizeof only, &only);
    }
}

int main(int argc, char **argv)
{
    pthread_t other;
    cpu_set_t allowed;
    long hearings = atol(argv[1]);
    sched_getaffinity(0, sizeof allowed, &allowed);
    pthread_create(&other, NULL, announce_all, NULL);
    pin(other, &allowed, 1);
    pin(pthread_self(), &allowed, 0);
    while (__atomic_load_n(&published, __ATOMIC_ACQUIRE) == 0)
        sched_yield();
    for (long hearing = 0; hearing < hearings; hearing++)
        hear(__atomic_load_n(&published + slow_zero(), __ATOMIC_ACQUIRE));
    __atomic_store_n(&is_over, 1, __ATOMIC_RELEASE);
    return pthread_join(other, NULL);
}
