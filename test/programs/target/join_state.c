// From glibc 2.43, the word that the kernel clears at a thread's exit is a state, which is 2 in every joinable thread.
// A spare word of the thread control block plays that part here, unless the library is musl. Each thread calls visit
// with its id, once a line has been read.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPARE_WORD = 0x58, JOINABLE = 2, THREADS = 3 };

__attribute__((noipa)) long visit(long tid) { return tid * 1000003; }

static void become_joinable(void)
{
#ifdef __GLIBC__
    int *state = (int *)((char *)pthread_self() + SPARE_WORD);
    *state = JOINABLE;
    if (gettid() == getpid())
        syscall(SYS_set_tid_address, state);
#endif
}

static void *work(void *unused)
{
    become_joinable();
    visit(gettid());
    return unused;
}

int main(void)
{
    become_joinable();
    puts("ready");
    fflush(stdout);
    getchar();
    work(NULL);
    for (int count = 0; count < THREADS; count++) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
