// Reaches `probe` by each kind of call chain that an unwinder must follow.
#define _GNU_SOURCE
#include "keep.h"

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

CALLED void probe(const char *how)
{
    KEEP(how);
}

static inline __attribute__((always_inline)) void inner(void)
{
    probe("inlined"); // in inner
    KEEP(0);          // after the call
}

static inline __attribute__((always_inline)) void outer(void)
{
    inner(); // in outer
    KEEP(0);
}

CALLED void inlines(void)
{
    outer(); // in inlines
    KEEP(0);
}

CALLED int compare(const void *a, const void *b)
{
    probe("sorted");
    return *(const int *)a - *(const int *)b;
}

CALLED void sorts(void)
{
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare);
    KEEP(numbers[0]);
}

static sigjmp_buf recovered;
static const char *volatile signal_stack;

CALLED void handler(int signal)
{
    probe(signal_stack);
    siglongjmp(recovered, signal);
}

CALLED void faults(void)
{
    __builtin_trap(); // the fault
}

CALLED void signals(const char *how, int flags)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, 0);
    signal_stack = how;
    if (!sigsetjmp(recovered, 1))
        faults();
    KEEP(0);
}

CALLED void *thread_main(void *unused)
{
    probe("thread");
    KEEP(0);
    return unused;
}

CALLED void realigned(int size, long a, long b, long c, long d, long e, long stacked)
{
    _Alignas(128) char aligned[128];
    char *variable = alloca(size);
    KEEP(&aligned[0]);
    KEEP(variable);
    probe("realigned");
    KEEP(a + b + c + d + e + stacked); // realigned
}

CALLED void recurse(int depth, const char *how)
{
    if (depth > 1)
        recurse(depth - 1, how);
    else
        probe(how);
    KEEP(0);
}

CALLED __attribute__((noreturn)) void leave(void)
{
    probe("last");
    exit(0);
}

CALLED void ends_in_call(void)
{
    leave(); // the last instruction
}

CALLED void called_back(void)
{
    probe("loaded");
    KEEP(0);
}

CALLED void loads(const char *path)
{
    void (*call_back)(void (*)(void)) = dlsym(dlopen(path, RTLD_NOW), "call_back");
    call_back(called_back);
    KEEP(0);
}

int main(int count, char **arguments)
{
    inlines(); // in main
    sorts();
    signals("signal", 0);
    signals("alternate", SA_ONSTACK);
    pthread_t thread;
    pthread_create(&thread, 0, thread_main, 0);
    pthread_join(thread, 0);
    realigned(100, 1, 2, 3, 4, 5, 6);
    recurse(50, "deep");
    recurse(100, "too deep");
    loads(arguments[count - 1]);
    ends_in_call();
}
