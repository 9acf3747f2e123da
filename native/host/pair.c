// Follows the open calls of each lane through rows in time order, and lists each as it begins and ends.
//
// One row may end any number of calls. Where the list fills part way, the same row is taken again, so each step here
// must be one that can be repeated.
#include "calls.h"

// See host/trace/pairing.ts.
struct events {
    uint32_t room;
    bool has_endings_only;
    int8_t *step;
    int32_t *row;
    uint32_t *site;
    uint32_t *pid;
    uint32_t *tid;
    uint32_t *depth;
    uint8_t *is_crossing;
    uint8_t *is_outermost;
    double *lane;
    double *start;
    double *end;
    double *duration;
    double *self;
    double *entry_frame;
    double *return_frame;
    double *number;
};

// So many of the outermost calls are searched, which is quicker than to look one up.
enum {
    SHALLOW = 8
};

enum step {
    LEAVE = -1,
    POINT,
    ENTER
};

struct call {
    double start;
    double word;
    double number;
    double entry_frame;
    // Of the traced calls that it has made.
    double time_in_callees;
    uint32_t site;
    uint32_t function;
    uint32_t tid;
    uint32_t depth;
    uint32_t lane_number;
    // Indexes `is_open`, where it is not among the shallow.
    uint32_t function_in_lane;
    enum pairing pairing;
    bool is_outermost;
    // It made a call in its own place on the stack: a tail call, if it returns.
    bool was_replaced;
};

struct lane {
    // Outermost first.
    LIST(struct call) nested;
    // Latest first, so the last is the next to be taken.
    const struct inferred_entry *inferred_entries;
    size_t inferred_count;
    double last_time;
    uint64_t id;
    uint32_t pid;
};

struct pairer {
    // Null in a live run, and in an optimistic pass.
    struct backward_pass *backward_pass;
    // A call was left without a return, or a return was not nested in its lane as it should have been.
    bool needed_backward_pass;
    struct numbering lane_numbering;
    LIST(struct lane) lanes;
    // Of all lanes, since a coroutine may go on in another thread.
    LIST(struct call) crossing;
    struct numbering functions_in_lanes;
    LIST(bool) is_open;
};

// What one call from JavaScript works with.
struct turn {
    struct pairer *pairer;
    const struct call_site *sites;
    struct events events;
    uint32_t count;
    int32_t row;
    uint32_t tid;
    // A copy of the lane at hand, which the compiler can keep in registers, and where it goes back to.
    struct lane lane;
    uint32_t lane_number;
};

// In format 3, a call's word in Go is the goroutine's address, shifted, less the depth of its stack. The address is
// aligned. This gives what the `goroutine` field would hold.
double goroutine_in_word(double word)
{
    if (!(word >= 0))
        return NAN;
    enum {
        SCALE = 1 << 15,
        ALIGNMENT = 32
    };
    double units = word / (SCALE * ALIGNMENT);
    int64_t whole = (int64_t)units;
    return (double)(((int64_t)1 << UNNAMED_GOROUTINE_BITS) + (whole + ((double)whole < units)) * ALIGNMENT);
}

// For a call to begin and end.
static inline bool has_room(const struct turn *turn)
{
    return turn->count + 2 <= turn->events.room;
}

static inline uint32_t add_event(struct turn *turn, enum step step)
{
    uint32_t at = turn->count++;
    turn->events.step[at] = (int8_t)step;
    turn->events.row[at] = turn->row;
    turn->events.pid[at] = turn->lane.pid;
    turn->events.lane[at] = (double)(int64_t)turn->lane.id;
    return at;
}

static inline uint32_t add_call_event(struct turn *turn, enum step step, const struct call *call)
{
    uint32_t at = add_event(turn, step);
    turn->events.site[at] = call->site;
    turn->events.tid[at] = call->tid;
    turn->events.depth[at] = call->depth;
    turn->events.is_crossing[at] = call->pairing == CROSSING;
    turn->events.is_outermost[at] = call->is_outermost;
    turn->events.start[at] = call->start;
    turn->events.entry_frame[at] = call->entry_frame;
    turn->events.number[at] = call->number;
    return at;
}

// For a nested call. False where another of its function is open in the lane.
static inline bool claim_function(struct pairer *pairer, uint32_t lane_number, const struct call *outer,
                                  struct call *call)
{
    for (uint32_t depth = 0; depth < call->depth && depth < SHALLOW; depth++)
        if (outer[depth].function == call->function)
            return false;
    if (call->depth < SHALLOW)
        return true;
    call->function_in_lane = number_of(&pairer->functions_in_lanes, call->function, lane_number);
    if (call->function_in_lane == pairer->is_open.count)
        *APPEND(pairer->is_open) = false;
    bool was_open = pairer->is_open.items[call->function_in_lane];
    pairer->is_open.items[call->function_in_lane] = true;
    return !was_open;
}

static inline struct call *begin(struct turn *turn, struct inferred_entry from, double entry_frame,
                                 enum pairing pairing)
{
    struct lane *lane = &turn->lane;
    uint32_t depth = lane->nested.count;
    struct call *call = pairing == CROSSING ? APPEND(turn->pairer->crossing) : APPEND(lane->nested);
    *call = (struct call){.start = from.start,
                          .word = from.word,
                          .number = from.number,
                          .entry_frame = entry_frame,
                          .site = from.site,
                          .function = turn->sites[from.site].function,
                          .tid = turn->tid,
                          .depth = depth,
                          .lane_number = turn->lane_number,
                          .pairing = pairing};
    call->is_outermost =
        pairing == CROSSING || claim_function(turn->pairer, turn->lane_number, lane->nested.items, call);
    if (!turn->events.has_endings_only)
        add_call_event(turn, ENTER, call);
    return call;
}

// The call is the innermost, or a crossing one. `hit` is its return, or null.
static inline void end(struct turn *turn, struct call *call, const struct hit *hit)
{
    struct lane *lane = &turn->lane;
    double time = hit ? hit->time : lane->last_time;
    double duration = !hit                                                ? NAN
                      : isnan(hit->duration) && !isnan(call->entry_frame) ? time - call->start
                                                                          : hit->duration;
    double elapsed = isnan(duration) ? time - call->start : duration;
    uint32_t at = add_call_event(turn, LEAVE, call);
    turn->events.end[at] = time;
    turn->events.duration[at] = duration;
    turn->events.self[at] = elapsed > call->time_in_callees ? elapsed - call->time_in_callees : 0;
    turn->events.return_frame[at] = hit ? hit->frame : NAN;
    if (call->pairing == CROSSING) {
        turn->events.lane[at] = (double)(int64_t)turn->pairer->lanes.items[call->lane_number].id;
        REMOVE(turn->pairer->crossing, call);
        return;
    }
    if (call->is_outermost && call->depth >= SHALLOW)
        turn->pairer->is_open.items[call->function_in_lane] = false;
    if (--lane->nested.count > 0)
        LAST(lane->nested)->time_in_callees += elapsed;
}

static inline void abandon_innermost(struct turn *turn)
{
    turn->pairer->needed_backward_pass = true;
    end(turn, LAST(turn->lane.nested), NULL);
}

// Whether a hit at that site and word shows that an open call is over, though no return was recorded.
static inline bool is_left_behind(const struct turn *turn, const struct call *call, const struct call_site *site,
                                  double word)
{
    if (call->pairing == PAIRED)
        return false;
    const struct call_site *own = &turn->sites[call->site];
    if (call->word < word || own->space != site->space)
        return true;
    // A tail call takes its caller's place on the stack, and both return.
    return call->word == word && (site->is_entry || site->is_return) &&
           (call->pairing == ALONE || own->function == site->function);
}

// This function and the later ones give false where `events` needs more room.
static inline bool drop_left_behind(struct turn *turn, const struct call_site *site, double word)
{
    struct lane *lane = &turn->lane;
    while (has_room(turn) && lane->nested.count > 0 && is_left_behind(turn, LAST(lane->nested), site, word))
        abandon_innermost(turn);
    if (lane->nested.count > 0 && LAST(lane->nested)->word == word)
        LAST(lane->nested)->was_replaced = true;
    return has_room(turn);
}

static inline bool take_inferred_entries(struct turn *turn, const struct hit *hit)
{
    for (struct lane *lane = &turn->lane; lane->inferred_count > 0; lane->inferred_count--) {
        struct inferred_entry entry = lane->inferred_entries[lane->inferred_count - 1];
        if (entry.frame != hit->frame)
            break;
        if (!drop_left_behind(turn, &turn->sites[entry.site], entry.word))
            return false;
        if (isnan(entry.start))
            entry.start = hit->time;
        begin(turn, entry, NAN, PAIRED);
    }
    return has_room(turn);
}

static inline bool is_at_same_place(const struct call *call, const struct hit *hit)
{
    return call->function == hit->site->function && (call->word == hit->word || isnan(hit->word));
}

static inline struct call *nested_call_ended_by(const struct turn *turn, const struct hit *hit, enum pairing pairing)
{
    // Of format 3, where no backward pass has compared the times already.
    double earliest_time = pairing == UNKNOWN && isnan(hit->number) ? hit->time - hit->duration - slack_of(hit) : NAN;
    for (size_t left = pairing == PAIRED || pairing == UNKNOWN ? turn->lane.nested.count : 0; left > 0; left--) {
        struct call *call = &turn->lane.nested.items[left - 1];
        if (is_at_same_place(call, hit) && call->pairing == pairing)
            return is_same_call(call->number, call->start, hit->number, earliest_time) ? call : NULL;
        if (pairing == UNKNOWN && call->word > hit->word)
            break;
    }
    return NULL;
}

static inline struct call *crossing_call_ended_by(const struct turn *turn, const struct hit *hit, enum pairing pairing)
{
    const struct pairer *pairer = turn->pairer;
    for (size_t left = pairing == CROSSING || has_recorded_entry(hit->number) ? pairer->crossing.count : 0; left > 0;
         left--) {
        struct call *call = &pairer->crossing.items[left - 1];
        bool is_own = isnan(hit->number) ? call->lane_number == turn->lane_number : call->number == hit->number;
        if (is_own && is_at_same_place(call, hit) && pairer->lanes.items[call->lane_number].pid == turn->lane.pid)
            return call;
    }
    return NULL;
}

static inline bool take_return(struct turn *turn, const struct hit *hit, enum pairing pairing)
{
    struct call *call = nested_call_ended_by(turn, hit, pairing) ?: crossing_call_ended_by(turn, hit, pairing);
    if (!call) {
        if (!drop_left_behind(turn, hit->site, hit->word))
            return false;
        bool holds_snapshots = !isnan(turn->lane.last_time) && !(hit->time - hit->duration > turn->lane.last_time);
        turn->pairer->needed_backward_pass |= holds_snapshots || has_recorded_entry(hit->number);
        double start = hit->duration > 0 ? hit->time - hit->duration : hit->time;
        struct inferred_entry entry = {hit->frame, start, hit->word, hit->number, hit->site - turn->sites};
        call = begin(turn, entry, NAN, PAIRED);
    }
    while (call->pairing != CROSSING && LAST(turn->lane.nested) != call) {
        abandon_innermost(turn);
        if (!has_room(turn))
            return false;
    }
    end(turn, call, hit);
    return true;
}

// A hit at a return has no number where its call found no room among the open calls, and then goes by its place.
static inline void add_point(struct turn *turn, const struct hit *hit)
{
    if (turn->events.has_endings_only)
        return;
    const struct call *inner = turn->lane.nested.count > 0 ? LAST(turn->lane.nested) : NULL;
    bool goes_by_place = isnan(hit->number) && inner && is_at_same_place(inner, hit);
    turn->events.number[add_event(turn, POINT)] = goes_by_place ? inner->number : hit->number;
}

static inline bool take(struct turn *turn, const struct hit *hit, enum pairing pairing)
{
    const struct call_site *site = hit->site;
    if (!take_inferred_entries(turn, hit))
        return false;
    if (site->may_repeat && turn->lane.nested.count > 0 && LAST(turn->lane.nested)->number == hit->number) {
        add_point(turn, hit);
        return true;
    }
    if (!(site->is_return ? take_return(turn, hit, pairing) : drop_left_behind(turn, site, hit->word)))
        return false;
    turn->lane.last_time = hit->time;
    if (site->is_entry) {
        struct inferred_entry entry = {hit->frame, hit->time, hit->word, hit->number, site - turn->sites};
        struct call *call = begin(turn, entry, hit->frame, pairing);
        if (!site->has_returns || isnan(hit->word))
            end(turn, call, NULL);
    } else if (!site->is_return) {
        add_point(turn, hit);
    }
    return true;
}

static uint32_t find_lane(struct pairer *pairer, uint32_t pid, uint64_t id)
{
    uint32_t number = number_of(&pairer->lane_numbering, id, pid);
    if (number == pairer->lanes.count) {
        struct lane *lane = APPEND(pairer->lanes);
        *lane = (struct lane){.last_time = NAN, .id = id, .pid = pid};
        if (pairer->backward_pass)
            lane->inferred_entries = inferred_entries_of(pairer->backward_pass, pid, id, &lane->inferred_count);
    }
    return number;
}

static inline void load_lane(struct turn *turn, uint32_t lane_number)
{
    turn->lane_number = lane_number;
    turn->lane = turn->pairer->lanes.items[lane_number];
}

static inline void store_lane(struct turn *turn)
{
    turn->pairer->lanes.items[turn->lane_number] = turn->lane;
}

struct pairer *new_pairer(struct backward_pass *backward_pass)
{
    struct pairer *pairer = or_abort(calloc(1, sizeof *pairer));
    pairer->backward_pass = backward_pass;
    return pairer;
}

// Takes rows from `*next` on, moves that past them, and gives the number of events.
__attribute__((flatten)) uint32_t pair_rows(struct pairer *pairer, const struct call_site *sites,
                                            const struct rows *rows, uint32_t *next, const struct events *events)
{
    const struct rows own = *rows;
    const uint8_t *pairings = pairer->backward_pass ? pairings_of(pairer->backward_pass, rows) : NULL;
    struct turn turn = {.pairer = pairer, .sites = sites, .events = *events};
    uint32_t row = *next;
    // A lane of no process, so that there is always one at hand.
    load_lane(&turn, find_lane(pairer, 0, 0));
    for (; row < own.count; row++) {
        struct hit hit = hit_at(&own, sites, row);
        if (hit.site->is_sampled)
            continue;
        turn.row = (int32_t)row;
        turn.tid = own.tid[row];
        uint64_t id = lane_of(&hit, turn.tid);
        if (id != turn.lane.id || own.pid[row] != turn.lane.pid) {
            store_lane(&turn);
            load_lane(&turn, find_lane(pairer, own.pid[row], id));
        }
        if (!take(&turn, &hit, pairings ? pairings[row] : UNKNOWN))
            break;
    }
    store_lane(&turn);
    *next = row;
    return turn.count;
}

// Like `pair_rows`, for the end of the trace: ends the calls that are still open. `*next` counts the lanes that are
// done.
uint32_t end_open_calls(struct pairer *pairer, uint32_t *next, const struct events *events)
{
    struct turn turn = {.pairer = pairer, .events = *events, .row = -1};
    while (*next < pairer->lanes.count && has_room(&turn)) {
        struct call *crossing = pairer->crossing.count > 0 ? LAST(pairer->crossing) : NULL;
        load_lane(&turn, crossing ? crossing->lane_number : pairer->lanes.count - 1 - *next);
        struct lane *lane = &turn.lane;
        if (crossing) {
            end(&turn, crossing, NULL);
        } else if (lane->nested.count > 0) {
            pairer->needed_backward_pass |= LAST(lane->nested)->was_replaced;
            end(&turn, LAST(lane->nested), NULL);
        } else {
            ++*next;
        }
        store_lane(&turn);
    }
    return turn.count;
}

bool needed_backward_pass(const struct pairer *pairer)
{
    return pairer->needed_backward_pass;
}

// The copy's size is that of the lanes and the open calls, however many functions have come and gone.
struct pairer *fork_pairer(const struct pairer *original)
{
    struct pairer *pairer = new_pairer(original->backward_pass);
    pairer->crossing = original->crossing;
    UNSHARE(pairer->crossing);
    for (size_t number = 0; number < original->lanes.count; number++) {
        const struct lane *model = &original->lanes.items[number];
        find_lane(pairer, model->pid, model->id);
        struct lane *lane = LAST(pairer->lanes);
        *lane = *model;
        UNSHARE(lane->nested);
        for (size_t depth = 0; depth < lane->nested.count; depth++)
            claim_function(pairer, number, lane->nested.items, &lane->nested.items[depth]);
    }
    return pairer;
}

// For a live run, whose goroutines may come and go without end. It has no crossing calls, and no backward pass.
void forget_idle_lanes(struct pairer *pairer)
{
    size_t count = pairer->lanes.count;
    free(pairer->lane_numbering.slots);
    free(pairer->functions_in_lanes.slots);
    pairer->lane_numbering = pairer->functions_in_lanes = (struct numbering){0};
    pairer->lanes.count = pairer->is_open.count = 0;
    for (size_t old = 0; old < count; old++) {
        struct lane lane = pairer->lanes.items[old];
        if (lane.nested.count == 0) {
            free(lane.nested.items);
            continue;
        }
        uint32_t number = find_lane(pairer, lane.pid, lane.id);
        pairer->lanes.items[number] = lane;
        for (size_t depth = 0; depth < lane.nested.count; depth++) {
            lane.nested.items[depth].lane_number = number;
            claim_function(pairer, number, lane.nested.items, &lane.nested.items[depth]);
        }
    }
}

void free_pairer(struct pairer *pairer)
{
    for (size_t number = 0; number < pairer->lanes.count; number++)
        free(pairer->lanes.items[number].nested.items);
    free(pairer->crossing.items);
    free(pairer->lanes.items);
    free(pairer->lane_numbering.slots);
    free(pairer->functions_in_lanes.slots);
    free(pairer->is_open.items);
    free(pairer);
}
