// Does what each letter of its input says. Tests find a line by the word in its comment.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 8 };

long climb(long from);

static pthread_barrier_t together;

static void *race(void *unused)
{
    pthread_barrier_wait(&together);
    return (void *)climb((long)unused);
}

static void run_threads(void)
{
    pthread_t threads[THREADS];
    long total = 0;
    pthread_barrier_init(&together, NULL, THREADS);
    for (int number = 0; number < THREADS; number++)
        pthread_create(&threads[number], NULL, race, NULL);
    for (int number = 0; number < THREADS; number++) {
        void *height;
        pthread_join(threads[number], &height);
        total += (long)height;
    }
    printf("climbed %ld\n", total);
}

static void on_trap(int signal)
{
    printf("own trap %d\n", signal); // handler
}

static void trap_itself(void)
{
    struct sigaction action = {.sa_handler = on_trap};
    sigfillset(&action.sa_mask);
    sigaction(SIGTRAP, &action, NULL);
    __asm__ volatile("int3");
}

static void run_child(char *self)
{
    int status;
    if (fork() == 0) {
        puts("child"); // forked
        execl(self, self, "again", NULL);
    }
    wait(&status);
    printf("status %d\n", status); // parent
}

static void forbid(int system_call)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    int result = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
    printf("confined %d\n", result); // confined
}

static void write_to_code(void)
{
    *(volatile char *)write_to_code = 0; // crashing
    puts("survived");                    // beyond
}

int main(int count, char **arguments)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    if (count > 1)
        return puts("started again") < 0; // execed
    puts("ready");                        // early
    for (int order; (order = getchar()) != EOF;) {
        if (order == 'r')
            run_threads();
        if (order == 't')
            trap_itself();
        if (order == 'f')
            run_child(arguments[0]);
        if (order == 'e')
            execlp("cat", "cat", NULL);
        if (order == 's')
            forbid(SYS_mprotect);
        if (order == 'v')
            forbid(SYS_process_vm_readv);
        if (order == 'n')
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
#ifdef PLUGIN
        if (order == 'l')
            printf("loaded %d\n", dlopen(PLUGIN, RTLD_NOW) != NULL);
#endif
        if (order == 'c')
            write_to_code();
    }
    return 0; // last
}
