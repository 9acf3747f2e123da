// usage: threads together|in-turn|relay THREADS CALLS
// Each thread calls visit(its number, 0), visit(its number, 1), and so on.
//   together  all threads stay alive until the last has made its calls
//   in-turn   each thread ends before the next starts
//   relay     the threads pass a baton, and the second argument counts up across all of them
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static long threads, calls, baton;
static pthread_barrier_t all_done;

__attribute__((noipa)) long visit(long thread, long call)
{
    return thread * 1000003 + call;
}

static void *in_turn(void *number)
{
    for (long call = 0; call < calls; call++)
        visit((long)number, call);
    return NULL;
}

static void *together(void *number)
{
    in_turn(number);
    pthread_barrier_wait(&all_done);
    return NULL;
}

static void *relay(void *number)
{
    for (long turn = (long)number; turn < threads * calls; turn += threads) {
        while (__atomic_load_n(&baton, __ATOMIC_ACQUIRE) != turn)
            sched_yield();
        visit((long)number, turn);
        __atomic_store_n(&baton, turn + 1, __ATOMIC_RELEASE);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    void *(*start)(void *) = !strcmp(argv[1], "together") ? together : !strcmp(argv[1], "relay") ? relay : in_turn;
    threads = atol(argv[2]);
    calls = atol(argv[3]);
    pthread_t *ids = calloc(threads, sizeof *ids);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&all_done, NULL, threads);
    for (long number = 0; number < threads; number++) {
        if (pthread_create(&ids[number], &small, start, (void *)number))
            return 3;
        if (start == in_turn)
            pthread_join(ids[number], NULL);
    }
    for (long number = 0; number < threads && start != in_turn; number++)
        pthread_join(ids[number], NULL);
    return 0;
}
