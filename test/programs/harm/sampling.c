// A thread spins on short instructions, and spends half its time in a handler that looks late at the interrupted address.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>

enum { PERIOD_US = 400, HANDLER_NS = 200000 };

extern const char spin[], spin_end[];
__asm__(".text\n.globl spin\n.type spin, @function\nspin: pause; pause; pause; jmp spin\n.size spin, . - spin\nspin_end:");

static volatile int strange_addresses;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void sample(int signal, siginfo_t *info, void *context)
{
    for (long start = now(); now() - start < HANDLER_NS;)
        continue;
    const char *pc = (const char *)((volatile ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    static int has_begun;
    int is_in_spin = pc >= spin && pc < spin_end;
    strange_addresses += has_begun && !is_in_spin;
    has_begun |= is_in_spin;
}

int main(void)
{
    pthread_t thread;
    sigset_t alarm;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = sample, .sa_flags = SA_SIGINFO}, NULL);
    pthread_create(&thread, NULL, (void *(*)(void *))spin, NULL);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, PERIOD_US}, {0, PERIOD_US}}, NULL);
    setlinebuf(stdout);
    puts("ready");
    getchar();
    printf("%d strange addresses\n", strange_addresses);
}
