// Prints "ready". For each line that it reads, a count, every thread calls chain() that many times and checks the result;
// then it prints the calls that each has made so far, and "ok" or "bad". A count of 0 goes on until the next line.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

// Short instructions, so that patches at neighbouring ones overlap. It gives its first argument plus 12.
int chain(int call, int thread);
__asm__(".text\n"
        ".globl chain\n"
        ".type chain, @function\n"
        "chain: .cfi_startproc\n"
        "    mov %edi, %eax\n"
        "    .rept 12\n"
        "    inc %eax\n"
        "    .endr\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size chain, . - chain\n");

char wide[40000] = {[0 ... 39998] = 'w'};
int *nowhere = (int *)8;
static volatile int stop, bad;
static long count;
static int calls[16];

__attribute__((noipa)) void batch_done(long number)
{
    printf("batch %ld: %d calls, %s\n", number, calls[0], bad ? "bad" : "ok");
    fflush(stdout);
}

static void *work(void *index)
{
    int thread = (int)(long)index;
    sigset_t all;
    sigfillset(&all);
    if (thread % 2)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (long done = 0; count ? done < count : !stop; done++, calls[thread]++)
        if (chain(calls[thread], thread) != calls[thread] + 12)
            bad = 1;
    return NULL;
}

// It dawdles, so that threads are often held with a signal frame on their stacks.
static void on_tick(int signal)
{
    for (volatile int turn = 0; turn < 50000; turn++)
        continue;
}

int main(int argc, char **argv)
{
    pthread_t threads[16];
    long thread_count = argc > 1 ? atol(argv[1]) : 2;
    struct sigaction tick = {.sa_handler = on_tick, .sa_flags = SA_RESTART}, found;
    struct itimerval often = {{0, 500}, {0, 500}};
    sigaction(SIGPROF, &tick, NULL);
    setitimer(ITIMER_PROF, &often, NULL);
    puts("ready");
    fflush(stdout);
    for (long number = 1, ignored; scanf("%ld", &count) == 1; number++) {
        stop = 0;
        for (long index = 0; index < thread_count; index++)
            pthread_create(&threads[index], NULL, work, (void *)index);
        if (count == 0)
            stop = scanf("%ld", &ignored) | 1;
        for (long index = 0; index < thread_count; index++)
            pthread_join(threads[index], NULL);
        sigaction(SIGPROF, NULL, &found);
        bad |= found.sa_handler != on_tick;
        batch_done(number);
    }
    return bad;
}
