// Calls of every shape, in numbers that the tests know.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))
// Keeps the call before it from being a tail call.
#define STAY() __asm__ volatile("")

TRACED int leaf(int n) { return n + 1; }

TRACED void often(void)
{
    for (int n = 0; n < 100; n++)
        leaf(n);
    STAY();
}

TRACED void seldom(void)
{
    for (int n = 0; n < 10; n++)
        leaf(1000 + n);
    STAY();
}

TRACED int nap(int milliseconds)
{
    usleep(1000 * milliseconds);
    return milliseconds;
}

TRACED int descend(int levels)
{
    int below = levels > 0 ? descend(levels - 1) : nap(20);
    STAY();
    return below + 1;
}

TRACED int callee(int n) { return 2 * n; }
TRACED int tail(int n) { return callee(n + 1); }

static jmp_buf escape;
TRACED void thrower(int throws)
{
    if (throws)
        longjmp(escape, 1);
}

TRACED void middle(int throws)
{
    thrower(throws);
    STAY();
}

TRACED int after(void) { return 7; }

TRACED void catcher(void)
{
    if (!setjmp(escape))
        middle(1);
    after();
    middle(0);
    STAY();
}

// Each of two coroutines returns from `yield` while the other is in it.
static ucontext_t contexts[2];
TRACED int yield(int from)
{
    swapcontext(&contexts[from], &contexts[!from]);
    return from;
}

static void second(void) { yield(1); }

static void coroutines(void)
{
    static char stack[1 << 16];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    contexts[1].uc_link = &contexts[0];
    makecontext(&contexts[1], second, 0);
    yield(0);
    swapcontext(&contexts[0], &contexts[1]);
}

TRACED int step(int n) { return -n; }

TRACED void *worker(void *unused)
{
    for (int n = 0; n < 6; n++)
        step(n);
    return unused;
}

TRACED void finish(int status)
{
    after();
    if (status == 0)
        exit(0);
}

TRACED int await_line(void)
{
    char line;
    write(STDOUT_FILENO, "ready\n", 6);
    read(STDIN_FILENO, &line, 1);
    return after() + 1;
}

int main(int count, char **words)
{
    if (count > 1)
        return await_line() + after() != 15;
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    often();
    seldom();
    descend(2);
    tail(4);
    catcher();
    coroutines();
    pthread_join(thread, NULL);
    finish(0);
    return 1;
}
