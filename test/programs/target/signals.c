// Does what programs do with signals, calling note() at each stage, and prints all that it can see of them.
// With an argument, it ends by faulting.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;
static volatile int *forbidden;
static sigjmp_buf escape;

// `cell` is unreadable at every call.
__attribute__((noipa)) int note(int stage, const volatile int *cell)
{
    return stage * 1000003 + (cell != NULL);
}

static void show(const char *when)
{
    static const int watched[] = {SIGTRAP, SIGBUS, SIGSEGV, SIGUSR1};
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("%s:", when);
    for (int i = 0; i < 4; i++) {
        struct sigaction action;
        sigaction(watched[i], NULL, &action);
        long handler = (long)action.sa_handler > 1 ? (char *)action.sa_handler - (char *)show : (long)action.sa_handler;
        printf(" %d/%ld/%x/%d", sigismember(&mask, watched[i]), handler, action.sa_flags,
               sigismember(&action.sa_mask, SIGTRAP));
    }
    puts("");
}

static void on_user(int signal)
{
    note(signal, forbidden);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)context;
    note(signal, forbidden);
    siglongjmp(escape, info->si_addr == forbidden ? 1 : 2);
}

static void *blocked_thread(void *unused)
{
    note(3, forbidden);
    show("new thread");
    return unused;
}

static volatile pid_t cancelled_tid;

static bool is_in_pause(pid_t tid)
{
    char path[64];
    int number = -1;
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", tid);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    bool is_blocked = fscanf(file, "%d", &number) == 1;
    fclose(file);
    return is_blocked && number == SYS_pause;
}

static void *cancelled_thread(void *unused)
{
    cancelled_tid = syscall(SYS_gettid);
    pthread_cleanup_push((void (*)(void *))puts, "cleaned up");
    pause();
    pthread_cleanup_pop(0);
    return unused;
}

static void with_everything_blocked(void)
{
    sigset_t all, before, all_but_user;
    pthread_t thread;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    note(2, forbidden);
    show("all blocked");
    pthread_create(&thread, NULL, blocked_thread, NULL);
    pthread_join(thread, NULL);
    raise(SIGUSR1);
    all_but_user = all;
    sigdelset(&all_but_user, SIGUSR1);
    sigsuspend(&all_but_user);
    raise(SIGUSR1);
    sigsuspend(&before);
    note(4, forbidden);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void with_own_fault_handler(void)
{
    stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    struct sigaction fault = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    sigaltstack(&stack, NULL);
    sigaction(SIGSEGV, &fault, NULL);
    note(5, forbidden);
    show("fault handler set");
    int outcome = sigsetjmp(escape, 1);
    if (!outcome)
        *forbidden = 1;
    printf("fault outcome %d\n", outcome);
    show("fault handler used");
}

static void with_children(void)
{
    pid_t child;
    int status;
    char *arguments[] = {"sh", "-c", "exit 7", NULL};
    posix_spawnp(&child, "sh", NULL, NULL, arguments, environ);
    waitpid(child, &status, 0);
    printf("spawned %d\n", status);
    fflush(stdout);
    if ((child = fork()) == 0) {
        signal(SIGTRAP, on_user);
        show("child");
        exit(note(99, forbidden) % 100);
    }
    waitpid(child, &status, 0);
    printf("forked %d\n", status);
}

int main(int argc, char **argv)
{
    struct sigaction user = {.sa_handler = on_user};
    pthread_t thread;
    (void)argv;
    forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    note(1, forbidden);
    show("start");

    sigfillset(&user.sa_mask);
    sigaction(SIGUSR1, &user, NULL);
    raise(SIGUSR1);
    with_everything_blocked();
    with_own_fault_handler();
    with_children();
    signal(SIGTRAP, SIG_IGN);
    raise(SIGTRAP);
    note(6, forbidden);
    long result = syscall(SYS_rt_sigaction, SIGUSR1, forbidden, NULL, 8);
    printf("bad action %ld %d\n", result, errno);
    result = syscall(SYS_rt_sigprocmask, SIG_BLOCK, forbidden, NULL, 8);
    printf("bad mask %ld %d\n", result, errno);
    pthread_create(&thread, NULL, cancelled_thread, NULL);
    while (!is_in_pause(cancelled_tid))
        sched_yield();
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    show("end");
    fflush(stdout);
    return argc > 1 ? *forbidden : 0;
}
