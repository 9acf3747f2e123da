// Merges blocks of records in time order, and packs them as docs/trace-format.md describes. This runs in the host, once
// for every hit; in JavaScript it took longer than the hit did.
//
// The traced program can write to the source at any moment, so each header is read once, and checked.
#include "pack.h"
#include "../common/layout.h"
#include "counters.h"
#include "find_url.h"
#include "loops.h"
#include "masked.h"
#include "places.h"

#include <stdbool.h>
#include <string.h>

enum {
    VARINT_MORE = 0x80,
    VARINT_BITS = 7,
    // Stands in place of a difference too large to gain by packing. The word itself follows.
    WHOLE_WORD = 1,
    PACKED_BITS = 29,
    HASH_FACTOR = 40503,
    FRACTION_BITS = 32,
    // Records are searched for URLs so many bytes at a time, and packed while those are still in the cache.
    SEARCHED_AHEAD = 8192,
    // Records come from another processor's cache, or from memory.
    PREFETCH_DISTANCE = SEARCHED_AHEAD + 1024,
    CACHE_LINE = 64,
    STREAM_BITS = 32,
    // A longer body is masked, since most of its words do not change.
    MOST_UNMASKED_WORDS = 5,
    // So is one where a chunk has had this many whole words, and one for each so many records.
    WHOLE_WORDS_TO_MASK = 16,
    RECORDS_A_WHOLE_WORD = 4,
    // Before an unmasked stream's last body is the count of its whole words.
    WHOLE_COUNT = -1,
    DIGEST_ROTATION = 23,
    MOST_DIGESTED_WORDS = 96,
    LENGTH_BITS = 16,
};

// What stays the same while one cursor's records are packed.
struct run {
    struct packer *packer;
    struct probe_shape *shapes;
    const uint8_t *source;
    uint8_t *chunk;
    const uint8_t *full;
    // No record is packed that goes past this.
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
    // That of the last record.
    struct stream *stream;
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

// Writes a mask, and the words that it marks. They replace those of `base`.
static inline uint8_t *put_marked(uint8_t *out, uint64_t mask, const volatile uint64_t *words, uint64_t *base,
                                  uint64_t *recent)
{
    for (out = put_number(out, mask); mask != 0; mask &= mask - 1) {
        uint64_t index = (uint32_t)__builtin_ctzll(mask);
        uint64_t word = words[index];
        out = put_change(out, word, base[index], recent);
        base[index] = word;
    }
    return out;
}

// For the words that the first mask does not cover.
static OUT_OF_LINE uint8_t *put_later_masks(uint8_t *out, const uint64_t *words, uint64_t count, uint64_t *base,
                                            uint64_t *recent)
{
    for (; count > MASK_WORDS; count -= MASK_WORDS, words += MASK_WORDS, base += MASK_WORDS)
        out = put_marked(out, differing_words(words, base, MASK_WORDS), words, base, recent);
    return put_marked(out, differing_words(words, base, count), words, base, recent);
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
static OUT_OF_LINE uint8_t *put_new_stream(const struct run *run, uint8_t *out, struct stream *stream, uint32_t probe,
                                           const uint8_t *record)
{
    struct packer *packer = run->packer;
    struct probe_shape *shape = &run->shapes[probe];
    uint32_t words = shape->fixed_size / WORD;
    bool is_masked = shape->max_size > shape->fixed_size || words > MOST_UNMASKED_WORDS || shape->wants_masks ||
                     shape->places_from != NO_PLACES;
    if (is_masked)
        find_counters(shape, probe, record, run->end);
    uint32_t history = packer->history_used - WHOLE_COUNT;
    uint32_t end = history + words + __builtin_popcount(shape->counters) * sizeof(struct counter) / WORD;
    if (packer->stream_count == STREAM_SLOTS / 2 || end + shape->max_size / WORD > HISTORY_WORDS)
        return NULL;
    *stream = (struct stream){
        .chunk = packer->chunk,
        .probe = probe,
        .pid = run->pid,
        .tid = run->tid,
        .index = packer->stream_count,
        .history = history,
        .length = words,
        .is_masked = is_masked,
        .counters = shape->counters,
        .first_counter = history + words,
        .fixed_words = words,
        .most_words = shape->max_size / WORD,
        .name = (uint64_t)packer->chunk << STREAM_BITS | packer->stream_count << LENGTH_BITS,
        .successor = stream,
    };
    packer->stream_count++;
    memset(&packer->history[packer->history_used], 0, (end - packer->history_used) * WORD);
    packer->history_used = end;
    out = put_number(put_number(put_number(put_number(out, stream->index + is_masked), probe), run->pid), run->tid);
    return is_masked ? put_number(out, stream->counters) : out;
}

static inline bool has_room(const struct packer *packer, uint64_t size)
{
    return packer->masked_words < MOST_MASKED_WORDS && packer->history_used + size / WORD <= HISTORY_WORDS;
}

// So many bytes of records are sure to have room.
static inline uint64_t room_in(const struct packer *packer)
{
    int64_t masked = MOST_MASKED_WORDS - (int64_t)packer->masked_words;
    int64_t history = HISTORY_WORDS - packer->history_used;
    return masked < 0 ? 0 : WORD * (masked < history ? masked : history);
}

static inline bool is_due(const struct run *run, struct progress at)
{
    const struct record *record = (const struct record *)at.in;
    return at.out < run->full && at.in + sizeof *record <= run->end && at.in + record->length <= run->end &&
           record->ticks <= run->until;
}

static inline void fetch_ahead(const uint8_t *record, uint64_t length)
{
    __builtin_prefetch(record + PREFETCH_DISTANCE);
    __builtin_prefetch(record + PREFETCH_DISTANCE + CACHE_LINE);
    for (uint64_t offset = 2 * CACHE_LINE; RARELY(offset + CACHE_LINE / 2 < length); offset += CACHE_LINE)
        __builtin_prefetch(record + PREFETCH_DISTANCE + offset);
}

// A long tail is only sampled, since one that has changed in a few words is still the best base.
static inline uint64_t digest_of(const uint64_t *words, uint64_t first, uint64_t length, uint64_t digest)
{
    uint64_t step = 1;
    if (RARELY(length >= MOST_DIGESTED_WORDS))
        step += length / MOST_DIGESTED_WORDS;
    for (uint64_t index = first; index < length; index += step)
        digest = (digest << DIGEST_ROTATION | digest >> (WORD_BITS - DIGEST_ROTATION)) + words[index];
    return digest * MIXER;
}

// Adds a copy of a body to the history, cut or padded to `length`. Gives its place.
static OUT_OF_LINE uint32_t copy_body(struct packer *packer, uint32_t from, uint32_t from_length, uint32_t length)
{
    uint32_t to = packer->history_used;
    uint32_t kept = length < from_length ? length : from_length;
    memcpy(&packer->history[to], &packer->history[from], kept * WORD);
    if (kept < length)
        memset(&packer->history[to + kept], 0, (length - kept) * WORD);
    packer->history_used += length;
    return to;
}

// Makes the stream's last body the one that had the same tail, and writes which that is. Says whether there was one.
// The masks cover the tail too, so no value depends on the digest.
static ALWAYS_INLINE bool choose_base(struct packer *packer, uint8_t **out, struct stream *stream,
                                      const uint64_t *words, uint64_t length, uint32_t row, uint64_t *history)
{
    const uint64_t fixed = stream->fixed_words;
    uint64_t owner = stream->name + length;
    uint64_t digest = digest_of(words, fixed, length, owner);
    struct tail *tail = &packer->tails[digest >> (WORD_BITS - TAIL_BITS)];
    bool is_known = !RARELY(tail->digest != digest) && !RARELY(tail->owner != owner);
    uint32_t rows_back = row - tail->row;
    if (!is_known)
        *tail = (struct tail){digest, owner, row, copy_body(packer, stream->history, stream->length, length)};
    tail->row = row;
    *history = stream->history = tail->history;
    stream->length = length;
    *out = is_known ? put_number(*out, rows_back) : put_number(put_number(*out, 0), length);
    return is_known;
}

// Gives `mask`. Where that is the last one again, the processor goes on with it while the words are still compared.
static inline uint64_t as_predicted(uint64_t mask, uint32_t *last)
{
    uint64_t predicted = *last;
    uint64_t difference = mask ^ predicted;
    HIDE_FROM_COMPILER(difference);
    if (RARELY(difference != 0))
        predicted = *(volatile uint32_t *)last = mask;
    return predicted;
}

// The record's head has been written, and its length checked. Says whether its tail is sure to have come before.
static ALWAYS_INLINE bool put_masked(struct packer *packer, struct progress *at, struct stream *stream, uint64_t length,
                                     uint32_t row)
{
    const uint64_t fixed = stream->fixed_words;
    const uint64_t *words = (const uint64_t *)(at->in + sizeof(struct record));
    uint64_t history = stream->history;
    bool is_known = stream->most_words > fixed && choose_base(packer, &at->out, stream, words, length, row, &history);
    uint64_t *base = &packer->history[history];
    struct counter *counters = (struct counter *)&packer->history[stream->first_counter];
    uint64_t mask = differing_words(words, base, length < MASK_WORDS ? length : MASK_WORDS) & ~stream->counters;
    mask |= advance_counters(counters, stream->counters, words, base);
    mask = as_predicted(mask, &stream->last_mask);
    at->out = put_marked(at->out, mask, words, base, packer->recent);
    at->in = (const uint8_t *)(words + length);
    if (!RARELY(length > MASK_WORDS))
        return is_known && mask >> fixed == 0;
    uint8_t *later = at->out;
    at->out = put_later_masks(later, words + MASK_WORDS, length - MASK_WORDS, base + MASK_WORDS, packer->recent);
    // A mask that marks nothing takes one byte.
    return is_known && (fixed >= MASK_WORDS || mask >> fixed == 0) &&
           (uint64_t)(at->out - later) == (length - 1) / MASK_WORDS;
}

// The record's head has been written, and its length checked. Says whether the host must be shown its addresses.
static ALWAYS_INLINE bool put_record(const struct run *run, struct progress *at, uint64_t length)
{
    struct packer *packer = run->packer;
    struct stream *stream = at->stream;
    struct probe_shape *shape = &run->shapes[stream->probe];
    const uint8_t *record = at->in;
    uint32_t row = packer->rows++;
    shape->count++;
    if (stream->is_masked) {
        bool has_known_tail = put_masked(packer, at, stream, length, row);
        packer->masked_words += length;
        return RARELY(shape->places_from != NO_PLACES) &&
               (!has_known_tail || shape->places_from < stream->fixed_words) &&
               has_new_place(packer, shape, stream->probe, (const uint64_t *)(record + sizeof(struct record)), length);
    }
    uint64_t *previous = &packer->history[stream->history];
    at->out = put_body(at->out, record, length, previous);
    at->in += sizeof(struct record) + length * WORD;
    if (RARELY(previous[WHOLE_COUNT] >= WHOLE_WORDS_TO_MASK))
        shape->wants_masks |= previous[WHOLE_COUNT] * RECORDS_A_WHOLE_WORD >= shape->count;
    return false;
}

// Packs records for as long as their streams follow each other as they last did. Those of a hot loop do, and need no
// search and few checks.
static OUT_OF_LINE enum pack_result pack_successors(const struct run *run, struct progress *progress)
{
    struct packer *packer = run->packer;
    struct progress at = *progress;
    const uint8_t *end = at.in + room_in(packer) < run->end ? at.in + room_in(packer) : run->end;
    enum pack_result result = PACKED_ALL;
    while (at.out < run->full && at.in + sizeof(struct record) <= end) {
        const volatile struct record *record = (const struct record *)at.in;
        struct stream *stream = at.stream->successor;
        uint64_t ticks = record->ticks;
        uint64_t size = record->length;
        // A size that is no multiple of a word becomes too great.
        uint64_t length = rotate_right(size - sizeof *record, WORD_SHIFT);
        if (RARELY(record->probe != stream->probe) || RARELY(ticks > run->until) || RARELY(at.in + size > end) ||
            RARELY(length < stream->fixed_words) || RARELY(length > stream->most_words))
            break;
        fetch_ahead(at.in, size);
        uint64_t time = time_of(run, ticks, at.time);
        if (stream == at.stream)
            at.out = put_number(at.out, 2 * (time - at.time));
        else
            at.out = put_number(put_number(at.out, 2 * (time - at.time) + 1), stream->index);
        at.time = time;
        at.stream = stream;
        if (RARELY(put_record(run, &at, length))) {
            packer->last_record = (const uint8_t *)record - run->source;
            result = NEW_STACK;
            break;
        }
    }
    *progress = at;
    return result;
}

// The same for an unmasked stream that follows itself. Its hits are the quickest, and need the fewest checks.
static OUT_OF_LINE void pack_repeats(const struct run *run, struct progress *progress)
{
    struct progress at = *progress;
    const uint32_t probe = at.stream->probe;
    const uint64_t words = at.stream->fixed_words;
    const uint64_t length = sizeof(struct record) + words * WORD;
    uint64_t *previous = &run->packer->history[at.stream->history];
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
    struct progress at = {source + cursor->position, run->chunk + packer->chunk_bytes, packer->last_time,
                          &packer->streams[packer->current_slot]};
    enum pack_result result = PACKED_ALL;
    do {
        const volatile struct record *record = (const struct record *)at.in;
        uint32_t probe = record->probe;
        uint64_t length = record->length;
        uint64_t size = length - sizeof *record;
        if (RARELY(probe >= packer->probe_count || at.in + length > run->end || size % WORD != 0 ||
                   size < run->shapes[probe].fixed_size || size > run->shapes[probe].max_size)) {
            result = RECORD_UNSOUND;
            break;
        }
        fetch_ahead(at.in, length);

        uint64_t time = time_of(run, record->ticks, at.time);
        if (RARELY(at.out == run->chunk))
            begin_chunk(packer, at.time = time);
        if (RARELY(!has_room(packer, size))) {
            result = CHUNK_FULL;
            break;
        }
        struct stream *stream = find_stream(run, probe);
        bool is_new = stream->chunk != packer->chunk;
        bool is_repeat = stream == at.stream && !is_new;
        uint8_t *out = put_number(at.out, 2 * (time - at.time) + !is_repeat);
        if (RARELY(is_new)) {
            out = put_new_stream(run, out, stream, probe, at.in);
            if (!out) {
                result = CHUNK_FULL;
                break;
            }
        } else if (!is_repeat) {
            out = put_number(out, stream->index);
        }
        bool was_successor = at.stream->successor == stream;
        if (at.stream->tid == run->tid && at.stream->pid == run->pid)
            at.stream->successor = stream;
        at = (struct progress){at.in, out, time, stream};
        if (RARELY(put_record(run, &at, size / WORD))) {
            packer->last_record = (const uint8_t *)record - source;
            result = NEW_STACK;
        } else if (was_successor) {
            struct progress copy = at;
            if (is_repeat && !stream->is_masked)
                pack_repeats(run, &copy);
            else
                result = pack_successors(run, &copy);
            at = copy;
        }
    } while (result == PACKED_ALL && is_due(run, at));

    packer->chunk_bytes = at.out - run->chunk;
    packer->record_bytes += at.in - source - cursor->position;
    packer->last_time = at.time;
    packer->current_slot = at.stream - packer->streams;
    cursor->position = at.in - source;
    return result;
}

// Searches on, at least to the end of the cursor's next record. Says whether it has found a URL.
static bool meets_url(const uint8_t *source, struct queued *queued)
{
    const struct cursor *cursor = queued->cursor;
    uint64_t needed = cursor->position + (uint64_t)((const struct record *)(source + cursor->position))->length;
    if (needed <= queued->searched || queued->searched == cursor->end)
        return false;
    uint64_t to = needed + SEARCHED_AHEAD < cursor->end ? needed + SEARCHED_AHEAD : cursor->end;
    bool has_url = find_scheme_end(source, cursor->position, to) < to;
    queued->searched = has_url ? cursor->end : to;
    return has_url;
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

#ifndef FOR_AVX2
// Orders the cursors in `heap`, which has room for them all.
void queue_cursors(const struct packer *packer, const uint8_t *source, struct cursor *cursors, struct queued *heap)
{
    for (uint32_t index = 0; index < packer->cursor_count; index++)
        heap[index] = (struct queued){ticks_at(source, &cursors[index]), &cursors[index], 0};
    for (uint32_t index = packer->cursor_count / 2; index-- > 0;)
        sift_down(heap, packer->cursor_count, index);
}

// Whether this processor can run `pack_records_avx2`.
bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}
#endif

// Call it again after any result but PACKED_ALL and RECORD_UNSOUND. `chunk` has room for one record more than its size.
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
        if (packer->stops_at_urls && meets_url(source, heap)) {
            packer->stopped_at = *cursor;
            return FOUND_URL;
        }
        run.until = interval->to_ticks;
        for (uint32_t child = 1; child <= 2 && child < packer->cursor_count; child++)
            run.until = heap[child].ticks < run.until ? heap[child].ticks : run.until;
        run.end = source + (packer->stops_at_urls ? heap->searched : cursor->end);
        run.pid = cursor->pid;
        run.tid = cursor->tid;
        result = pack_run(&run, source, cursor);
        heap->ticks = ticks_at(source, cursor);
        sift_down(heap, packer->cursor_count, 0);
    }
    return result;
}
