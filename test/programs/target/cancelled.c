// usage: cancelled read|spin COUNT
//
// Cancels threads, one at a time: on their way into a read that would block for good, or asynchronously while they
// spin. Each must end as cancelled, having run its cleanup handler.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 10,
    // Makes a hit that collects the stack last long enough for a cancellation to land in it.
    DEPTH = 50,
};

static int silent_pipe[2];
static bool spins;
static _Atomic bool is_about_to_wait, has_cleaned_up;

__attribute__((noipa)) long turn(long count)
{
    return count * 3 + 1;
}

__attribute__((noipa)) static long wait_at_depth(int depth)
{
    char byte;
    if (depth > 0)
        return wait_at_depth(depth - 1) ^ depth;
    if (spins)
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    is_about_to_wait = true;
    for (long count = 0; spins;)
        count = turn(count & 0xff);
    return read(silent_pipe[0], &byte, 1);
}

static void clean_up(void *unused)
{
    has_cleaned_up = true;
}

static void *be_cancelled(void *unused)
{
    pthread_cleanup_push(clean_up, NULL);
    wait_at_depth(DEPTH);
    pthread_cleanup_pop(false);
    return NULL;
}

static const char *cancel_one(int delay)
{
    pthread_t thread;
    void *result;
    struct timespec deadline;
    is_about_to_wait = has_cleaned_up = false;
    if (pthread_create(&thread, NULL, be_cancelled, NULL) != 0)
        return "did not start";
    // A sleeper would wake long after the thread had blocked.
    while (!is_about_to_wait)
        continue;
    for (volatile int left = delay; left > 0; left--)
        continue;
    pthread_cancel(thread);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    if (pthread_timedjoin_np(thread, &result, &deadline) != 0)
        return "missed its cancellation";
    if (result != PTHREAD_CANCELED)
        return "returned";
    return has_cleaned_up ? NULL : "skipped its cleanup handler";
}

int main(int argc, char **argv)
{
    if (argc != 3 || pipe(silent_pipe) != 0)
        return 2;
    spins = strcmp(argv[1], "spin") == 0;
    int count = atoi(argv[2]);
    for (int number = 0; number < count; number++) {
        const char *failure = cancel_one(number % 16 * 200);
        if (failure) {
            printf("thread %d %s\n", number, failure);
            return 1;
        }
    }
    printf("%d threads were cancelled\n", count);
    return 0;
}
