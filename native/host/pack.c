// Merges blocks of records in time order, and packs them as docs/trace-format.md describes. This runs in the host, once
// for every hit; in JavaScript it took longer than the hit did.
//
// The traced program can write to the source at any moment, so each header is read once, and checked.
#include "pack.h"
#include "../runtime/layout.h"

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
};

struct queued {
    uint64_t ticks;
    struct cursor *cursor;
};

static uint8_t *put_number(uint8_t *out, uint64_t value)
{
    for (; value >= VARINT_MORE; value >>= VARINT_BITS)
        *out++ = value | VARINT_MORE;
    *out++ = value;
    return out;
}

static uint8_t *put_word(uint8_t *out, uint64_t word, uint64_t previous)
{
    int64_t difference = (int64_t)(word - previous);
    uint64_t zigzag = (uint64_t)difference << 1 ^ (uint64_t)(difference >> 63);
    if (zigzag >> PACKED_BITS == 0)
        return put_number(out, zigzag << 1);
    *out++ = WHOLE_WORD;
    memcpy(out, &word, WORD);
    return out + WORD;
}

static bool is_stream_of(const struct stream *stream, uint32_t probe, const struct cursor *cursor)
{
    return stream->probe == probe && stream->tid == cursor->tid && stream->pid == cursor->pid;
}

// The stream's slot, or the free one where it belongs.
static struct stream *find_stream(struct packer *packer, uint32_t probe, const struct cursor *cursor)
{
    for (uint32_t slot = (probe * HASH_FACTOR + cursor->tid) * HASH_FACTOR;; slot++) {
        struct stream *stream = &packer->streams[slot % STREAM_SLOTS];
        if (stream->chunk != packer->chunk || is_stream_of(stream, probe, cursor))
            return stream;
    }
}

// Writes a record's time, and its stream if that changes. Gives null where the chunk has no room for a new stream.
static uint8_t *put_head(struct packer *packer, uint8_t *out, uint64_t gap, uint32_t probe, uint32_t words,
                         const struct cursor *cursor)
{
    if (packer->stream_count > 0 && is_stream_of(&packer->streams[packer->current_slot], probe, cursor))
        return put_number(out, 2 * gap);
    struct stream *stream = find_stream(packer, probe, cursor);
    bool is_new = stream->chunk != packer->chunk;
    if (is_new && (packer->stream_count == STREAM_SLOTS / 2 || packer->history_used + words > HISTORY_WORDS))
        return NULL;
    packer->current_slot = stream - packer->streams;
    out = put_number(out, 2 * gap + 1);
    if (!is_new)
        return put_number(out, stream->index);

    *stream =
        (struct stream){packer->chunk, packer->stream_count++, probe, cursor->pid, cursor->tid, packer->history_used};
    memset(&packer->history[stream->history], 0, words * WORD);
    packer->history_used += words;
    return put_number(put_number(put_number(put_number(out, stream->index), probe), cursor->pid), cursor->tid);
}

// A record that was still being written at the last pass has a stamp earlier than some that have gone out. It is given
// their time: its hit was still under way then, so that time is as true as its own.
static uint64_t time_of(const struct packer *packer, uint64_t ticks, double rate)
{
    int64_t since = (int64_t)(ticks - packer->interval.from_ticks);
    int64_t time = (int64_t)packer->interval.from_time + (int64_t)((double)since * rate);
    return time > (int64_t)packer->last_time ? (uint64_t)time : packer->last_time;
}

static enum pack_result pack_one(struct packer *packer, const uint8_t *source, struct cursor *cursor,
                                 struct probe_shape *shapes, uint8_t *chunk, double rate)
{
    const volatile struct record *record = (const struct record *)(source + cursor->position);
    uint32_t probe = record->probe;
    uint32_t length = record->length;
    uint32_t size = length - sizeof *record;
    if (probe >= packer->probe_count || length > cursor->end - cursor->position || size % WORD != 0)
        return RECORD_UNSOUND;
    struct probe_shape *shape = &shapes[probe];
    if (size < shape->fixed_size || size > shape->max_size)
        return RECORD_UNSOUND;

    uint64_t time = time_of(packer, record->ticks, rate);
    if (packer->chunk_bytes == 0) {
        packer->chunk++;
        packer->stream_count = packer->history_used = packer->record_bytes = 0;
        packer->first_time = packer->last_time = time;
    }
    uint8_t *out =
        put_head(packer, chunk + packer->chunk_bytes, time - packer->last_time, probe, shape->max_size / WORD, cursor);
    if (!out)
        return CHUNK_FULL;
    if (shape->max_size > shape->fixed_size)
        out = put_number(out, size / WORD);

    const volatile uint64_t *words = (const volatile uint64_t *)(record + 1);
    uint64_t *previous = &packer->history[packer->streams[packer->current_slot].history];
    uint64_t changes = 0;
    for (uint32_t index = 0; index < size / WORD; index++) {
        uint64_t word = words[index];
        out = put_word(out, word, previous[index]);
        changes |= word ^ previous[index];
        previous[index] = word;
    }
    shape->count++;
    packer->chunk_bytes = out - chunk;
    packer->record_bytes += length;
    packer->last_time = time;
    packer->last_record = cursor->position;
    cursor->position += length;
    return shape->has_stack && (changes || shape->count == 1) ? NEW_STACK : PACKED_ALL;
}

// The greatest value where the cursor has no record.
static uint64_t ticks_at(const uint8_t *source, const struct cursor *cursor)
{
    bool has_header = cursor->position + sizeof(struct record) <= cursor->end;
    return has_header ? ((const struct record *)(source + cursor->position))->ticks : UINT64_MAX;
}

static void sift_down(struct queued *heap, uint32_t count, uint32_t parent)
{
    for (uint32_t child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && heap[child + 1].ticks < heap[child].ticks;
        if (heap[parent].ticks <= heap[child].ticks)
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
    double rate =
        (double)(interval->to_time - interval->from_time) / (double)(interval->to_ticks - interval->from_ticks);
    enum pack_result result = PACKED_ALL;
    while (result == PACKED_ALL && packer->cursor_count > 0 && heap->ticks <= interval->to_ticks) {
        if (packer->chunk_bytes >= packer->chunk_size)
            return CHUNK_FULL;
        result = pack_one(packer, source, heap->cursor, shapes, chunk, rate);
        heap->ticks = ticks_at(source, heap->cursor);
        sift_down(heap, packer->cursor_count, 0);
    }
    return result;
}
