// Lays out one column of a batch as DuckDB keeps it. `picks` are the `count` rows of a source that make up the batch.
#include "growing.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    STRING_PREFIX = 4,
    STRING_INLINE = 12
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

// `FixedPlace` of host/trace/values/term-compiler.ts. `at` is negative where the probe has none.
struct fixed_place {
    int32_t at;
    int32_t status;
    uint32_t whole_status;
};

// Copies `size` bytes from each row to `out + offset`, which has a word to spare, as `words` does. It stops at a row
// that does not hold them, and gives that pick's index. The same loop in TypeScript takes three times as long.
uint32_t gather_words(const uint32_t *probes, const uint32_t *starts, const uint64_t *words,
                      const struct fixed_place *places, const uint32_t *picks, uint32_t from, uint32_t count,
                      uint32_t size, char *out, uint32_t offset)
{
    for (out += offset; from < count; from++, out += size) {
        const struct fixed_place *place = &places[probes[picks[from]]];
        const char *body = (const char *)(words + starts[picks[from]]);
        uint32_t status = place->whole_status;
        if (place->status >= 0)
            memcpy(&status, body + place->status, sizeof status);
        if (place->at < 0 || status != place->whole_status)
            break;
        // What is too much is written over by the next.
        memcpy(out, body + place->at, sizeof *words);
    }
    return from;
}

// `out` has the length of each text, and gets the rest. `owner` is a string of the vector's own, which holds the texts,
// each with a zero byte after it.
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

// Numbers the distinct keys, and gives how many there are. `firsts` gets the place in the batch where each first comes.
uint32_t number_distinct(const uint32_t *keys, const uint32_t *picks, uint32_t count, uint32_t *numbers,
                         uint32_t *firsts)
{
    struct numbering numbering = {0};
    for (uint32_t at = 0; at < count; at++) {
        if (at > 0 && keys[picks[at]] == keys[picks[at - 1]]) {
            numbers[at] = numbers[at - 1];
            continue;
        }
        uint32_t known = numbering.count;
        numbers[at] = number_of(&numbering, 0, keys[picks[at]]);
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
