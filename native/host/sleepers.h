// Finds the threads that are blocked and whose stacks are not known, and reads those through /proc.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    // Threads whose ids differ by this share a slot, and one of them may go unseen.
    SLEEPER_SLOTS = 1 << 13,
    MOST_STACK_BYTES = 1 << 16,
};

// Rings are read in turn, so each time is the latest that has been met.
struct sleeper {
    uint32_t tid;
    uint64_t woke_at;
    uint64_t blocked_at;
    uint64_t sampled_at;
    uint64_t seen_at;
};

// host/tools/profile/kernel-events.ts reads it.
struct look {
    uint64_t tid;
    uint64_t began;
    uint64_t ended;
    uint64_t stack_pointer;
    uint64_t pc;
    uint8_t stack[MOST_STACK_BYTES];
};

// It starts as zeros.
struct sleepers {
    uint32_t next;
    struct sleeper slots[SLEEPER_SLOTS];
};

uint64_t monotonic_time(void);

// A switch, or the sample that comes just before one.
void note_record(struct sleepers *sleepers, const struct perf_event_header *record);
void note_blocked(struct sleepers *sleepers, uint32_t tid, uint64_t time);

// Gives a thread to look at, which from then on counts as seen, or zero.
uint32_t take_unseen(struct sleepers *sleepers);

// Gives how many bytes of `look` it has filled: none where the thread is running, has gone, or is not ours to look at.
uint32_t look_at(uint32_t tid, uint32_t stack_size, struct look *look);
