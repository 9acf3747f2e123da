// Under --within, a thread takes back the records of calls that do not match, by moving its cursor back to a mark.
// host/x86/codegen/speculation.ts has the thread's side. Whoever else reads the cursor must first stop that.
#pragma once

#include "atomic.h"
#include "layout.h"

// Added to a mark, which is a position as a writer's cursor is.
enum {
    // No record after the mark has been read, and no call has matched there.
    MARK_ARMED = 1,
    // The cursor is on its way back.
    MARK_REWINDING = 2,
    MARK_FLAGS = MARK_ARMED | MARK_REWINDING,
};

enum {
    // The hits of a tracepoint with a higher number are left to the host.
    SPECULATED_TRACEPOINTS = 28,
    // As a count of open calls, it keeps a writer from ever discarding anything.
    NEVER_RETURNING = 1 << 30,
};

struct discards {
    // Records after the mark.
    uint64_t pending;
    uint64_t total;
};

// Each writer has one.
struct speculation {
    uint64_t mark;
    // The calls that its thread has entered, and that may yet return.
    uint64_t open_calls;
    // Those calls carry this. It changes with the writer's thread.
    uint32_t serial;
    // Of the return that is being recorded.
    uint32_t is_match;
    // When the thread's pace was last judged, how many hits had been discarded by then, and the verdict.
    uint64_t judged_ticks;
    uint64_t judged_hits;
    uint32_t is_in_burst;
    // By tracepoint. The entry of --within has the first, whatever its number.
    struct discards discards[SPECULATED_TRACEPOINTS] OWN_CACHE_LINE;
};

static inline void disarm(struct speculation *speculation)
{
    __atomic_fetch_and(&speculation->mark, ~(uint64_t)MARK_ARMED, __ATOMIC_SEQ_CST);
}

// A position that the cursor will never go back from. Every record that is whole by now lies before it, or is being
// discarded. `speculation` is null in a run without --within.
static inline uint64_t settled_cursor(const struct writer *writer, struct speculation *speculation)
{
    if (!speculation)
        return LOAD(writer->cursor);
    uint64_t mark = LOAD(speculation->mark);
    // An idle thread keeps its mark, so that its next call need not come to the host.
    if (mark == LOAD(writer->cursor) + MARK_ARMED)
        return mark - MARK_ARMED;
    disarm(speculation);
    mark = LOAD(speculation->mark);
    uint64_t cursor = LOAD(writer->cursor);
    // A mark is never armed twice at one position, so one that has not changed was disarmed all the while.
    uint64_t later = LOAD(speculation->mark);
    return later == mark && !(mark & MARK_FLAGS) ? cursor : later & ~(uint64_t)MARK_FLAGS;
}
