// Under musl, a detached thread unmaps its own stack before it exits.
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>

static void *nothing(void *unused)
{
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_create(&thread, &attributes, nothing, NULL);
    // The directory has a link for each thread, besides its own two.
    for (struct stat tasks; stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 3;)
        sched_yield();
    puts("done");
    return 0;
}
