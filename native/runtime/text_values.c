// The texts that a probe holds in its thread's memory. No length is trusted past `limit`, since a hit that has lost the
// buffer shares that memory with others.
#include "tables.h"

uint64_t words_of_value(const struct text_value *from, uint64_t limit)
{
    return 1 + (from->length > 0 ? min(from->length, limit) + WORD - 1 : 0) / WORD;
}

// Up to a zero byte, and no more than `limit` bytes. Says whether they were readable.
bool read_text(struct text_value *to, uint64_t from, uint64_t limit, uint64_t may_fault)
{
    uint8_t *bytes = (uint8_t *)to->words;
    uint64_t status = capture_text_directly(bytes, from, limit, may_fault);
    // Only a text that fills its room need be looked at, and that load would wait for the copy.
    if (__builtin_expect(status < limit, true))
        to->length = (int64_t)status - 1;
    else
        to->length = status & STATUS_SHORT ? -1 : (int64_t)(status - (status > 0 && bytes[status - 1] == 0));
    return to->length >= 0;
}

// Gives the end of the copy.
uint64_t *copy_text(uint64_t *to, const struct text_value *from, uint64_t limit)
{
    const uint64_t *word = (const uint64_t *)from;
    const uint64_t *end = word + words_of_value(from, limit);
    // The end is counted out, since one that was worked out from the length would make the next store wait for that.
    do {
        *to++ = *word++;
        __asm__("" : "+r"(to));
    } while (word < end);
    return to;
}

// As strcmp, giving -1, 0 or 1.
int64_t compare_text_values(const struct text_value *left, const struct text_value *right, uint64_t limit)
{
    uint64_t words = min(words_of_value(left, limit), words_of_value(right, limit)) - 1;
    for (uint64_t index = 0; index < words; index++)
        if (left->words[index] != right->words[index])
            return __builtin_bswap64(left->words[index]) < __builtin_bswap64(right->words[index]) ? -1 : 1;
    return (left->length > right->length) - (left->length < right->length);
}
