// usage: seeded_calls SEED CALLS ROUTE
// Three threads each make CALLS calls of `handle`, in ways that the seed chooses. It returns 1 for a few, and else 0.
// With the route `host`, each first leaves a call asleep for good, after which a thread can discard nothing by itself.
// With `wait`, the calls are plain and none returns 1; they begin at a line of input, and it prints `done` after them.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { THREADS = 3, STACK_SIZE = 1 << 16, DEEPEST = 3, CALLS_A_MATCH = 60, LONG_CALL = 700 };
enum way { PLAIN, NEST, INTERLEAVE, YIELD, SIGNAL, OUTGROW, BLOCK, FORK, JUMP, SLEEP, EXIT };

static long seed, calls;
static const char *route;
static __thread struct {
    unsigned long random;
    long thread, count;
    int depth;
    jmp_buf escape;
    ucontext_t caller, coroutine, sleeper;
    bool has_coroutine;
    char stacks[2][STACK_SIZE];
} self;

static unsigned pick(unsigned bound)
{
    self.random = self.random * 6364136223846793005 + 1442695040888963407;
    return (self.random >> 33) % bound;
}

__attribute__((noipa)) long work(long thread, long step, const char *text)
{
    return thread * 1000003 + step + *text;
}

static void step(void)
{
    work(self.thread, self.count++, "a text of some length" + pick(20));
}

static void call(enum way way);

static enum way any_way(void)
{
    static const enum way usual[] = {PLAIN, PLAIN, PLAIN, PLAIN, PLAIN, NEST, INTERLEAVE, SIGNAL};
    static const enum way rare[] = {OUTGROW, BLOCK, FORK};
    return self.depth >= DEEPEST ? PLAIN : pick(300) == 0 ? rare[pick(3)] : usual[pick(8)];
}

static void start(ucontext_t *context, char *stack, enum way way)
{
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    context->uc_link = &self.caller;
    makecontext(context, (void (*)(void))call, 1, way);
    swapcontext(&self.caller, context);
}

__attribute__((noipa)) long handle(long thread, long number, enum way way, long verdict)
{
    step();
    self.depth++;
    if (way == NEST)
        call(any_way());
    // The coroutine's call begins inside this one, and ends after it.
    if (way == INTERLEAVE && !self.has_coroutine) {
        self.has_coroutine = true;
        start(&self.coroutine, self.stacks[0], YIELD);
    }
    if (way == SIGNAL)
        raise(SIGUSR1);
    for (int steps = 0; way == OUTGROW && steps < LONG_CALL; steps++)
        step();
    if (way == BLOCK)
        usleep(15000);
    if (way == FORK) {
        pid_t child = fork();
        if (child == 0)
            _exit(work(thread, -1, "") == 0);
        waitpid(child, NULL, 0);
    }
    self.depth--;
    if (way == YIELD || way == SLEEP)
        swapcontext(way == YIELD ? &self.coroutine : &self.sleeper, &self.caller);
    if (way == JUMP)
        longjmp(self.escape, 1);
    if (way == EXIT)
        pthread_exit(NULL);
    step();
    return verdict;
}

__attribute__((noipa)) static void call(enum way way)
{
    volatile long verdict = handle(self.thread, self.count++, way, pick(CALLS_A_MATCH) == 0);
    (void)verdict;
}

static void on_signal(int signal)
{
    call(PLAIN);
}

static void *serve(void *thread)
{
    self.thread = (long)thread;
    if (strcmp(route, "host") == 0)
        start(&self.sleeper, self.stacks[1], SLEEP);
    self.count = 0;
    self.random = seed * THREADS + self.thread;
    for (volatile long made = 0; made < calls; made++) {
        if (!setjmp(self.escape))
            call(pick(50) == 0 ? JUMP : any_way());
        step();
        if (self.has_coroutine && pick(2)) {
            swapcontext(&self.caller, &self.coroutine);
            self.has_coroutine = false;
        }
    }
    call(EXIT);
    return NULL;
}

int main(int argc, char **argv)
{
    seed = atol(argv[1]);
    calls = atol(argv[2]);
    route = argv[3];
    if (strcmp(route, "wait") == 0) {
        getchar();
        for (volatile long made = 0; made < calls; made++) {
            if (!setjmp(self.escape))
                handle(0, made, made % 1000 == 0 ? JUMP : PLAIN, 0);
            step();
        }
        return puts("done") < 0;
    }
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    pthread_t threads[THREADS];
    for (long thread = 0; thread < THREADS; thread++)
        pthread_create(&threads[thread], NULL, serve, (void *)thread);
    for (int thread = 0; thread < THREADS; thread++)
        pthread_join(threads[thread], NULL);
}
