// Adds to a counter in a restartable sequence that has no named section, on threads that share one processor. With
// SIGNATURE it registers that for itself. With FILLED, the descriptor is filled in as the program runs.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TEXT(number) #number
#define SIGN(number) ".long " TEXT(number) "\n"

enum { THREADS = 3, ROUNDS = 1000000 };

void add(void *slot, long *counter, struct rseq_cs *descriptor);
extern char start[], end[], aborted[];
extern struct rseq_cs described;
static long counter;

// clang-format off
__asm__(".text\n .globl add\n .type add, @function\n add: mov %rdx, (%rdi)\n"
        "start: mov (%rsi), %rax\n inside: inc %rax\n pause\n mov %rax, (%rsi)\n end: ret\n"
#ifdef SIGNATURE
        SIGN(SIGNATURE)
#else
        SIGN(RSEQ_SIG)
#endif
        "aborted: jmp add\n .size add, . - add\n"
        ".data\n .balign 32\n described: .long 0, 0\n"
#ifdef FILLED
        ".quad 0, 0, 0\n"
#else
        ".quad start, end - start, aborted\n"
#endif
        ".text\n");
// clang-format on

__attribute__((noipa)) void *count(void *unused)
{
    struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
#ifdef SIGNATURE
    if (syscall(SYS_rseq, area, sizeof *area, 0, SIGNATURE) != 0)
        exit(2);
#endif
    for (int round = 0; round < ROUNDS; round++)
        add(&area->rseq_cs, &counter, &described);
    return NULL;
}

int main(void)
{
#ifdef FILLED
    described = (struct rseq_cs){0, 0, (long)start, end - start, (long)aborted};
#endif
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, count, NULL);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    printf("%ld lost\n", (long)THREADS * ROUNDS - counter);
}
