// Merges blocks of records in time order, and packs them as docs/trace-format.md describes. This runs in the host, once
// for every hit; in JavaScript it took longer than the hit did.
//
// The traced program can write to the source at any moment, so each header is read once, and checked.
#include "pack.h"
#include "../common/layout.h"
#include "masked.h"

#include <stdbool.h>
#include <string.h>

enum {
    WORD = 8,
    VARINT_MORE = 0x80,
    VARINT_BITS = 7,
    // Stands in place of a difference too large to gain by packing. The word itself follows.
    WHOLE_WORD = 1,
    PACKED_BITS = 29,
    HASH_FACTOR = 40503,
    FRACTION_BITS = 32,
    // Records come from another processor's cache, or from memory.
    PREFETCH_DISTANCE = 1024,
    CACHE_LINE = 64,
    WORD_BITS = 64,
    STREAM_BITS = 32,
    // A longer body is masked, since most of its words do not change.
    MOST_UNMASKED_WORDS = 5,
    // So is one where a chunk has had this many whole words, and one for each so many records.
    WHOLE_WORDS_TO_MASK = 16,
    RECORDS_A_WHOLE_WORD = 4,
    // Before an unmasked stream's last body is the count of its whole words.
    WHOLE_COUNT = -1,
    DIGEST_ROTATION = 23,
    STATUS_LENGTH = STATUS_SHORT - 1,
};

#define RARELY(condition) __builtin_expect(!!(condition), 0)
// Leaves the caller's loop its registers.
#define OUT_OF_LINE __attribute__((noinline))

struct queued {
    uint64_t ticks;
    struct cursor *cursor;
};

// What stays the same while one cursor's records are packed.
struct run {
    struct packer *packer;
    struct probe_shape *shapes;
    const uint8_t *source;
    uint8_t *chunk;
    const uint8_t *full;
    const uint8_t *end;
    uint64_t until;
    uint64_t from_ticks;
    int64_t from_time;
    // Nanoseconds a tick, with FRACTION_BITS after the point.
    int64_t rate;
    uint32_t pid;
    uint32_t tid;
};

// What moves on with each record. It is kept in locals, since the compiler must take any byte that is stored to change
// the packer.
struct progress {
    const uint8_t *in;
    uint8_t *out;
    uint64_t time;
};

static inline uint8_t *put_number(uint8_t *out, uint64_t value)
{
    for (; RARELY(value >= VARINT_MORE); value >>= VARINT_BITS)
        *out++ = value | VARINT_MORE;
    *out++ = value;
    return out;
}

// The byte of an unchanged word just before becomes the low bit of this word's number.
static inline uint8_t *put_word(uint8_t *out, uint64_t word, uint64_t previous, bool follows_unchanged,
                                uint64_t *whole_count)
{
    int64_t difference = (int64_t)(word - previous);
    uint64_t zigzag = (uint64_t)difference << 1 ^ (uint64_t)(difference >> 63);
    if (!RARELY(zigzag >= VARINT_MORE / 2)) {
        out -= follows_unchanged;
        *out = zigzag << 1 | follows_unchanged;
        return out + 1;
    }
    if (zigzag >> PACKED_BITS == 0)
        return put_number(out - follows_unchanged, zigzag << 1 | follows_unchanged);
    ++*whole_count;
    *out++ = WHOLE_WORD;
    memcpy(out, &word, WORD);
    return out + WORD;
}

static inline uint8_t *put_body(uint8_t *out, const uint8_t *record, uint64_t count, uint64_t *previous)
{
    const volatile uint64_t *words = (const uint64_t *)(record + sizeof(struct record));
    bool follows_unchanged = false;
    for (uint64_t index = 0; index < count; index++) {
        uint64_t word = words[index];
        if (word == previous[index]) {
            *out++ = 0;
            follows_unchanged = true;
        } else {
            out = put_word(out, word, previous[index], follows_unchanged, &previous[WHOLE_COUNT]);
            previous[index] = word;
            follows_unchanged = false;
        }
    }
    return out;
}

// `base` becomes the body.
static inline uint8_t *put_masked(uint8_t *out, const uint64_t *words, uint32_t count, uint64_t *base, uint64_t *recent)
{
    for (uint32_t first = 0; first < count; first += MASK_WORDS) {
        uint32_t mask =
            differing_words(words + first, base + first, count - first < MASK_WORDS ? count - first : MASK_WORDS);
        for (out = put_number(out, mask); mask != 0; mask &= mask - 1) {
            uint32_t index = first + __builtin_ctz(mask);
            uint64_t word = ((const volatile uint64_t *)words)[index];
            out = put_change(out, word, base[index], recent);
            base[index] = word;
        }
    }
    return out;
}

// A record that was still being written at the last pass has a stamp earlier than some that have gone out. It is given
// their time: its hit was still under way then, so that time is as true as its own.
static inline uint64_t time_of(const struct run *run, uint64_t ticks, uint64_t last_time)
{
    int64_t since = (int64_t)(ticks - run->from_ticks);
    int64_t time = run->from_time + (int64_t)((__int128)since * run->rate >> FRACTION_BITS);
    return time > (int64_t)last_time ? (uint64_t)time : last_time;
}

// The stream's slot, or the free one where it belongs.
static inline struct stream *find_stream(const struct run *run, uint32_t probe)
{
    for (uint32_t slot = probe * HASH_FACTOR + run->tid;; slot += HASH_FACTOR) {
        struct stream *stream = &run->packer->streams[slot % STREAM_SLOTS];
        bool is_other = stream->probe != probe || stream->tid != run->tid || stream->pid != run->pid;
        if (!RARELY(is_other) || stream->chunk != run->packer->chunk)
            return stream;
    }
}

// Enters the stream in a free slot, and writes what names it. Gives null where the chunk has no room for it.
static OUT_OF_LINE uint8_t *put_new_stream(const struct run *run, uint8_t *out, struct stream *stream, uint32_t probe)
{
    struct packer *packer = run->packer;
    const struct probe_shape *shape = &run->shapes[probe];
    uint32_t words = shape->fixed_size / WORD;
    bool is_masked = shape->max_size > shape->fixed_size || words > MOST_UNMASKED_WORDS || shape->wants_masks ||
                     shape->places_from != NO_PLACES;
    if (packer->stream_count == STREAM_SLOTS / 2 ||
        packer->history_used + 1 + words + shape->max_size / WORD > HISTORY_WORDS)
        return NULL;
    uint32_t history = packer->history_used - WHOLE_COUNT;
    *stream =
        (struct stream){packer->chunk, probe, run->pid, run->tid, packer->stream_count++, history, words, is_masked};
    memset(&packer->history[packer->history_used], 0, (1 + words) * WORD);
    packer->history_used = history + words;
    return put_number(put_number(put_number(put_number(out, stream->index + is_masked), probe), run->pid), run->tid);
}

static inline bool is_new_digest(struct packer *packer, uint64_t digest)
{
    uint64_t *pair = packer->known[digest * MIXER >> (WORD_BITS - KNOWN_BITS)];
    if (!RARELY(pair[0] != digest) || pair[1] == digest)
        return false;
    pair[1] = pair[0];
    pair[0] = digest;
    return true;
}

// A program has far fewer return addresses than stacks.
static OUT_OF_LINE bool has_new_caller(struct packer *packer, uint32_t probe, const uint64_t *words,
                                       const uint64_t *end)
{
    // The probe's own address needs a name too.
    bool is_new = is_new_digest(packer, probe + 1);
    for (; words < end; words++)
        is_new |= is_new_digest(packer, *words ^ (probe + 1) * MIXER);
    return is_new;
}

static OUT_OF_LINE bool is_new_stack(struct packer *packer, uint32_t probe, const uint64_t *words, const uint64_t *end)
{
    uint64_t digest = probe + 1;
    for (uint64_t key = MIXER; words < end; words++, key += MIXER) {
        unsigned __int128 product = (unsigned __int128)(*words ^ key) * MIXER;
        digest += (uint64_t)product ^ (uint64_t)(product >> WORD_BITS);
    }
    return is_new_digest(packer, digest);
}

// Whether the body has an address in code that the host may not have named yet.
static OUT_OF_LINE bool has_new_place(struct packer *packer, const struct probe_shape *shape, uint32_t probe,
                                      const uint64_t *body, uint64_t length)
{
    uint64_t first = shape->places_from;
    if (shape->stack_status != NO_PLACES) {
        for (uint64_t earlier = shape->earlier_statuses; earlier != 0; earlier &= earlier - 1)
            first += ((body[__builtin_ctzll(earlier)] & STATUS_LENGTH) + WORD - 1) / WORD;
        uint64_t end = first + (body[shape->stack_status] & STATUS_LENGTH) / WORD;
        length = end < length ? end : length;
        first = first < length ? first : length;
    }
    return (shape->are_all_callers ? has_new_caller : is_new_stack)(packer, probe, body + first, body + length);
}

static inline bool has_room(const struct packer *packer, uint64_t size)
{
    return packer->masked_words < MOST_MASKED_WORDS && packer->history_used + size / WORD <= HISTORY_WORDS;
}

static inline bool is_due(const struct run *run, struct progress at)
{
    return at.out < run->full && at.in + sizeof(struct record) <= run->end &&
           ((const struct record *)at.in)->ticks <= run->until;
}

// Packs the records that are of the same unmasked stream as the last. A hot tracepoint's are, and need no other check.
static OUT_OF_LINE struct progress *pack_repeats(const struct run *run, struct progress *progress, uint32_t probe,
                                                 uint64_t length, uint64_t *previous)
{
    struct progress at = *progress;
    const uint64_t words = (length - sizeof(struct record)) / WORD;
    for (const uint8_t *last = run->end - length; at.in <= last && at.out < run->full; at.in += length) {
        const volatile struct record *record = (const struct record *)at.in;
        __builtin_prefetch(at.in + PREFETCH_DISTANCE);
        uint64_t ticks = record->ticks;
        if (record->probe != probe || record->length != length || ticks > run->until)
            break;
        uint64_t time = time_of(run, ticks, at.time);
        at.out = put_number(at.out, 2 * (time - at.time));
        at.time = time;
        at.out = put_body(at.out, at.in, words, previous);
    }
    uint32_t count = (at.in - progress->in) / length;
    run->shapes[probe].count += count;
    run->packer->rows += count;
    *progress = at;
    return progress;
}

static inline bool same_words(const uint64_t *a, const uint64_t *b, uint32_t count)
{
    uint64_t differences = 0;
    for (uint32_t index = 0; index < count; index++)
        differences |= a[index] ^ b[index];
    return differences == 0;
}

static inline uint64_t digest_of(const uint64_t *words, const uint64_t *end, uint64_t digest)
{
    for (; words < end; words++)
        digest = (digest << DIGEST_ROTATION | digest >> (WORD_BITS - DIGEST_ROTATION)) + *words;
    return digest * MIXER;
}

// Gives a tail that is new a body of its own in the history, which starts as the stream's last.
static OUT_OF_LINE void begin_tail(struct packer *packer, const struct stream *stream, struct tail *tail,
                                   uint32_t length)
{
    uint64_t *base = &packer->history[packer->history_used];
    uint32_t kept = length < stream->length ? length : stream->length;
    memcpy(base, &packer->history[stream->history], kept * WORD);
    if (kept < length)
        memset(base + kept, 0, (length - kept) * WORD);
    tail->history = packer->history_used;
    tail->length = length;
    packer->history_used += length;
}

// Packs the body of the record at `progress->in`, whose head has been written and whose length has been checked. Goes
// on with the records that follow while they are of the same stream. Says whether it stopped after one that has new
// addresses in code.
static OUT_OF_LINE bool pack_masked(const struct run *run, struct progress *progress, struct stream *stream,
                                    uint64_t size)
{
    struct packer *packer = run->packer;
    struct progress at = *progress;
    const uint32_t probe = stream->probe;
    struct probe_shape *shape = &run->shapes[probe];
    const uint64_t fixed = shape->fixed_size / WORD;
    const uint64_t spread = shape->max_size - shape->fixed_size;
    const uint64_t owner = (uint64_t)packer->chunk << STREAM_BITS | stream->index;
    uint32_t row = packer->rows;
    bool is_new = false;
    for (;;) {
        const uint64_t *words = (const uint64_t *)(at.in + sizeof(struct record));
        const uint32_t length = size / WORD;
        bool has_places = shape->places_from != NO_PLACES;
        if (spread > 0) {
            // The masks cover the tail too, so no value depends on the digest.
            uint64_t digest = digest_of(words + fixed, words + length, owner);
            struct tail *tail = &packer->tails[digest >> (WORD_BITS - TAIL_BITS)];
            if (RARELY(tail->digest != digest || tail->owner != owner || tail->length != length)) {
                begin_tail(packer, stream, tail, length);
                tail->digest = digest;
                tail->owner = owner;
                at.out = put_number(put_number(at.out, 0), length);
            } else {
                at.out = put_number(at.out, row - tail->row);
                has_places =
                    has_places && (shape->places_from < fixed ||
                                   !same_words(words + fixed, &packer->history[tail->history + fixed], length - fixed));
            }
            tail->row = row;
            stream->history = tail->history;
            stream->length = length;
        }
        uint64_t *base = &packer->history[stream->history];
        at.out = put_masked(at.out, words, length, base, packer->recent);
        packer->masked_words += length;
        row++;
        if (RARELY(has_places) && (is_new = has_new_place(packer, shape, probe, base, length)))
            packer->last_record = at.in - run->source;
        at.in += sizeof(struct record) + size;

        const volatile struct record *record = (const struct record *)at.in;
        if (is_new || at.out >= run->full || at.in + sizeof *record > run->end)
            break;
        __builtin_prefetch(at.in + PREFETCH_DISTANCE);
        __builtin_prefetch(at.in + PREFETCH_DISTANCE + CACHE_LINE);
        uint64_t ticks = record->ticks;
        size = (uint64_t)record->length - sizeof *record;
        bool is_sound = size - fixed * WORD <= spread && size % WORD == 0 && at.in + sizeof *record + size <= run->end;
        if (record->probe != probe || ticks > run->until || !is_sound || !has_room(packer, size))
            break;
        uint64_t time = time_of(run, ticks, at.time);
        at.out = put_number(at.out, 2 * (time - at.time));
        at.time = time;
    }
    shape->count += row - packer->rows;
    packer->rows = row;
    *progress = at;
    return is_new;
}

static OUT_OF_LINE void begin_chunk(struct packer *packer, uint64_t time)
{
    packer->chunk++;
    packer->stream_count = packer->history_used = packer->record_bytes = packer->rows = packer->masked_words = 0;
    memset(packer->recent, 0, sizeof packer->recent);
    packer->first_time = packer->last_time = time;
}

// Packs one cursor's records that are stamped no later than `until`, and at least one.
static inline enum pack_result pack_run(const struct run *run, const uint8_t *source, struct cursor *cursor)
{
    struct packer *packer = run->packer;
    struct progress at = {source + cursor->position, run->chunk + packer->chunk_bytes, packer->last_time};
    const struct stream *current = &packer->streams[packer->current_slot];
    enum pack_result result = PACKED_ALL;
    do {
        const volatile struct record *record = (const struct record *)at.in;
        __builtin_prefetch(at.in + PREFETCH_DISTANCE);
        uint32_t probe = record->probe;
        uint64_t length = record->length;
        uint64_t size = length - sizeof *record;
        if (RARELY(probe >= packer->probe_count || at.in + length > run->end || size % WORD != 0))
            return RECORD_UNSOUND;
        struct probe_shape *shape = &run->shapes[probe];
        if (RARELY(size < shape->fixed_size || size > shape->max_size))
            return RECORD_UNSOUND;

        uint64_t time = time_of(run, record->ticks, at.time);
        if (RARELY(at.out == run->chunk)) {
            begin_chunk(packer, at.time = time);
            current = NULL;
        }
        if (RARELY(!has_room(packer, size))) {
            result = CHUNK_FULL;
            break;
        }
        struct stream *stream = find_stream(run, probe);
        bool is_repeat = stream == current;
        uint8_t *out = put_number(at.out, 2 * (time - at.time) + !is_repeat);
        if (RARELY(stream->chunk != packer->chunk)) {
            out = put_new_stream(run, out, stream, probe);
            if (!out) {
                result = CHUNK_FULL;
                break;
            }
        } else if (!is_repeat) {
            out = put_number(out, stream->index);
        }
        current = stream;
        if (stream->is_masked) {
            struct progress copy = {at.in, out, time};
            result = pack_masked(run, &copy, stream, size) ? NEW_STACK : PACKED_ALL;
            at = copy;
            if (result == NEW_STACK)
                break;
            continue;
        }
        uint64_t *previous = &packer->history[stream->history];
        at = (struct progress){at.in + length, put_body(out, at.in, size / WORD, previous), time};
        shape->count++;
        packer->rows++;
        if (is_repeat) {
            struct progress copy = at;
            at = *pack_repeats(run, &copy, probe, length, previous);
        }
        if (RARELY(previous[WHOLE_COUNT] >= WHOLE_WORDS_TO_MASK))
            shape->wants_masks |= previous[WHOLE_COUNT] * RECORDS_A_WHOLE_WORD >= shape->count;
    } while (is_due(run, at));

    packer->chunk_bytes = at.out - run->chunk;
    packer->record_bytes += at.in - source - cursor->position;
    packer->last_time = at.time;
    packer->current_slot = current - packer->streams;
    cursor->position = at.in - source;
    return result;
}

// The greatest value where the cursor has no record.
static uint64_t ticks_at(const uint8_t *source, const struct cursor *cursor)
{
    bool has_header = cursor->position + sizeof(struct record) <= cursor->end;
    return has_header ? ((const struct record *)(source + cursor->position))->ticks : UINT64_MAX;
}

// Probes at one site share a stamp, and a block may end between them. Cursors are in the order that blocks were taken.
static inline bool is_earlier(struct queued one, struct queued other)
{
    return one.ticks < other.ticks || (one.ticks == other.ticks && one.cursor < other.cursor);
}

static void sift_down(struct queued *heap, uint32_t count, uint32_t parent)
{
    for (uint32_t child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && is_earlier(heap[child + 1], heap[child]);
        if (is_earlier(heap[parent], heap[child]))
            return;
        struct queued lower = heap[parent];
        heap[parent] = heap[child];
        heap[child] = lower;
    }
}

// Orders the cursors in `heap`, which has room for them all.
void queue_cursors(const struct packer *packer, const uint8_t *source, struct cursor *cursors, struct queued *heap)
{
    for (uint32_t index = 0; index < packer->cursor_count; index++)
        heap[index] = (struct queued){ticks_at(source, &cursors[index]), &cursors[index]};
    for (uint32_t index = packer->cursor_count / 2; index-- > 0;)
        sift_down(heap, packer->cursor_count, index);
}

// Call it again after any result but the first and the last. `chunk` has room for one record more than its size.
enum pack_result pack_records(struct packer *packer, const uint8_t *source, struct queued *heap,
                              struct probe_shape *shapes, uint8_t *chunk)
{
    const struct interval *interval = &packer->interval;
    uint64_t ticks = interval->to_ticks - interval->from_ticks;
    struct run run = {
        .packer = packer,
        .shapes = shapes,
        .source = source,
        .chunk = chunk,
        .full = chunk + packer->chunk_size,
        .from_ticks = interval->from_ticks,
        .from_time = (int64_t)interval->from_time,
        .rate = ticks ? (int64_t)(((__int128)(interval->to_time - interval->from_time) << FRACTION_BITS) / ticks) : 0,
    };
    enum pack_result result = PACKED_ALL;
    while (result == PACKED_ALL && packer->cursor_count > 0 && heap->ticks <= interval->to_ticks) {
        if (packer->chunk_bytes >= packer->chunk_size)
            return CHUNK_FULL;
        struct cursor *cursor = heap->cursor;
        run.until = interval->to_ticks;
        for (uint32_t child = 1; child <= 2 && child < packer->cursor_count; child++)
            run.until = heap[child].ticks < run.until ? heap[child].ticks : run.until;
        run.end = source + cursor->end;
        run.pid = cursor->pid;
        run.tid = cursor->tid;
        result = pack_run(&run, source, cursor);
        heap->ticks = ticks_at(source, cursor);
        sift_down(heap, packer->cursor_count, 0);
    }
    return result;
}
