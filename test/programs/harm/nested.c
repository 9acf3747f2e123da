// A thread stays in a handler on its alternate stack and calls `work` there, under a fast timer whose handler nests.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

enum { PERIOD_US = 30 };

static char alternate_stack[1 << 17];
static volatile int is_over;

__attribute__((noipa)) long work(long value)
{
    return value * 1000003 + 7;
}

static void tick(int signal) {}

static void stay(int signal)
{
    puts("ready");
    while (!is_over)
        work(signal);
}

static void *enter(void *unused)
{
    sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack}, NULL);
    raise(SIGUSR1);
    puts("returned");
    return unused;
}

int main(void)
{
    pthread_t thread;
    sigset_t alarm;
    setlinebuf(stdout);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay, .sa_flags = SA_ONSTACK}, NULL);
    pthread_create(&thread, NULL, enter, NULL);
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, PERIOD_US}, {0, PERIOD_US}}, NULL);
    getchar();
    is_over = 1;
    pthread_join(thread, NULL);
}
