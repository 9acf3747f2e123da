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
    double frame;
    uint8_t *fate;
    uint32_t site;
    uint32_t function;
};

struct lane {
    // Outermost first.
    LIST(struct pending) pending;
    LIST(struct opening) openings;
    // The frame that the pass met last, which is the next in time.
    double next_frame;
    uint64_t id;
    uint32_t pid;
};

struct foresight {
    uint8_t *fates;
    struct numbering numbering;
    LIST(struct lane) lanes;
};

static inline struct lane *find_lane(struct foresight *foresight, uint32_t pid, uint64_t id)
{
    uint32_t number = number_of(&foresight->numbering, id, pid);
    if (number == foresight->lanes.count)
        *APPEND(foresight->lanes) = (struct lane){.next_frame = NAN, .id = id, .pid = pid};
    return &foresight->lanes.items[number];
}

// The innermost call began after the row that the pass has come to, and has no entry.
static void open_innermost(struct lane *lane)
{
    const struct pending *call = &lane->pending.items[--lane->pending.count];
    if (call->frame == lane->next_frame)
        return;
    *call->fate = PAIRED;
    *APPEND(lane->openings) = (struct opening){lane->next_frame, call->start, call->word, call->site};
}

static inline bool is_entry_of(const struct pending *call, const struct hit *hit)
{
    return call->word == hit->word && call->function == hit->site->function && !(hit->time < call->start - call->slack);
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

static bool awaits_no_entry(const struct pending *inner, const struct call_site *sites, const struct hit *hit)
{
    return !sites[inner->site].has_all_entries && inner->word <= hit->word;
}

static enum fate meet_outer_entry(struct lane *lane, const struct call_site *sites, const struct hit *hit)
{
    size_t depth = lane->pending.count;
    for (size_t out = 2; out <= depth && out <= MOST_CROSSED; out++) {
        struct pending *call = &lane->pending.items[depth - out];
        if (!is_entry_of(call, hit))
            continue;
        while (LAST(lane->pending) != call && awaits_no_entry(LAST(lane->pending), sites, hit))
            open_innermost(lane);
        enum fate fate = *call->fate = LAST(lane->pending) == call ? PAIRED : CROSSING;
        REMOVE(lane->pending, call);
        return fate;
    }
    return ALONE;
}

static inline enum fate meet_entry(struct lane *lane, const struct call_site *sites, const struct hit *hit)
{
    for (; lane->pending.count > 0; open_innermost(lane)) {
        const struct pending *call = LAST(lane->pending);
        if (is_entry_of(call, hit)) {
            lane->pending.count--;
            return *call->fate = PAIRED;
        }
        if (!is_before(call, hit))
            break;
    }
    return hit->site->has_returns ? meet_outer_entry(lane, sites, hit) : ALONE;
}

// Until it has been shown the rows, it holds that every one is alone.
struct foresight *new_foresight(uint64_t row_count)
{
    struct foresight *foresight = or_abort(calloc(1, sizeof *foresight));
    foresight->fates = or_abort(calloc(row_count + 1, sizeof *foresight->fates));
    return foresight;
}

// Takes the chunks from the last to the first.
void foresee_rows(struct foresight *foresight, const struct call_site *sites, const struct rows *rows)
{
    uint8_t *fates = fates_of(foresight, rows);
    const struct rows own = *rows;
    struct lane *lane = NULL;
    for (uint32_t row = own.count; row-- > 0;) {
        struct hit hit = hit_at(&own, sites, row);
        const struct call_site *site = hit.site;
        if (site->is_aside)
            continue;
        uint64_t id = lane_of(&hit, own.tid[row]);
        if (!lane || lane->id != id || lane->pid != own.pid[row])
            lane = find_lane(foresight, own.pid[row], id);
        if (site->is_entry)
            fates[row] = meet_entry(lane, sites, &hit);
        else
            while (lane->pending.count > 0 && is_before(LAST(lane->pending), &hit))
                open_innermost(lane);
        if (site->is_return)
            *APPEND(lane->pending) = (struct pending){
                .start = hit.time - hit.duration,
                .slack = slack_of(&hit),
                .word = hit.word,
                .frame = hit.frame,
                .fate = &fates[row],
                .site = own.probe[row],
                .function = site->function,
            };
        lane->next_frame = hit.frame;
    }
}

void finish_foresight(struct foresight *foresight)
{
    for (size_t number = 0; number < foresight->lanes.count; number++)
        for (struct lane *lane = &foresight->lanes.items[number]; lane->pending.count > 0;)
            open_innermost(lane);
}

void free_foresight(struct foresight *foresight)
{
    for (size_t number = 0; number < foresight->lanes.count; number++) {
        free(foresight->lanes.items[number].pending.items);
        free(foresight->lanes.items[number].openings.items);
    }
    free(foresight->lanes.items);
    free(foresight->numbering.slots);
    free(foresight->fates);
    free(foresight);
}

uint8_t *fates_of(const struct foresight *foresight, const struct rows *rows)
{
    return foresight->fates + rows->first_row;
}

const struct opening *openings_of(struct foresight *foresight, uint32_t pid, uint64_t lane, size_t *count)
{
    const struct lane *found = find_lane(foresight, pid, lane);
    *count = found->openings.count;
    return found->openings.items;
}
