// stack calls:  calls functions that use no stack on painted ones, and counts the bytes that changed.
// stack parked: waits for each line on a painted stack, and counts the same.
#include "harm.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/auxv.h>

enum {
    PAINT = 0xa5,
    PAINTED_SIZE = 64 * KB,
    STACK_ALIGNMENT = 16,
    AUXV_SIGNAL_FRAME_SIZE = 51
};
// What a handler has besides the kernel's frame, and how much of that it keeps for itself.
enum {
    HANDLER_ROOM = 2 * KB,
    HANDLER_FRAMES = 512
};

typedef long leaf(const long *pointer, long n);

// A tripwire goes off once, so each place has a function of its own.
TRACED long leaf_in_main(const long *pointer, long n)
{
    return n * 1000 + 1;
}

TRACED long leaf_in_old_thread(const long *pointer, long n)
{
    return n * 1000 + 2;
}

TRACED long leaf_in_new_thread(const long *pointer, long n)
{
    return n * 1000 + 3;
}

TRACED long leaf_in_handler(const long *pointer, long n)
{
    return n * 1000 + 4;
}

long call_on(const long *pointer, long n, leaf *function, void *top);
leaf read_byte;
__asm__(".text\n .type call_on, @function\n call_on: .cfi_startproc\n .cfi_undefined rip\n"
        "push %rbx\n mov %rsp, %rbx\n mov %rcx, %rsp\n call *%rdx\n mov %rbx, %rsp\n pop %rbx\n ret\n"
        ".cfi_endproc\n .size call_on, . - call_on\n"
        ".type read_byte, @function\n read_byte: .cfi_startproc\n"
        "mov %rdi, %rsi\n xor %edi, %edi\n mov $1, %edx\n xor %eax, %eax\n syscall\n ret\n"
        ".cfi_endproc\n .size read_byte, . - read_byte\n");

struct outcome {
    long result, changed;
    bool sees_own_stack;
};

// It calls nothing else, since a handler runs this just above the paint.
static struct outcome run_painted(leaf *function, const long *pointer, volatile uint8_t *bottom, uint8_t *top)
{
    top -= (uintptr_t)top % STACK_ALIGNMENT;
    for (volatile uint8_t *byte = bottom; byte < top; byte++)
        *byte = PAINT;
    struct outcome outcome = {call_on(pointer, 7, function, top)};
    for (volatile uint8_t *byte = bottom; byte < top - sizeof(void *); byte++)
        outcome.changed += *byte != PAINT;
    return outcome;
}

static struct outcome run_on_fiber(leaf *function, const long *pointer)
{
    static uint8_t fiber[PAINTED_SIZE];
    return run_painted(function, pointer, fiber, fiber + sizeof fiber);
}

static bool alternate_stack_is(stack_t wanted, int flags)
{
    stack_t seen;
    REQUIRE(sigaltstack(NULL, &seen) == 0);
    return seen.ss_sp == wanted.ss_sp && seen.ss_size == wanted.ss_size && seen.ss_flags == flags;
}

static void report(const char *place, struct outcome outcome)
{
    const char *stack = outcome.sees_own_stack ? "own" : "foreign";
    printf("%s: %ld, %ld changed, %s sigaltstack\n", place, outcome.result, outcome.changed, stack);
}

// The alternate stack is the top of this. The paint under it shows an overflow.
static uint8_t handler_memory[PAINTED_SIZE];
static stack_t alternate;
static struct outcome handled;

static void handle(int number)
{
    uint8_t *frame = __builtin_frame_address(0);
    REQUIRE(frame > (uint8_t *)alternate.ss_sp && frame < handler_memory + sizeof handler_memory);
    handled = run_painted(leaf_in_handler, BAD_POINTER, handler_memory, frame - HANDLER_FRAMES);
    handled.sees_own_stack = alternate_stack_is(alternate, SS_ONSTACK);
}

static sem_t go, done;

static void *old_thread(void *unused)
{
    for (;;) {
        REQUIRE(sem_wait(&go) == 0);
        struct outcome outcome = run_on_fiber(leaf_in_old_thread, BAD_POINTER);
        outcome.sees_own_stack = alternate_stack_is((stack_t){0}, SS_DISABLE);
        report("old thread", outcome);
        sem_post(&done);
    }
}

// It sets and drops an alternate stack during the run.
static void *new_thread(void *unused)
{
    static uint8_t memory[PAINTED_SIZE];
    stack_t own = {.ss_sp = memory, .ss_size = sizeof memory}, before;
    REQUIRE(sigaltstack(&own, &before) == 0);
    bool was_seen = alternate_stack_is(own, 0);
    REQUIRE(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    struct outcome outcome = run_on_fiber(leaf_in_new_thread, BAD_POINTER);
    outcome.sees_own_stack = before.ss_flags == SS_DISABLE && was_seen && alternate_stack_is((stack_t){0}, SS_DISABLE);
    report("new thread", outcome);
    return NULL;
}

static void make_calls(void)
{
    alternate.ss_size = (getauxval(AUXV_SIGNAL_FRAME_SIZE) ?: MINSIGSTKSZ) + HANDLER_ROOM;
    alternate.ss_sp = handler_memory + sizeof handler_memory - alternate.ss_size;
    REQUIRE(sigaltstack(&alternate, NULL) == 0);
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL) == 0);
    pthread_t thread;
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    REQUIRE(pthread_create(&thread, NULL, old_thread, NULL) == 0);

    for (say_ready(); next_round(); puts("end of round")) {
        struct outcome outcome = run_on_fiber(leaf_in_main, BAD_POINTER);
        outcome.sees_own_stack = alternate_stack_is(alternate, 0);
        report("main", outcome);
        sem_post(&go);
        REQUIRE(sem_wait(&done) == 0);
        REQUIRE(pthread_create(&thread, NULL, new_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
        raise(SIGUSR1);
        report("handler", handled);
    }
}

static void park(void)
{
    long newline;
    say_ready();
    for (struct outcome outcome; (outcome = run_on_fiber(read_byte, &newline)).result != 0;)
        printf("read %ld, %ld changed\nend of round\n", outcome.result, outcome.changed);
}

int main(int count, char **words)
{
    is(words[1], "parked") ? park() : make_calls();
}
