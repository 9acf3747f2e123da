// One long call, within which `step` is called N times and `leaf` twice in each. Build it without debug information,
// so that the long call has the name of its symbol, which is markup. All the while, another thread is in `idle`.
// usage: burst N
#include <pthread.h>
#include <stdlib.h>

#define TRACED __attribute__((noipa))

TRACED long leaf(long number)
{
    return number % 100;
}

TRACED long step(long number)
{
    return leaf(number) + leaf(number == 777 ? -5 : number) + 1;
}

long burst(long count) __asm__("\"<img/src=x/onerror=alert(1)>burst\"");

TRACED long burst(long count)
{
    long sum = 0;
    for (long number = 0; number < count; number++)
        sum += step(number);
    return sum;
}

static pthread_barrier_t barrier;

TRACED void *idle(void *result)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return result;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, idle, NULL);
    pthread_barrier_wait(&barrier);
    burst(atol(argv[argc - 1]));
    pthread_barrier_wait(&barrier);
    return pthread_join(thread, NULL);
}
