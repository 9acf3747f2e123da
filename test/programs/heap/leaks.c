// usage: leaks ROUNDS [twice]
// Threads hand blocks to one another, to be reallocated and released there, and leak some on purpose.
// With `twice` they do so two times, each after a line of input.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART static __attribute__((noipa))

enum { THREADS = 4, SLOTS = 16, LEAK_EVERY = 100 };

static _Atomic(char *) slots[SLOTS];
static long rounds;

APART char *make_node(size_t size)
{
    char *node = malloc(size);
    *node = 0;
    return node;
}

APART void leak_node(void) { *make_node(48) = 1; }
APART void leak_name(void) { *(volatile char *)strdup("a name that nobody frees") = 1; }
APART void leak_table(long rows) { *(volatile char *)calloc(rows, 24) = 1; }
APART void leak_grown(void) { *(volatile char *)realloc(make_node(16), 4000) = 1; }
APART void leak_aligned(void) { *(volatile char *)aligned_alloc(64, 192) = 1; }

APART void trade(long round)
{
    // Too large for a thread's own cache, so that one thread's release is another's next block.
    char *other = atomic_exchange(&slots[round % SLOTS], make_node(2000 + round % 7 * 500));
    free(round % 2 ? other : realloc(other, 6000));
    __asm__ volatile("");
}

APART void *work(void *number)
{
    for (long round = 0; round < rounds; round++) {
        trade(round);
        if (round % LEAK_EVERY == 0)
            leak_node();
    }
    leak_name();
    leak_table(1 + (long)number);
    leak_grown();
    return NULL;
}

APART void run_threads(void)
{
    pthread_t threads[THREADS];
    for (long number = 0; number < THREADS; number++)
        pthread_create(&threads[number], NULL, work, (void *)number);
    for (long number = 0; number < THREADS; number++)
        pthread_join(threads[number], NULL);
}

APART void ask(const char *prompt)
{
    char newline;
    if (write(STDOUT_FILENO, prompt, strlen(prompt)) < 0 || read(STDIN_FILENO, &newline, 1) != 1)
        exit(1);
}

int main(int argc, char **argv)
{
    rounds = argc > 1 ? atol(argv[1]) : 0;
    if (argc > 2) {
        ask("ready\n");
        run_threads();
        ask("again\n");
    }
    run_threads();
    for (int slot = 0; slot < SLOTS; slot++)
        free(slots[slot]);
    leak_aligned();
    leak_node();
    return 0;
}
