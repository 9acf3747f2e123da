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
    FRACTION_BITS = 32,
    // Records come from another processor's cache, or from memory.
    PREFETCH_DISTANCE = 1024,
};

struct queued {
    uint64_t ticks;
    struct cursor *cursor;
};

static inline uint8_t *put_number(uint8_t *out, uint64_t value)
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

// Enters the record's stream in a free slot, and writes what names it. Gives null where the chunk has no room for it.
static uint8_t *put_new_stream(struct packer *packer, uint8_t *out, struct stream *stream, uint32_t probe,
                               uint32_t words, const struct cursor *cursor)
{
    if (packer->stream_count == STREAM_SLOTS / 2 || packer->history_used + words > HISTORY_WORDS)
        return NULL;
    *stream =
        (struct stream){packer->chunk, packer->stream_count++, probe, cursor->pid, cursor->tid, packer->history_used};
    memset(&packer->history[stream->history], 0, words * WORD);
    packer->history_used += words;
    return put_number(put_number(put_number(put_number(out, stream->index), probe), cursor->pid), cursor->tid);
}

// A record that was still being written at the last pass has a stamp earlier than some that have gone out. It is given
// their time: its hit was still under way then, so that time is as true as its own.
static uint64_t time_of(struct interval interval, int64_t rate, uint64_t ticks, uint64_t last_time)
{
    int64_t since = (int64_t)(ticks - interval.from_ticks);
    int64_t time = (int64_t)interval.from_time + (int64_t)((__int128)since * rate >> FRACTION_BITS);
    return time > (int64_t)last_time ? (uint64_t)time : last_time;
}

// Gives the end of what it wrote, and in `changes` whether any word differs from the stream's last.
static uint8_t *put_body(uint8_t *out, const volatile uint64_t *words, uint32_t count, uint64_t *previous,
                         uint64_t *changes)
{
    for (uint32_t index = 0; index < count; index++) {
        uint64_t word = words[index];
        uint64_t before = previous[index];
        previous[index] = word;
        *changes |= word ^ before;
        out = put_word(out, word, before);
    }
    return out;
}

// Packs one cursor's records that are stamped no later than `until`, and at least one. Its state is in locals, since
// the compiler must take any byte that is stored to change the packer.
static enum pack_result pack_run(struct packer *packer, const uint8_t *source, struct cursor *shared_cursor,
                                 struct probe_shape *shapes, uint8_t *chunk, int64_t rate, uint64_t until)
{
    struct cursor cursor = *shared_cursor;
    const struct interval interval = packer->interval;
    const uint32_t probe_count = packer->probe_count;
    uint8_t *const full = chunk + packer->chunk_size;
    uint8_t *out = chunk + packer->chunk_bytes;
    uint64_t last_time = packer->last_time;
    struct stream *current = out == chunk ? NULL : &packer->streams[packer->current_slot];
    enum pack_result result = PACKED_ALL;
    uint32_t length = 0;

    while (result == PACKED_ALL && out < full && cursor.position + sizeof(struct record) <= cursor.end) {
        const volatile struct record *record = (const struct record *)(source + cursor.position);
        __builtin_prefetch(source + cursor.position + PREFETCH_DISTANCE);
        uint64_t ticks = record->ticks;
        if (ticks > until && length > 0)
            break;
        uint32_t probe = record->probe;
        length = record->length;
        uint32_t size = length - sizeof *record;
        if (probe >= probe_count || length > cursor.end - cursor.position || size % WORD != 0)
            return RECORD_UNSOUND;
        const struct probe_shape shape = shapes[probe];
        if (size < shape.fixed_size || size > shape.max_size)
            return RECORD_UNSOUND;

        uint64_t time = time_of(interval, rate, ticks, last_time);
        if (!current) {
            packer->chunk++;
            packer->stream_count = packer->history_used = packer->record_bytes = 0;
            packer->first_time = last_time = time;
        }
        struct stream *stream = find_stream(packer, probe, &cursor);
        bool is_switch = !current || stream != current;
        uint8_t *body = put_number(out, 2 * (time - last_time) + is_switch);
        if (stream->chunk != packer->chunk)
            body = put_new_stream(packer, body, stream, probe, shape.max_size / WORD, &cursor);
        else if (is_switch)
            body = put_number(body, stream->index);
        if (!body) {
            result = CHUNK_FULL;
            break;
        }
        if (shape.max_size > shape.fixed_size)
            body = put_number(body, size / WORD);
        uint64_t changes = 0;
        out = put_body(body, (const volatile uint64_t *)(record + 1), size / WORD, &packer->history[stream->history],
                       &changes);
        shapes[probe].count = shape.count + 1;
        current = stream;
        last_time = time;
        cursor.position += length;
        if (shape.has_stack && (changes || shape.count == 0))
            result = NEW_STACK;
    }

    packer->chunk_bytes = out - chunk;
    packer->record_bytes += cursor.position - shared_cursor->position;
    packer->last_time = last_time;
    packer->last_record = cursor.position - length;
    packer->current_slot = current ? current - packer->streams : 0;
    shared_cursor->position = cursor.position;
    return result;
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
    uint64_t ticks = interval->to_ticks - interval->from_ticks;
    int64_t rate =
        ticks ? (int64_t)(((__int128)(interval->to_time - interval->from_time) << FRACTION_BITS) / ticks) : 0;
    enum pack_result result = PACKED_ALL;
    while (result == PACKED_ALL && packer->cursor_count > 0 && heap->ticks <= interval->to_ticks) {
        if (packer->chunk_bytes >= packer->chunk_size)
            return CHUNK_FULL;
        uint64_t until = interval->to_ticks;
        for (uint32_t child = 1; child <= 2 && child < packer->cursor_count; child++)
            until = heap[child].ticks < until ? heap[child].ticks : until;
        result = pack_run(packer, source, heap->cursor, shapes, chunk, rate, until);
        heap->ticks = ticks_at(source, heap->cursor);
        sift_down(heap, packer->cursor_count, 0);
    }
    return result;
}
