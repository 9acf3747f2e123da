// What is too rare to generate of --within's discarding. common/speculation.h has the state.
#include "circle.h"

#include <x86gprintrin.h>

// A signal probe's hit may take a second writer while the first is busy. That one knows nothing of the thread's calls.
void begin_speculation(struct writer *writer, bool is_second)
{
    struct speculation *speculation = speculation_of(writer);
    if (!speculation)
        return;
    speculation->open_calls = is_second ? NEVER_RETURNING : 0;
    speculation->serial = INCREMENT(settings.control->speculations_begun) + 1;
}

// After a return that has gone to the host, and that leaves no call open.
void arm_speculation(struct writer *writer)
{
    struct speculation *speculation = speculation_of(writer);
    if (writer->cursor == (LOAD(speculation->mark) & ~(uint64_t)MARK_FLAGS))
        return;
    // Returns are not counted, and there is one for each entry.
    uint64_t hits = speculation->discards[0].total;
    for (int index = 0; index < SPECULATED_TRACEPOINTS; index++) {
        hits += speculation->discards[index].total;
        speculation->discards[index].pending = 0;
    }
    // A thread that discards its records never fills a block, which is where bursts are otherwise noticed.
    uint64_t now = __rdtsc();
    note_burst(writer, now - speculation->armed_ticks, hits - speculation->armed_hits);
    speculation->armed_ticks = now;
    speculation->armed_hits = hits;
    STORE(speculation->mark, writer->cursor + MARK_ARMED);
}

// Another entry has taken the call's place, so no return can be paired with it.
void forget_displaced_call(struct writer *writer, const struct open_call *call)
{
    struct speculation *speculation = speculation_of(writer);
    if (call->serial == speculation->serial)
        speculation->open_calls--;
}
