// Each traced call returns its argument, so an entry and a return that agree are of one call. argv[1] names the case.
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))
// Keeps the call before it from being a tail call.
#define STAY() __asm__ volatile("")

enum { NAP_US = 30000, COROUTINES = 400, STACK_SIZE = 1 << 16, DEPTH = 150000 };

static jmp_buf escape;
static ucontext_t scheduler, coroutines[COROUTINES];

// Odd calls are slow, and begin just after a quick one at the same frame.
TRACED long echo(long n)
{
    if (n % 2)
        usleep(NAP_US);
    return n;
}

TRACED long forward(long n) { return echo(n); }
// A jump to a stub of the procedure linkage table.
TRACED long absolute(long n) { return labs(n); }

TRACED long leap(long n)
{
    if (n % 2 == 0)
        longjmp(escape, 1);
    usleep(NAP_US);
    return n;
}

TRACED long split(long n)
{
    if (fork() == 0)
        return echo(n + 2) - 2;
    wait(NULL);
    return echo(n + 4) - 4;
}

TRACED void mark(long n) { STAY(); }

TRACED long suspend(long n)
{
    swapcontext(&coroutines[n], &scheduler);
    mark(n);
    return n;
}

TRACED long descend(long n)
{
    if (n > 0)
        descend(n - 1);
    STAY();
    return n;
}

TRACED long await_line(long n)
{
    char line;
    printf("ready %ld\n", n);
    fflush(stdout);
    return read(STDIN_FILENO, &line, 1) == 1 ? n : -1;
}

static void start(int n)
{
    suspend(n);
    STAY();
}

static void *resume_all(void *unused)
{
    for (int n = 0; n < COROUTINES; n++)
        swapcontext(&scheduler, &coroutines[n]);
    return unused;
}

static void in_thread(void *(*work)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 * DEPTH);
    pthread_create(&thread, &attributes, work, NULL);
    pthread_join(thread, NULL);
}

static void start_all(int count)
{
    static char stacks[COROUTINES][STACK_SIZE];
    for (int n = 0; n < count; n++) {
        getcontext(&coroutines[n]);
        coroutines[n].uc_stack = (stack_t){.ss_sp = stacks[n], .ss_size = STACK_SIZE};
        coroutines[n].uc_link = &scheduler;
        makecontext(&coroutines[n], (void (*)(void))start, 1, n);
        swapcontext(&scheduler, &coroutines[n]);
    }
}

static void *resume_and_restart(void *unused)
{
    swapcontext(&scheduler, &coroutines[0]);
    start_all(1);
    return unused;
}

// Each of two calls at one frame begins on the thread where the other ends.
static void swap_threads(void)
{
    start_all(1);
    in_thread(resume_and_restart);
    swapcontext(&scheduler, &coroutines[0]);
}

static void *go_deep(void *unused) { return (void *)descend(DEPTH); }

int main(int count, char **words)
{
    const char *name = words[1];
    if (!strcmp(name, "turns") || !strcmp(name, "moves"))
        start_all(COROUTINES);
    if (!strcmp(name, "turns"))
        resume_all(NULL);
    if (!strcmp(name, "moves"))
        in_thread(resume_all);
    if (!strcmp(name, "swaps"))
        swap_threads();
    if (!strcmp(name, "deep"))
        in_thread(go_deep);
    if (!strcmp(name, "forks"))
        split(echo(2) + 8);
    for (long n = 0; n < 6 && !strcmp(name, "lines"); n++)
        await_line(n);
    for (long n = 0; n < 200000 && !strcmp(name, "flood"); n++)
        echo(2 * n);
    for (long n = 0; n < 6 && !strcmp(name, "naps"); n++)
        forward(n);
    for (long n = 0; n < 6 && !strcmp(name, "imports"); n++)
        absolute(n);
    for (volatile long n = 0; n < 6 && !strcmp(name, "leaps"); n++)
        if (!setjmp(escape))
            leap(n);
    return 0;
}
