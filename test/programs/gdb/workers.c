#include <pthread.h>

enum {
    THREADS = 4,
    CALLS = 5000
};

__attribute__((noipa)) void work(long step)
{
    __asm__ volatile("" : : "r"(step));
}

__attribute__((noipa)) void done(void)
{
    __asm__ volatile("");
}

static void *run(void *unused)
{
    for (long step = 0; step < CALLS; step++)
        work(step);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, run, NULL);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    done();
    return 0;
}
