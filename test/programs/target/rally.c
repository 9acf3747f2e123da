// Two threads spin for their turns, so that each hit follows the other thread's as closely as it can.
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { SPINS_BEFORE_YIELD = 2000 };

static long turns, baton;

__attribute__((noipa)) long visit(long turn) { return turn * 1000003; }

static void *play(void *first)
{
    for (long turn = (long)first; turn < turns; turn += 2) {
        for (int spins = 0; __atomic_load_n(&baton, __ATOMIC_ACQUIRE) != turn; spins++)
            if (spins > SPINS_BEFORE_YIELD)
                sched_yield();
        visit(turn);
        __atomic_store_n(&baton, turn + 1, __ATOMIC_RELEASE);
    }
    return NULL;
}

// Given two processors, the threads take one each.
static void pin(pthread_t thread, const cpu_set_t *allowed, int skipped)
{
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, allowed) || skipped-- != 0)
            continue;
        cpu_set_t one = {0};
        CPU_SET(cpu, &one);
        pthread_setaffinity_np(thread, sizeof one, &one);
    }
}

int main(int argc, char **argv)
{
    pthread_t other;
    cpu_set_t allowed;
    turns = atol(argv[1]);
    sched_getaffinity(0, sizeof allowed, &allowed);
    pthread_create(&other, NULL, play, (void *)1);
    pin(other, &allowed, 1);
    pin(pthread_self(), &allowed, 0);
    play((void *)0);
    return pthread_join(other, NULL);
}
