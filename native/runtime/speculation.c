// What is too rare to generate of --within's discarding. common/speculation.h has the state.
#include "circle.h"

#include <x86gprintrin.h>

// Some hundreds of hits in a burst.
enum {
    LEAST_JUDGED_TICKS = 1 << 15
};

// A signal probe's hit may take a second writer while the first is busy. That one knows nothing of the thread's calls.
void begin_speculation(struct writer *writer, bool is_second)
{
    struct speculation *speculation = speculation_of(writer);
    if (!speculation)
        return;
    speculation->open_calls = is_second ? NEVER_RETURNING : 0;
    speculation->serial = INCREMENT(settings.control->speculations_begun) + 1;
}

// A thread that discards its records never fills a block, which is where bursts are otherwise noticed.
static void judge_pace(struct speculation *speculation)
{
    uint64_t ticks = __rdtsc() - speculation->judged_ticks;
    if (ticks < LEAST_JUDGED_TICKS)
        return;
    // Returns are not counted, and there is one for each entry.
    uint64_t hits = speculation->discards[0].total;
    for (int index = 0; index < SPECULATED_TRACEPOINTS; index++)
        hits += speculation->discards[index].total;
    speculation->is_in_burst = ticks < BURST_TICKS * (hits - speculation->judged_hits);
    speculation->judged_ticks += ticks;
    speculation->judged_hits = hits;
}

// After a return that has gone to the host, and that leaves no call open.
void arm_speculation(struct writer *writer)
{
    struct speculation *speculation = speculation_of(writer);
    if (writer->cursor == (LOAD(speculation->mark) & ~(uint64_t)MARK_FLAGS))
        return;
    judge_pace(speculation);
    uint64_t limit = LOAD(writer->limit);
    // The block may be recalled at any moment.
    if (speculation->is_in_burst && limit != 0)
        SWAP_IF(writer->limit, limit, limit | LIMIT_IN_BURST);
    for (int index = 0; index < SPECULATED_TRACEPOINTS; index++)
        speculation->discards[index].pending = 0;
    STORE(speculation->mark, writer->cursor + MARK_ARMED);
}

// Another entry has taken the call's place, so no return can be paired with it.
void forget_displaced_call(struct writer *writer, const struct open_call *call)
{
    struct speculation *speculation = speculation_of(writer);
    if (call->serial == speculation->serial)
        speculation->open_calls--;
}
