// Calls mark(n) in each kind of process that a program can start, one after another, and prints how each ended.
// "family N" only calls mark(N). "family serve" keeps one worker from the start, and forks another for each line read.
#define _GNU_SOURCE
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;
static char *self;

__attribute__((noipa)) int mark(int n)
{
    return n * 1000003;
}

static void report(pid_t child)
{
    int status;
    waitpid(child, &status, 0);
    printf("%d\n", status);
    fflush(stdout);
}

static void *become(void *number)
{
    execl("/no/such/program", "none", NULL);
    execl(self, self, number, NULL);
    return NULL;
}

static void start_worker(int number)
{
    if (fork() != 0)
        return;
    mark(number);
    printf("worker %d\n", getpid());
    fflush(stdout);
    while (usleep(2000) == 0 && getppid() != 1)
        mark(number);
    _exit(0);
}

static void run_daemon(void)
{
    int done[2];
    char byte;
    if (pipe(done) == 0 && fork() == 0) {
        dup2(done[1], 0);
        close_range(1, ~0U, 0);
        if (setsid() < 0 || fork() != 0)
            _exit(0);
        _exit(mark(7) != 7000021);
    }
    close(done[1]);
    printf("%zd\n", read(done[0], &byte, 1));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    pid_t child;
    pthread_t thread;
    self = argv[0];
    if (argc > 1 && strcmp(argv[1], "serve") == 0) {
        for (int number = 1; start_worker(number++), getchar() != EOF;)
            continue;
        return 0;
    }
    if (argc > 1)
        return mark(atoi(argv[1])) % 100;

    mark(1);
    if ((child = fork()) == 0)
        _exit(mark(2) % 100);
    report(child);
    if ((child = vfork()) == 0)
        _exit(mark(3) % 100);
    report(child);
    posix_spawn(&child, self, NULL, NULL, (char *[]){self, "4", NULL}, environ);
    report(child);
    if ((child = fork()) == 0) {
        pthread_create(&thread, NULL, become, "5");
        pause();
    }
    report(child);
    mark(6);
    run_daemon();
    become("8");
}
