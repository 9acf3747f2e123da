#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

// The new thread blocks every signal, since those are for the host's own threads.
static inline bool start_quiet_thread(pthread_t *thread, void *(*work)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error == 0;
}
