// Threads, a plugin that is closed and opened again, and branches that are never taken.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4 };

static pthread_barrier_t together;

static int price(int kind)
{
    int cents = 0;
    switch (kind) {
    case 0:
        cents = 100;
        break;
    case 1:
        cents = 250;
        break;
    case 2:
    case 3:
        cents = 75;
        break;
    case 4:
        cents = 999;
        break;
    case 5:
        cents = 5;
        break;
    default:
        cents = -1;
    }
    return cents;
}

int refund(int cents)
{
    printf("refunding %d\n", cents);
    return -cents;
}

static void *serve(void *argument)
{
    long number = (long)argument, total = 0;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_barrier_wait(&together);
    for (int order = 0; order < 1000; order++) {
        if (order % 3 == 0)
            continue;
        total += price(number);
        if (total < 0)
            total = refund(total);
    }
    while (number == 3 && total > 7)
        total /= 2;
    return (void *)total;
}

static int call_plugin(const char *path, int day)
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    int (*discount)(int) = dlsym(plugin, "discount");
    int percent = discount(day);
    dlclose(plugin);
    return percent;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];
    if (count < 2)
        return 1;
    pthread_barrier_init(&together, NULL, THREADS);
    for (long number = 0; number < THREADS; number++)
        pthread_create(&threads[number], NULL, serve, (void *)number);
    for (int number = 0; number < THREADS; number++) {
        void *total;
        pthread_join(threads[number], &total);
        printf("%ld\n", (long)total);
    }
    printf("%d\n", call_plugin(arguments[1], 1));
    printf("%d\n", call_plugin(arguments[1], 6));
    return 3;
}
