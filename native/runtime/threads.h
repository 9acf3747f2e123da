// What the runtime keeps for each thread: a stack for its hits, an alternate stack for its signals, and the signals
// that it has deferred. It belongs to a thread control block, so a thread that reuses one takes it over.
#pragma once

#include "../common/signals.h"
#include "runtime.h"

#pragma GCC visibility push(hidden)

enum {
    HIT_STACK_SIZE = 64 << 10,
    // Of a thread control block, as far as a thread's id is looked for.
    THREAD_BLOCK_SIZE = 2048,
    // More than one wait only where they arrived together.
    MOST_DEFERRED = 32,
};

// A signal of the program's, as it was when the kernel took it off the queue.
struct arrival {
    siginfo_t info;
    struct sigaction action;
    sigset_t handler_mask;
    int signal;
};

struct thread {
    struct hit_stack stack;
    uint64_t mapping_start;
    // The thread whose alternate stack was last seen to.
    uint32_t adopted_tid;
    // What the program has set, while the kernel has ours.
    stack_t program_alternate_stack;

    // While signals are deferred the thread's mask is not the program's, and the trap flag may be ours.
    bool is_deferring;
    bool has_our_trap_flag;
    uint32_t points_passed;
    // Where the step ends, if it is over a `pushf`. Otherwise zero.
    uint64_t after_push_of_flags;
    sigset_t program_mask;
    struct arrival deferred[MOST_DEFERRED];
};

// Null where the table is full.
struct thread_slot *slot_for(uint64_t base);
// Null where the run has no stacks of its own, or there is no memory for one.
struct thread *this_thread(void);
// Gives the kernel our alternate stack for this thread, in place of the program's.
long adopt_thread(void);
// Gives the program's back. It says whether that was needed.
long release_thread(void);
// The program's, where the kernel has `real`.
stack_t program_alternate_stack(stack_t real);
bool disarms_itself(stack_t stack);
void notice_resumption(uint64_t *resumes_at);
void prepare_threads(void);
void unmap_threads(void);

#pragma GCC visibility pop
