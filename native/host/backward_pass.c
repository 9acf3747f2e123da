// What a pass in time order cannot know when it needs to: whether an entry will ever return, and that a call has begun
// of which only the return was recorded. One pass from the end of the trace finds both.
#include "calls.h"

// How far out a call is sought that is not the innermost.
enum {
    MOST_CROSSED = 256
};

// A return whose beginning the pass has not reached.
struct pending {
    double start;
    double slack;
    double word;
    double number;
    double frame;
    uint8_t *pairing;
    uint32_t site;
    uint32_t function;
};

struct lane {
    // Outermost first.
    LIST(struct pending) pending;
    LIST(struct inferred_entry) inferred_entries;
    // The frame that the pass met last, which is the next in time.
    double next_frame;
    uint64_t id;
    uint32_t pid;
};

struct backward_pass {
    uint8_t *pairings;
    struct numbering numbering;
    LIST(struct lane) lanes;
    // By number and `owner_of`: the returns whose entries were recorded, and are still to be met in some lane.
    struct numbering awaited;
};

// Two names for one function share its calls' numbers, and a forked child returns from calls of its parent's.
static inline uint32_t owner_of(uint32_t pid, uint32_t function)
{
    enum {
        PID_BITS = 22
    };
    return pid ^ function << PID_BITS;
}

// Whether the pass has met the entry that a return has the number of.
static bool has_met(const struct backward_pass *pass, uint32_t pid, uint32_t function, double number)
{
    return has_recorded_entry(number) &&
           slot_for(&pass->awaited, (int64_t)number, owner_of(pid, function))->ordinal == 0;
}

static inline struct lane *find_lane(struct backward_pass *pass, uint32_t pid, uint64_t id)
{
    uint32_t number = number_of(&pass->numbering, id, pid);
    if (number == pass->lanes.count)
        *APPEND(pass->lanes) = (struct lane){.next_frame = NAN, .id = id, .pid = pid};
    return &pass->lanes.items[number];
}

// The innermost call began after the row that the pass has come to, and has no entry.
static void infer_entry(struct lane *lane)
{
    const struct pending *call = &lane->pending.items[--lane->pending.count];
    if (call->frame == lane->next_frame)
        return;
    *call->pairing = PAIRED;
    *APPEND(lane->inferred_entries) =
        (struct inferred_entry){lane->next_frame, call->start, call->word, call->number, call->site};
}

static inline bool is_entry_of(const struct pending *call, const struct hit *hit)
{
    return call->word == hit->word && call->function == hit->site->function &&
           is_same_call(hit->number, hit->time, call->number, call->start - call->slack);
}

// Where times are too close to tell, the stack does: what is within a call lies below it.
static inline bool is_before(const struct pending *call, const struct hit *hit)
{
    if (isnan(call->start))
        return hit->word > call->word;
    // The middle of a call is within its caller even where the two starts are a little out.
    if (call->slack == 0)
        return (hit->duration > 0 ? hit->time - hit->duration / 2 : hit->time) < call->start;
    return hit->time < call->start - call->slack || (hit->time < call->start && hit->word >= call->word);
}

// Of the innermost call.
static bool awaits_no_entry(const struct backward_pass *pass, const struct lane *lane, const struct call_site *sites,
                            const struct hit *hit)
{
    const struct pending *inner = LAST(lane->pending);
    if (has_recorded_entry(inner->number))
        return has_met(pass, lane->pid, inner->function, inner->number);
    return (!isnan(inner->number) || !sites[inner->site].has_all_entries) && inner->word <= hit->word;
}

static enum pairing meet_outer_entry(const struct backward_pass *pass, struct lane *lane, const struct call_site *sites,
                                     const struct hit *hit)
{
    size_t depth = lane->pending.count;
    for (size_t out = 2; out <= depth && out <= MOST_CROSSED; out++) {
        struct pending *call = &lane->pending.items[depth - out];
        if (!is_entry_of(call, hit))
            continue;
        while (LAST(lane->pending) != call && awaits_no_entry(pass, lane, sites, hit))
            infer_entry(lane);
        enum pairing pairing = *call->pairing = LAST(lane->pending) == call ? PAIRED : CROSSING;
        REMOVE(lane->pending, call);
        return pairing;
    }
    return ALONE;
}

static inline enum pairing meet_entry(struct backward_pass *pass, struct lane *lane, const struct call_site *sites,
                                      const struct hit *hit)
{
    bool is_awaited = has_recorded_entry(hit->number) &&
                      forget(&pass->awaited, (int64_t)hit->number, owner_of(lane->pid, hit->site->function));
    for (; lane->pending.count > 0; infer_entry(lane)) {
        const struct pending *call = LAST(lane->pending);
        if (is_entry_of(call, hit)) {
            lane->pending.count--;
            return *call->pairing = PAIRED;
        }
        if (!is_before(call, hit))
            break;
    }
    enum pairing pairing = hit->site->has_returns ? meet_outer_entry(pass, lane, sites, hit) : ALONE;
    return pairing == ALONE && is_awaited ? CROSSING : pairing;
}

static inline void meet_other_hit(struct lane *lane, const struct hit *hit)
{
    for (; lane->pending.count > 0; infer_entry(lane)) {
        struct pending *call = LAST(lane->pending);
        // A second tracepoint at the entry gives the start exactly. The one that a late return implies may be later.
        if (hit->number == call->number && has_recorded_entry(hit->number) && isnan(hit->duration)) {
            call->start = hit->time;
            call->slack = 0;
        }
        if (!is_before(call, hit))
            return;
    }
}

// Every row starts as ALONE.
struct backward_pass *new_backward_pass(uint64_t row_count)
{
    struct backward_pass *pass = or_abort(calloc(1, sizeof *pass));
    pass->pairings = or_abort(calloc(row_count + 1, sizeof *pass->pairings));
    return pass;
}

// Takes the chunks from the last to the first.
void scan_rows_backward(struct backward_pass *pass, const struct call_site *sites, const struct rows *rows)
{
    uint8_t *pairings = pairings_of(pass, rows);
    const struct rows own = *rows;
    struct lane *lane = NULL;
    for (uint32_t row = own.count; row-- > 0;) {
        struct hit hit = hit_at(&own, sites, row);
        const struct call_site *site = hit.site;
        if (site->is_sampled)
            continue;
        uint64_t id = lane_of(&hit, own.tid[row]);
        if (!lane || lane->id != id || lane->pid != own.pid[row])
            lane = find_lane(pass, own.pid[row], id);
        if (site->is_entry)
            pairings[row] = meet_entry(pass, lane, sites, &hit);
        else
            meet_other_hit(lane, &hit);
        if (site->is_return && has_recorded_entry(hit.number))
            number_of(&pass->awaited, (int64_t)hit.number, owner_of(lane->pid, site->function));
        if (site->is_return)
            *APPEND(lane->pending) = (struct pending){
                .start = hit.time - hit.duration,
                .slack = slack_of(&hit),
                .word = hit.word,
                .number = hit.number,
                .frame = hit.frame,
                .pairing = &pairings[row],
                .site = own.probe[row],
                .function = site->function,
            };
        lane->next_frame = hit.frame;
    }
}

void finish_backward_pass(struct backward_pass *pass, const struct call_site *sites)
{
    for (size_t number = 0; number < pass->lanes.count; number++) {
        struct lane *lane = &pass->lanes.items[number];
        while (lane->pending.count > 0)
            infer_entry(lane);
        // A call that crosses needs no inferred entry, since its own was met elsewhere.
        size_t kept = 0;
        for (size_t at = 0; at < lane->inferred_entries.count; at++) {
            struct inferred_entry entry = lane->inferred_entries.items[at];
            if (!has_met(pass, lane->pid, sites[entry.site].function, entry.number))
                lane->inferred_entries.items[kept++] = entry;
        }
        lane->inferred_entries.count = kept;
    }
}

void free_backward_pass(struct backward_pass *pass)
{
    for (size_t number = 0; number < pass->lanes.count; number++) {
        free(pass->lanes.items[number].pending.items);
        free(pass->lanes.items[number].inferred_entries.items);
    }
    free(pass->lanes.items);
    free(pass->numbering.slots);
    free(pass->awaited.slots);
    free(pass->pairings);
    free(pass);
}

uint8_t *pairings_of(const struct backward_pass *pass, const struct rows *rows)
{
    return pass->pairings + rows->first_row;
}

const struct inferred_entry *inferred_entries_of(struct backward_pass *pass, uint32_t pid, uint64_t lane, size_t *count)
{
    const struct lane *found = find_lane(pass, pid, lane);
    *count = found->inferred_entries.count;
    return found->inferred_entries.items;
}
