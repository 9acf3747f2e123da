// Unpacks a chunk of snapshots into columns; docs/trace-format.md describes the packing. The file may hold anything, so
// every number is checked before it is used.
#include "../common/layout.h"
#include "loops.h"
#include "masked.h"
#include "rows.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    VARINT_MORE = 0x80,
    VARINT_BITS = 7,
    WHOLE_WORD = 1,
    LONGEST_CHANGE = 1 + WORD,
};

enum failure {
    UNSOUND = -1,
    NO_ROOM = -2
};

struct input {
    const uint8_t *next;
    const uint8_t *end;
    bool is_unsound;
};

// Where a field is in a body, in words. Each is -1 where there is none.
struct slot {
    int32_t value;
    int32_t status;
};

// Of one probe's records, in words.
struct body_shape {
    uint32_t least;
    uint32_t most;
    struct slot call_frame;
    struct slot call_number;
    struct slot duration;
    struct slot goroutine;
};

struct history {
    uint32_t probe;
    uint32_t pid;
    uint32_t tid;
    uint32_t length;
    uint64_t *words;
    struct body_shape shape;
    // A masked stream has no `words` of its own. Its last body is among the rows', from this word on.
    bool is_masked;
    uint32_t last_start;
    // A bit for each word that is a counter, and the stream's last two bodies, from which those are expected.
    uint32_t counters;
    const uint64_t *last;
    const uint64_t *before_last;
};

struct streams {
    struct history *all;
    size_t count;
    size_t room;
};

static inline uint64_t take_number(struct input *input)
{
    if (__builtin_expect(input->next < input->end && *input->next < VARINT_MORE, true))
        return *input->next++;
    if (input->end - input->next >= 2 && input->next[1] < VARINT_MORE) {
        input->next += 2;
        return (input->next[-2] & ~VARINT_MORE) | input->next[-1] << VARINT_BITS;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; input->next < input->end && shift < WORD_BITS; shift += VARINT_BITS) {
        uint8_t byte = *input->next++;
        value |= (uint64_t)(byte & ~VARINT_MORE) << shift;
        if (byte < VARINT_MORE)
            return value;
    }
    input->is_unsound = true;
    return 0;
}

static inline uint64_t take_word(struct input *input, uint64_t code, uint64_t previous)
{
    if (code != WHOLE_WORD) {
        uint64_t zigzag = code >> 1;
        return previous + (zigzag >> 1 ^ -(zigzag & 1));
    }
    uint64_t word = 0;
    if (input->end - input->next < WORD) {
        input->is_unsound = true;
        return word;
    }
    memcpy(&word, input->next, WORD);
    input->next += WORD;
    return word;
}

// `last` is the stream's last body, and becomes this one.
static inline void take_body(struct input *input, uint64_t *body, uint64_t *last, size_t length)
{
    for (size_t index = 0; index < length; index++) {
        uint64_t code = take_number(input);
        if (code & 1 && code != WHOLE_WORD && index + 1 < length) {
            body[index] = last[index];
            index++;
        }
        body[index] = last[index] = take_word(input, code, last[index]);
    }
}

static __attribute__((noinline)) uint64_t take_last_change(struct input *input, uint64_t base, uint64_t *recent)
{
    uint8_t padded[LONGEST_CHANGE] = {0};
    const uint8_t *next = memcpy(padded, input->next, input->end - input->next);
    uint64_t word = take_change(&next, base, recent);
    input->is_unsound |= next - padded > input->end - input->next;
    input->next = input->is_unsound ? input->end : input->next + (next - padded);
    return word;
}

// `body` starts as a copy of its base.
static inline void take_masked(struct input *input, uint64_t *body, uint64_t length, uint64_t *recent)
{
    for (uint64_t first = 0; first < length; first += MASK_WORDS) {
        for (uint64_t mask = take_number(input); mask != 0; mask &= mask - 1) {
            uint64_t index = first + __builtin_ctzll(mask);
            if (index >= length) {
                input->is_unsound = true;
                return;
            }
            if (input->end - input->next >= LONGEST_CHANGE) {
                body[index] = take_change(&input->next, body[index], recent);
            } else {
                // A copy, so that the input can stay in registers.
                struct input rest = *input;
                body[index] = take_last_change(&rest, body[index], recent);
                *input = rest;
            }
        }
    }
}

static inline void expect_counters(uint64_t *body, struct history *stream)
{
    for (uint32_t mask = stream->counters; mask != 0; mask &= mask - 1) {
        uint32_t index = __builtin_ctz(mask);
        body[index] = 2 * stream->last[index] - stream->before_last[index];
    }
    stream->before_last = stream->last;
    stream->last = body;
}

// Null where the probe or a counter is unknown, or there is no memory.
static inline struct history *take_stream(struct input *input, struct streams *streams, const struct body_shape *shapes,
                                          uint32_t probe_count)
{
    uint64_t index = take_number(input);
    if (index < streams->count)
        return &streams->all[index];
    bool is_masked = index > streams->count;
    uint64_t probe = take_number(input);
    if (probe >= probe_count)
        return NULL;
    if (streams->count == streams->room) {
        streams->room = 2 * streams->room + 1;
        struct history *grown = realloc(streams->all, streams->room * sizeof *grown);
        if (!grown)
            return NULL;
        streams->all = grown;
    }
    uint32_t pid = take_number(input);
    uint32_t tid = take_number(input);
    uint64_t counters = is_masked ? take_number(input) : 0;
    if (counters >> (shapes[probe].least < MASK_WORDS ? shapes[probe].least : MASK_WORDS) != 0)
        return NULL;
    static const uint64_t zeros[MASK_WORDS];
    streams->all[streams->count] =
        (struct history){probe, pid, tid, 0, NULL, shapes[probe], is_masked, 0, counters, zeros, zeros};
    return &streams->all[streams->count++];
}

static bool lengthen(struct history *stream, uint32_t length)
{
    uint64_t *grown = realloc(stream->words, (size_t)length * WORD);
    if (!grown)
        return false;
    memset(grown + stream->length, 0, (size_t)(length - stream->length) * WORD);
    stream->words = grown;
    stream->length = length;
    return true;
}

static inline void set_metadata(double *cell, const uint64_t *body, struct slot slot)
{
    if (slot.value >= 0 && !(slot.status >= 0 && body[slot.status] & STATUS_FAILED))
        *cell = (double)(int64_t)body[slot.value];
}

// The columns and `stream_rows` have room for `count` rows, and `start` for one more. `words` has `room` words.
// Gives the number of streams, whose first rows are put in `stream_rows`, or else an `enum failure`.
int32_t unpack_records(const uint8_t *packed, uint32_t size, uint64_t time, const struct body_shape *shapes,
                       uint32_t probe_count, const struct rows *columns, uint32_t *stream_rows, uint32_t room)
{
    const struct rows rows = *columns;
    struct input input = {packed, packed + size, false};
    struct streams streams = {0};
    struct history *stream = NULL;
    uint32_t used = 0;
    uint32_t row = 0;
    enum failure failure = UNSOUND;
    uint64_t recent[RECENT_WORDS] = {0};
    // All ones is a NaN.
    memset(rows.call_frame, -1, rows.count * sizeof(double));
    memset(rows.call_number, -1, rows.count * sizeof(double));
    memset(rows.duration, -1, rows.count * sizeof(double));
    memset(rows.goroutine, -1, rows.count * sizeof(double));
    for (; row < rows.count && !input.is_unsound; row++) {
        uint64_t head = take_number(&input);
        time += head >> 1;
        if (head & 1) {
            // The row stays there only if it opens a stream.
            stream_rows[streams.count] = row;
            stream = take_stream(&input, &streams, shapes, probe_count);
        }
        if (!stream)
            break;
        const struct body_shape *shape = &stream->shape;
        bool varies = shape->most > shape->least;
        uint64_t rows_back = varies && stream->is_masked ? take_number(&input) : 0;
        uint64_t length = varies && rows_back == 0 ? take_number(&input) : shape->least;
        rows.start[row] = used;
        if (rows_back > 0) {
            if (rows_back > row)
                break;
            stream->last_start = rows.start[row - rows_back];
            length = stream->length = rows.start[row - rows_back + 1] - stream->last_start;
        }
        if (length < shape->least || length > shape->most)
            break;
        if (length > room - used) {
            failure = NO_ROOM;
            break;
        }

        uint64_t *body = rows.words + used;
        if (stream->is_masked) {
            uint64_t kept = length < stream->length ? length : stream->length;
            memcpy(body, rows.words + stream->last_start, kept * WORD);
            if (kept < length)
                memset(body + kept, 0, (length - kept) * WORD);
            expect_counters(body, stream);
            take_masked(&input, body, length, recent);
            stream->last_start = used;
            stream->length = length;
        } else {
            if (length > stream->length && !lengthen(stream, length))
                break;
            take_body(&input, body, stream->words, length);
        }
        rows.time[row] = (double)(int64_t)time;
        rows.probe[row] = stream->probe;
        rows.pid[row] = stream->pid;
        rows.tid[row] = stream->tid;
        // A row that has any of these has the frame or the duration.
        if (shape->call_frame.value >= 0 || shape->duration.value >= 0) {
            set_metadata(&rows.call_frame[row], body, shape->call_frame);
            set_metadata(&rows.call_number[row], body, shape->call_number);
            set_metadata(&rows.duration[row], body, shape->duration);
        }
        set_metadata(&rows.goroutine[row], body, shape->goroutine);
        used += length;
    }
    rows.start[row] = used;
    for (size_t index = 0; index < streams.count; index++)
        free(streams.all[index].words);
    free(streams.all);
    return row == rows.count && !input.is_unsound ? (int32_t)streams.count : failure;
}
