// usage: reuse threads|fork|spawn|crowd|queue. Children call visit() twice. Each is given the id of the one before, so this
// must run as root in a pid namespace of its own. With `crowd`, many threads are alive at once instead,
// and with `queue` they follow each other.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILDREN = 5, CROWD = 3000, QUEUE = 1000, REUSED_ID = 5000 };

static pthread_barrier_t all_have_visited;

__attribute__((noipa)) void visit(long id)
{
    __asm__ volatile("nop; nop; nop; nop; nop");
}

static void *visit_twice(void *waits)
{
    visit(gettid());
    if (waits)
        pthread_barrier_wait(&all_have_visited);
    visit(gettid());
    return NULL;
}

static void reuse_id(void)
{
    // A thread that has been joined still has its id for a moment.
    while (kill(REUSED_ID, 0) == 0)
        usleep(100);
    usleep(20000);
    FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
    fprintf(last, "%d", REUSED_ID - 1);
    fclose(last);
}

int main(int argc, char **argv)
{
    static pthread_t threads[CROWD];
    pid_t child;
    if (argc < 2)
        return visit_twice(NULL) != NULL;
    if (strcmp(argv[1], "crowd") == 0) {
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 1 << 16);
        pthread_barrier_init(&all_have_visited, NULL, CROWD);
        for (int index = 0; index < CROWD; index++)
            pthread_create(&threads[index], &small, visit_twice, "waits");
        for (int index = 0; index < CROWD; index++)
            pthread_join(threads[index], NULL);
        return 0;
    }
    if (strcmp(argv[1], "queue") == 0) {
        for (int index = 0; index < QUEUE; index++) {
            pthread_create(threads, NULL, visit_twice, NULL);
            pthread_join(threads[0], NULL);
        }
        return 0;
    }
    for (int index = 0; index < CHILDREN; index++) {
        reuse_id();
        if (strcmp(argv[1], "threads") == 0) {
            pthread_create(threads, NULL, visit_twice, NULL);
            pthread_join(threads[0], NULL);
        } else if (strcmp(argv[1], "spawn") == 0) {
            posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], NULL}, environ);
        } else if (fork() == 0) {
            _exit(visit_twice(NULL) != NULL);
        }
        wait(NULL);
    }
}
