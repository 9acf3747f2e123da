// Threads that reuse one control block, a vfork child and a forked one. Each passes its own id to visit.
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int visit(const int *tid)
{
    return *tid * 1000003;
}

static void *visit_often(void *count)
{
    int tid = syscall(SYS_gettid);
    for (long i = 0; i < (long)count; i++)
        visit(&tid);
    return NULL;
}

int main(void)
{
    getchar();
    visit_often((void *)500);
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, visit_often, (void *)500);
        pthread_join(thread, NULL);
    }
    pid_t child = vfork();
    if (child == 0) {
        visit_often((void *)1);
        _exit(0);
    }
    pid_t forked = fork();
    if (forked == 0) {
        visit_often((void *)1);
        _exit(0);
    }
    while (wait(NULL) > 0)
        ;
    visit_often((void *)500);
    printf("%d %d %d\n", getpid(), child, forked);
}
