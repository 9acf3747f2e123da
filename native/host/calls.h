// What the two passes that pair entries with returns share. Times, frames and the words of metadata fields are doubles,
// as they are in JavaScript, and NAN where they are unknown. A `word` is the `callFrame` field.
#pragma once

#include "../common/layout.h"
#include "growing.h"
#include "rows.h"

#include <math.h>
#include <stdbool.h>

// What the hits of one probe say about calls; host/trace/pairing.ts fills it in.
struct call_site {
    uint32_t function;
    uint32_t space;
    // How much earlier than `time - duration` its function's entry may be stamped. Zero where none is traced.
    double slack;
    bool is_entry;
    bool is_return;
    // Its `word` says which goroutine it is on, as in format 3.
    bool has_goroutine_in_word;
    // Several tracepoints record one entry, and only the first begins the call.
    bool may_repeat;
    // A profile's samples and waits, which pairing skips.
    bool is_sampled;
    // These two describe the site's function.
    bool has_returns;
    bool has_all_entries;
    // No tracepoint changed, and no snapshot is lost.
    bool is_trace_whole;
};

// How an entry or a return pairs.
enum pairing {
    // An entry that never returns, or a return with no entry and no snapshot within its call.
    ALONE,
    // The call has another end: the snapshot that pairs with this one, or an inferred entry.
    PAIRED,
    // Paired, and it outlives the call that it began in or ends on another thread, as among coroutines.
    CROSSING,
    // There was no backward pass: in a live run, or an optimistic pass.
    UNKNOWN,
};

// The beginning of a call that has a return and no entry.
struct inferred_entry {
    // That of the first snapshot within it.
    double frame;
    double start;
    double word;
    double number;
    uint32_t site;
};

struct hit {
    const struct call_site *site;
    double frame;
    double time;
    double word;
    double number;
    double duration;
    double goroutine;
};

static inline bool has_recorded_entry(double number)
{
    return number < (double)INT64_MAX && (int64_t)number & CALL_ENTRY_RECORDED;
}

// For an entry and a return of one function at one `word`. Format 3 has no numbers, and goes by the entry's time.
static inline bool is_same_call(double entry_number, double entry_time, double number, double earliest_time)
{
    return isnan(number) ? !(entry_time < earliest_time) : entry_number == number;
}

// For a return. The longer the call, the further its duration may drift from the clock.
static inline double slack_of(const struct hit *hit)
{
    const double drift = 1e-3;
    bool may_have_entry = isnan(hit->number) ? hit->site->slack > 0 : has_recorded_entry(hit->number);
    return may_have_entry ? hit->site->slack + hit->duration * drift : 0;
}

static inline struct hit hit_at(const struct rows *rows, const struct call_site *sites, uint32_t row)
{
    struct hit hit = {&sites[rows->probe[row]], rows->first_frame + row, rows->time[row],     rows->call_frame[row],
                      rows->call_number[row],   rows->duration[row],     rows->goroutine[row]};
    // A call that found no room among the open calls ends with no number or duration. Where no entry is missing, the
    // latest at its word is its own.
    if (hit.number == 0 && isnan(hit.duration) && hit.site->has_all_entries && hit.site->is_trace_whole)
        hit.number = NAN;
    // Where a later call has taken its place, that one is not its own.
    if (hit.number == CALL_ENTRY_RECORDED)
        hit.number = 0;
    return hit;
}

double goroutine_in_word(double word);

// Tells tasks apart; see host/model/task.ts.
static inline uint64_t lane_of(const struct hit *hit, uint32_t tid)
{
    double goroutine = hit->site->has_goroutine_in_word ? goroutine_in_word(hit->word) : hit->goroutine;
    return goroutine > 0 ? ((uint64_t)1 << GOROUTINE_LANE_BITS) + (uint64_t)goroutine : tid;
}

struct backward_pass;

uint8_t *pairings_of(const struct backward_pass *pass, const struct rows *rows);

// Latest first.
const struct inferred_entry *inferred_entries_of(struct backward_pass *pass, uint32_t pid, uint64_t lane,
                                                 size_t *count);
