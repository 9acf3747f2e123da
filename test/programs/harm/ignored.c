// The main thread forks without rest, and so is sent a stream of SIGCHLD, which it ignores. Other threads wait in
// epoll_wait, which any signal that reached them would cut short. At the end of its input it prints how often that was.
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WAITERS = 3
};

static _Atomic int interruptions;

__attribute__((noipa)) int work(int number)
{
    return number * 1000003;
}

static void *wait_for_nothing(void *unused)
{
    struct epoll_event event;
    for (int events = epoll_create1(0); epoll_wait(events, &event, 1, -1) < 0;)
        interruptions++;
    return unused;
}

int main(void)
{
    pthread_t thread;
    for (int count = 0; count < WAITERS; count++)
        pthread_create(&thread, NULL, wait_for_nothing, NULL);
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0) {
        // The fork of glibc 2.41 blocks every signal for a moment, and a SIGCHLD that comes then wakes a waiter untraced too.
        if (syscall(SYS_fork) == 0)
            _exit(usleep(300));
        work(wait(NULL));
    }
    printf("%d interruptions\n", interruptions);
}
