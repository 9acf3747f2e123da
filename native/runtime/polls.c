// The polls of Rust's async functions, and the resumptions of C++ coroutines. A poll's exit no longer has the future's
// address, so its entry notes that by the frame. Each tracepoint at an instruction calls these, so a second call does
// no more than the first.
#include "entry_values.h"

#include <x86gprintrin.h>

enum {
    POLL_BITS = 14,
    POLL_WAYS = 8,
    // The slots of entry values from this one up hold futures' running times.
    RUNNING_SLOTS = 1 << 16,
    UNRESUMED = 0,
};

struct poll {
    uint64_t frame;
    uint64_t future;
    uint64_t slot;
    uint64_t ticks;
    // Of a coroutine's resumption: the frame of the one around it. Of a thread: that of its innermost.
    uint64_t outer;
    bool is_over;
} OWN_CACHE_LINE;

static struct poll polls[1 << POLL_BITS] LARGE_TABLE;

static uint64_t slot_of(uint64_t function)
{
    return RUNNING_SLOTS + function % (RUNNING_SLOTS - 1);
}

static struct poll *poll_in_way(uint64_t frame, uint32_t way)
{
    return &polls[((frame * GOLDEN_RATIO >> (64 - POLL_BITS)) + way) % (1 << POLL_BITS)];
}

static struct poll *find_poll(uint64_t frame)
{
    for (uint32_t way = 0; way < POLL_WAYS; way++)
        if (LOAD(poll_in_way(frame, way)->frame) == frame)
            return poll_in_way(frame, way);
    return NULL;
}

// A frame keeps its place from poll to poll. Where none is free, it takes the one that has been unused for longest.
static struct poll *claim_poll(uint64_t frame)
{
    struct poll *oldest = poll_in_way(frame, 0);
    for (uint32_t way = 0; way < POLL_WAYS; way++) {
        struct poll *poll = poll_in_way(frame, way);
        if (!LOAD(poll->frame) && SWAP_IF(poll->frame, 0, frame))
            return poll;
        if (poll->ticks < oldest->ticks)
            oldest = poll;
    }
    uint64_t other = LOAD(oldest->frame);
    return SWAP_IF(oldest->frame, other, frame) ? oldest : NULL;
}

// `function` tells a future from one that it holds at the same address. Gives `state`.
struct outcome begin_poll(uint64_t frame, uint64_t future, uint64_t function, uint64_t state)
{
    struct poll *poll = find_poll(frame) ?: claim_poll(frame);
    uint64_t slot = slot_of(function);
    if (poll) {
        poll->future = future;
        poll->slot = slot;
        poll->is_over = false;
        poll->ticks = __rdtsc();
    }
    if (state == UNRESUMED)
        remember_entry_value(future, slot, 0);
    return (struct outcome){state, true};
}

// Null where the poll began before the run.
static struct poll *poll_of(uint64_t frame, uint64_t function)
{
    struct poll *poll = find_poll(frame);
    return poll && poll->slot == slot_of(function) ? poll : NULL;
}

struct outcome polled_future(uint64_t frame, uint64_t function)
{
    const struct poll *poll = poll_of(frame, function);
    return (struct outcome){poll ? poll->future : 0, poll != NULL};
}

// Gives the future.
struct outcome end_poll(uint64_t frame, uint64_t function)
{
    struct poll *poll = poll_of(frame, function);
    if (!poll)
        return (struct outcome){0, false};
    struct outcome before = recall_entry_value(poll->future, poll->slot);
    if (before.ok && !poll->is_over)
        remember_entry_value(poll->future, poll->slot, before.value + (__rdtsc() - poll->ticks));
    poll->is_over = true;
    return (struct outcome){poll->future, true};
}

// After `end_poll`: the ticks of all the future's polls.
struct outcome running_ticks(uint64_t frame)
{
    const struct poll *poll = find_poll(frame);
    return poll ? recall_entry_value(poll->future, poll->slot) : (struct outcome){0, false};
}

// The resumptions that a thread is in form a list, which begins in the place of its thread pointer. One that has been
// left by an exception may still be in the list, so those below the stack pointer are passed over.
static struct poll *resumption_above(const struct poll *thread, uint64_t stack_pointer)
{
    uint64_t frame = thread ? thread->outer : 0;
    for (struct poll *resumption; frame && (resumption = find_poll(frame));) {
        if (frame > stack_pointer && !resumption->is_over)
            return resumption;
        frame = resumption->outer > frame ? resumption->outer : 0;
    }
    return NULL;
}

struct outcome enter_coroutine(uint64_t thread_pointer, uint64_t frame, uint64_t coroutine)
{
    struct poll *thread = find_poll(thread_pointer);
    const struct poll *outer = resumption_above(thread, frame);
    uint64_t outer_frame = outer ? outer->frame : 0;
    thread = thread ?: claim_poll(thread_pointer);
    struct poll *resumption = find_poll(frame) ?: claim_poll(frame);
    if (thread && resumption) {
        resumption->future = coroutine;
        resumption->outer = outer_frame;
        resumption->is_over = false;
        thread->ticks = resumption->ticks = __rdtsc();
        thread->outer = frame;
    }
    return (struct outcome){0, true};
}

struct outcome leave_coroutine(uint64_t thread_pointer, uint64_t frame)
{
    struct poll *thread = find_poll(thread_pointer);
    struct poll *resumption = find_poll(frame);
    if (thread && resumption && !resumption->is_over) {
        resumption->is_over = true;
        thread->outer = resumption->outer;
    }
    return (struct outcome){0, true};
}

struct outcome current_coroutine(uint64_t thread_pointer, uint64_t stack_pointer)
{
    // Zero marks a free place, and is the thread pointer of a program that has yet to set one.
    const struct poll *resumption = thread_pointer ? resumption_above(find_poll(thread_pointer), stack_pointer) : NULL;
    return (struct outcome){resumption ? resumption->future : 0, true};
}
