// Until the end of its input, two threads fork children that load a library or just exit, and a third takes faults.
// It prints whatever goes wrong. A child that hangs is ended by its alarm.
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHILD_SECONDS = 10,
    PAUSE_MICROSECONDS = 200,
    BAD_ADDRESS = 24
};

static atomic_bool stop;
static sigjmp_buf after_fault;

__attribute__((noipa)) pid_t spawn(int loads)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    alarm(CHILD_SECONDS);
    exit(loads && !dlopen("libresolv.so.2", RTLD_NOW));
}

static void *fork_children(void *loads)
{
    for (int status; !stop; usleep(PAUSE_MICROSECONDS))
        if (waitpid(spawn(loads != NULL), &status, 0) < 0 || status != 0)
            dprintf(STDOUT_FILENO, "a child ended with %d\n", status);
    return NULL;
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    if (info->si_addr != (void *)BAD_ADDRESS)
        dprintf(STDOUT_FILENO, "a fault at %p\n", info->si_addr);
    siglongjmp(after_fault, 1);
}

static void *take_faults(void *unused)
{
    for (int *volatile bad = (int *)BAD_ADDRESS; !stop; usleep(PAUSE_MICROSECONDS))
        if (sigsetjmp(after_fault, 1) == 0)
            *bad = 0;
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    pthread_create(&threads[0], NULL, fork_children, NULL);
    pthread_create(&threads[1], NULL, fork_children, "loads");
    pthread_create(&threads[2], NULL, take_faults, NULL);
    // A child that was forked during a dprintf would flush its text a second time.
    const char ready[] = "ready\n";
    write(STDOUT_FILENO, ready, sizeof ready - 1);
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;)
        continue;
    stop = 1;
    for (int index = 0; index < 3; index++)
        pthread_join(threads[index], NULL);
}
