// Coroutines that take turns on one stack, which is copied away and back, as greenlets are. Each call of wait_turn
// returns its argument.
#include <string.h>
#include <ucontext.h>

enum { COROUTINES = 4, STACK_SIZE = 1 << 16 };

static ucontext_t scheduler, coroutines[COROUTINES];
static char stack[STACK_SIZE], copies[COROUTINES][STACK_SIZE];
static volatile long results[COROUTINES];

__attribute__((noipa)) long wait_turn(long n)
{
    swapcontext(&coroutines[n], &scheduler);
    return n;
}

static void run(int n) { results[n] = wait_turn(n); }

static void start(int n)
{
    getcontext(&coroutines[n]);
    coroutines[n].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutines[n].uc_link = &scheduler;
    makecontext(&coroutines[n], (void (*)(void))run, 1, n);
    swapcontext(&scheduler, &coroutines[n]);
    memcpy(copies[n], stack, sizeof stack);
}

static void finish(int n)
{
    memcpy(stack, copies[n], sizeof stack);
    swapcontext(&scheduler, &coroutines[n]);
}

int main(void)
{
    start(0);
    start(1);
    start(2);
    finish(0);
    finish(2);
    start(3);
    finish(1);
    finish(3);
    return 0;
}
