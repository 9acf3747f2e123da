// Stores to watched variables, a loop to step through, and several ways to die. The first argument chooses.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

struct config { int level; int retries; } config = {1, 5};
static volatile long counter;
char name[40];
volatile long *shared;

KEEP void set_level(int level) { config.level = level; }
KEEP void set_both(struct config both) { config = both; }

static void *raise_level(void *level)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    set_level((long)level);
    return level;
}

static void store(void)
{
    pthread_t thread;
    int ends[2], sent[] = {77, 88};
    set_level(2);
    pthread_create(&thread, NULL, raise_level, (void *)3);
    pthread_join(thread, NULL);
    if (pipe(ends) || write(ends[1], sent, sizeof sent) < 0 || read(ends[0], &config.level, sizeof(int)) < 0)
        abort();
    set_level(4);
    if (readv(ends[0], &(struct iovec){&config.level, sizeof(int)}, 1) < 0)
        abort();
    set_both((struct config){9, 10});
    counter++;
}

KEEP long twice(long x) { return 2 * x; }

KEEP long walk(long n)
{
    long total = 0;
    for (long i = 1; i <= n; i++)
        total += twice(i);
    return total;
}

static void *spin(void *unused)
{
    while (counter >= 0)
        if (walk(3) != 12 || (set_level(config.level + 1), 0))
            abort();
        else
            usleep(100);
    return unused;
}

KEEP void crash(int *target) { *target = 1; }
static void raise_again(int signal) { raise(signal); }

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "store"))
        store();
    if (!strcmp(argv[1], "walk"))
        printf("%ld\n", walk(argc) + walk(argc + 1));
    if (!strcmp(argv[1], "fault"))
        crash((int *)(16L * argc));
    if (!strcmp(argv[1], "call"))
        ((void (*)(void))shared)();
    if (!strcmp(argv[1], "abort")) {
        signal(SIGPIPE, SIG_IGN);
        raise(SIGPIPE);
        sigaction(SIGABRT, &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_RESETHAND}, NULL);
        abort();
    }
    if (!strcmp(argv[1], "suspend")) {
        sigset_t all, before;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, &before);
        raise(SIGTERM);
        sigsuspend(&before);
    }
    if (!strcmp(argv[1], "spin")) {
        pthread_t threads[2];
        for (int index = 0; index < 2; index++)
            pthread_create(&threads[index], NULL, spin, NULL);
        puts("ready");
        fflush(stdout);
        getchar();
        counter = -1;
        for (int index = 0; index < 2; index++)
            pthread_join(threads[index], NULL);
    }
    puts("done");
}
