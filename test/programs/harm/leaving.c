// leaving CASE: calls work(), does something that a run would spoil, calls it again, and prints how that went.
#include "harm.h"
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
    THREADS = 600,
    JUMP = 0xe9
};

TRACED int work(int number)
{
    return number * 1000003;
}

static void *work_and_stay(void *barrier)
{
    work(0);
    pthread_barrier_wait(barrier);
    for (;;)
        pause();
}

static void start_threads(void)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 * KB);
    for (int count = 0; count < THREADS; count++) {
        REQUIRE(pthread_create(&thread, &small, work_and_stay, &barrier) == 0);
        pthread_barrier_wait(&barrier);
    }
    fflush(stdout);
    execlp("sh", "sh", "-c", "ulimit -v", NULL);
}

static void trace_child(void)
{
    int status;
    if (fork() == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        work(0);
        raise(SIGSTOP);
    }
    kill(wait(&status), SIGKILL);
    REQUIRE(WSTOPSIG(status) == SIGSTOP);
}

int main(int count, char **words)
{
    say_ready();
    next_round();
    work(1);
    if (is(words[1], "limit"))
        REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){64 * MB, 64 * MB}) == 0);
    if (is(words[1], "lock"))
        REQUIRE(mlockall(MCL_CURRENT) == 0);
    if (is(words[1], "hide"))
        REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0 && *(const volatile uint8_t *)work != JUMP);
    if (is(words[1], "traceme"))
        trace_child();
    if (is(words[1], "threads"))
        start_threads();
    void *volatile memory = malloc(MB);
    REQUIRE(memory);
    work(2);
    puts("done");
}
