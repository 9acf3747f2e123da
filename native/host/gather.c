// Lays out one column of a batch as DuckDB keeps it. `picks` are the `count` rows of a source that make up the batch.
#include "../common/layout.h"
#include "growing.h"
#include "rows.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>

enum {
    WORD = 8,
    MOST_EARLIER_TAILS = 8,
    STRING_PREFIX = 4,
    STRING_INLINE = 12,
    HEX_DIGIT_BITS = 4,
    LONGEST_ADDRESS = sizeof "0x0123456789abcdef",
};

// Where a collected value is in the bodies of one probe; see host/analysis/plain-values.ts.
struct place {
    // The probe has no such value.
    bool is_absent;
    // The value lies in the body just as the program held it.
    bool is_plain;
    bool is_signed;
    bool is_address;
    bool is_boolean;
    bool is_terminated;
    bool is_in_tail;
    bool may_be_null;
    uint32_t offset;
    uint32_t size;
    int32_t status;
    uint32_t whole_status;
    uint32_t earlier_count;
    uint32_t earlier_statuses[MOST_EARLIER_TAILS];
};

// `duckdb_string_t`.
union string {
    struct {
        uint32_t length;
        char text[STRING_INLINE];
    } inlined;
    struct {
        uint32_t length;
        char prefix[STRING_PREFIX];
        const char *text;
    } outside;
};

static inline void set_null(uint8_t *validity, uint32_t at)
{
    validity[at / CHAR_BIT] &= ~(1U << at % CHAR_BIT);
}

// Gives their number.
uint32_t pick_rows(const uint32_t *probes, uint32_t count, const bool *is_wanted, uint32_t *picks)
{
    uint32_t picked = 0;
    for (uint32_t row = 0; row < count; row++) {
        picks[picked] = row;
        picked += is_wanted[probes[row]];
    }
    return picked;
}

// With a `table`, the source's items are indexes in it, and NAN there is null.
void gather_integers(const uint32_t *source, const double *table, const uint32_t *picks, uint32_t count, uint32_t *out,
                     uint8_t *validity)
{
    for (uint32_t at = 0; at < count; at++) {
        uint32_t item = source[picks[at]];
        if (table && isnan(table[item]))
            set_null(validity, at);
        else
            out[at] = table ? (uint32_t)(int64_t)table[item] : item;
    }
}

// Without a source, the items are the picks themselves. NAN is null.
void gather_big_integers(const double *source, int64_t base, const uint32_t *picks, uint32_t count, uint64_t *out,
                         uint8_t *validity)
{
    for (uint32_t at = 0; at < count; at++) {
        double value = source ? source[picks[at]] : picks[at];
        bool fits = fabs(value) < (double)INT64_MAX;
        out[at] = fits ? (uint64_t)(int64_t)value + base : 0;
        if (!fits)
            set_null(validity, at);
    }
}

static inline bool is_whole(const struct place *place, const uint64_t *body)
{
    return place->is_plain && (place->status < 0 || (uint32_t)body[place->status] == place->whole_status);
}

// `words` has a word to spare after the last body.
static inline uint64_t number_at(const struct place *place, const uint64_t *body)
{
    uint64_t bits;
    memcpy(&bits, (const char *)body + place->offset, WORD);
    unsigned unused = (WORD - place->size) * CHAR_BIT;
    return place->is_signed ? (uint64_t)((int64_t)(bits << unused) >> unused) : bits << unused >> unused;
}

// `out` has room for `count` numbers of 16 bytes. False where a row needs the evaluator.
bool gather_numbers(const struct rows *rows, const struct place *places, uint32_t width, const uint32_t *picks,
                    uint32_t count, uint8_t *out, uint8_t *validity)
{
    const struct rows own = *rows;
    for (uint32_t at = 0; at < count; at++, out += width) {
        const struct place *place = &places[own.probe[picks[at]]];
        const uint64_t *body = own.words + own.start[picks[at]];
        uint64_t number = 0;
        if (is_whole(place, body))
            number = place->is_boolean ? number_at(place, body) != 0 : number_at(place, body);
        else if (place->is_absent)
            set_null(validity, at);
        else
            return false;
        // What is too much is written over by the next.
        memcpy(out, &number, WORD);
        if (width > WORD)
            memset(out + WORD, place->is_signed && (int64_t)number < 0 ? UINT8_MAX : 0, WORD);
    }
    return true;
}

static char *put_address(char *out, uint64_t address)
{
    *out++ = '0';
    *out++ = 'x';
    int top = (WORD * CHAR_BIT - 1 - __builtin_clzll(address | 1)) / HEX_DIGIT_BITS * HEX_DIGIT_BITS;
    for (int shift = top; shift >= 0; shift -= HEX_DIGIT_BITS)
        *out++ = "0123456789abcdef"[address >> shift & ((1 << HEX_DIGIT_BITS) - 1)];
    return out;
}

// The program could have overwritten the body, so no length in it is trusted. Null where the evaluator is needed.
static const char *find_text(const struct place *place, const uint64_t *body, const uint64_t *end, size_t *length)
{
    size_t offset = place->offset;
    *length = place->size;
    if (!place->is_in_tail)
        return is_whole(place, body) ? (const char *)body + offset : NULL;
    for (uint32_t index = 0; index < place->earlier_count; index++) {
        uint32_t status = body[place->earlier_statuses[index]];
        offset += status & STATUS_FAILED ? 0 : ((status & (STATUS_SHORT - 1)) + WORD - 1) / WORD * WORD;
    }
    uint32_t status = body[place->status];
    if (status >= STATUS_SHORT || offset + status > (size_t)(end - body) * WORD)
        return NULL;
    if (status < *length)
        *length = status;
    return (const char *)body + offset;
}

static bool is_null_text(const struct place *place, const uint64_t *body)
{
    return place->is_absent ||
           (place->may_be_null && body[place->status - 1] == 0 && !(body[place->status] & STATUS_FAILED));
}

// Puts the texts in `joined`, each with a zero byte after it, and their lengths in `out`. Gives the bytes that they
// take, or -1 where a row needs the evaluator or they need more than `room`.
int64_t gather_texts(const struct rows *rows, const struct place *places, char *joined, uint32_t room,
                     const uint32_t *picks, uint32_t count, union string *out, uint8_t *validity)
{
    char *next = joined;
    for (uint32_t at = 0; at < count; at++) {
        const struct place *place = &places[rows->probe[picks[at]]];
        const uint64_t *body = rows->words + rows->start[picks[at]];
        char address[LONGEST_ADDRESS];
        const char *text = address;
        size_t length = 0;
        if (is_null_text(place, body))
            set_null(validity, at);
        else if (place->is_address && is_whole(place, body))
            length = put_address(address, number_at(place, body)) - address;
        else if (place->is_address ||
                 !(text = find_text(place, body, rows->words + rows->start[picks[at] + 1], &length)))
            return -1;
        if (place->is_terminated)
            length = strnlen(text, length);
        if (length >= (size_t)(joined + room - next))
            return -1;
        out[at].inlined.length = length;
        memcpy(next, text, length);
        next += length;
        *next++ = 0;
    }
    return next - joined;
}

// Completes what `gather_texts` began. `owner` is a string of the vector's own, which holds a copy of `joined`.
void point_into(const union string *owner, uint32_t count, union string *out)
{
    const char *text = owner->inlined.length > STRING_INLINE ? owner->outside.text : owner->inlined.text;
    for (uint32_t at = 0; at < count; at++) {
        uint32_t length = out[at].inlined.length;
        out[at] = (union string){.inlined.length = length};
        if (length > STRING_INLINE) {
            memcpy(out[at].outside.prefix, text, STRING_PREFIX);
            out[at].outside.text = text;
        } else {
            memcpy(out[at].inlined.text, text, length);
        }
        text += length + 1;
    }
}

// Numbers the distinct pairs of a key, which is the source's, and a value, which is the batch's and may be left out.
// Gives how many there are. `firsts` gets the place in the batch where each first comes.
uint32_t number_distinct(const uint32_t *keys, const uint64_t *values, const uint32_t *picks, uint32_t count,
                         uint32_t *numbers, uint32_t *firsts)
{
    struct numbering numbering = {0};
    for (uint32_t at = 0; at < count; at++) {
        if (at > 0 && keys[picks[at]] == keys[picks[at - 1]] && !values) {
            numbers[at] = numbers[at - 1];
            continue;
        }
        uint32_t known = numbering.count;
        numbers[at] = number_of(&numbering, values ? values[at] : 0, keys[picks[at]]);
        if (numbers[at] == known)
            firsts[known] = at;
    }
    free(numbering.slots);
    return numbering.count;
}

void spread_texts(const union string *texts, const bool *is_null, const uint32_t *numbers, uint32_t count,
                  union string *out, uint8_t *validity)
{
    for (uint32_t at = 0; at < count; at++) {
        out[at] = texts[numbers[at]];
        if (is_null[numbers[at]])
            set_null(validity, at);
    }
}
