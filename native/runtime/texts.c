// Compares, measures and searches texts of the program. Each comes as an address, a length and `text_flags`.
#include "runtime.h"

enum {
    COMPARED_AT_ONCE = 32,
    MEASURED_AT_ONCE = 128,
    LONGEST_MATCHED = 512,
    // A measurement or a search fails after so many bytes, which keeps a hit to milliseconds.
    MOST_EXAMINED = 1 << 20,
    TEXT_ENDED = -1,
    TEXT_UNREADABLE = -2,
};

static const struct outcome FAILED = {0, false};

struct text {
    uint64_t address;
    uint64_t length;
    uint64_t flags;
};

struct cursor {
    struct text text;
    uint64_t position;
    uint64_t buffered;
    uint8_t buffer[COMPARED_AT_ONCE];
};

static inline int next_byte(struct cursor *cursor)
{
    const struct text *text = &cursor->text;
    uint64_t position = cursor->position++;
    if (position >= text->length)
        return TEXT_ENDED;
    if (text->flags & TEXT_LITERAL)
        return ((const uint8_t *)text->address)[position];
    if (position % COMPARED_AT_ONCE == 0) {
        uint64_t wanted = min(COMPARED_AT_ONCE, text->length - position);
        cursor->buffered = read_bytes(cursor->buffer, text->address + position, wanted) & ~STATUS_SHORT;
    }
    if (position % COMPARED_AT_ONCE >= cursor->buffered)
        return TEXT_UNREADABLE;
    uint8_t byte = cursor->buffer[position % COMPARED_AT_ONCE];
    return byte == 0 && (text->flags & TEXT_TERMINATED) ? TEXT_ENDED : byte;
}

static int lower_case(int byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

static inline struct outcome order(struct text left_text, struct text right_text, bool ignores_case)
{
    struct cursor left = {.text = left_text};
    struct cursor right = {.text = right_text};
    for (;;) {
        int a = next_byte(&left);
        int b = next_byte(&right);
        if (a == TEXT_UNREADABLE || b == TEXT_UNREADABLE)
            return FAILED;
        if (ignores_case) {
            a = lower_case(a);
            b = lower_case(b);
        }
        if (a != b || a == TEXT_ENDED)
            return (struct outcome){(uint64_t)((a > b) - (a < b)), true};
    }
}

struct outcome compare_text(uint64_t address, uint64_t length, uint64_t flags, uint64_t other_address,
                            uint64_t other_length, uint64_t other_flags)
{
    return order((struct text){address, length, flags}, (struct text){other_address, other_length, other_flags}, false);
}

struct outcome compare_caseless(uint64_t address, uint64_t length, uint64_t flags, uint64_t other_address,
                                uint64_t other_length, uint64_t other_flags)
{
    return order((struct text){address, length, flags}, (struct text){other_address, other_length, other_flags}, true);
}

struct outcome measure_text(uint64_t address, uint64_t length, uint64_t flags)
{
    if (!(flags & TEXT_TERMINATED))
        return (struct outcome){length, true};
    uint8_t bytes[MEASURED_AT_ONCE];
    for (uint64_t done = 0; done < length; done += MEASURED_AT_ONCE) {
        uint64_t status = capture_text(bytes, address + done, min(length - done, MEASURED_AT_ONCE));
        if (status & STATUS_SHORT || done >= MOST_EXAMINED)
            return FAILED;
        if (bytes[status - 1] == 0)
            return (struct outcome){done + status - 1, true};
    }
    return (struct outcome){length, true};
}

// Makes its length exact, so that its end need not be looked for again.
static bool settle_length(struct text *text)
{
    struct outcome length = measure_text(text->address, text->length, text->flags);
    text->length = length.value;
    text->flags &= ~(uint64_t)TEXT_TERMINATED;
    return length.ok;
}

// The part's length is exact, and the text does not end before `start`.
static struct outcome has_at(struct text text, uint64_t start, struct text part)
{
    uint64_t length = min(text.length - start, part.length);
    struct outcome found =
        compare_text(text.address + start, length, text.flags, part.address, part.length, part.flags);
    return (struct outcome){found.value == 0, found.ok};
}

struct outcome text_starts_with(uint64_t address, uint64_t length, uint64_t flags, uint64_t part_address,
                                uint64_t part_length, uint64_t part_flags)
{
    struct text part = {part_address, part_length, part_flags};
    return settle_length(&part) ? has_at((struct text){address, length, flags}, 0, part) : FAILED;
}

struct outcome text_ends_with(uint64_t address, uint64_t length, uint64_t flags, uint64_t part_address,
                              uint64_t part_length, uint64_t part_flags)
{
    struct text text = {address, length, flags};
    struct text part = {part_address, part_length, part_flags};
    if (!settle_length(&text) || !settle_length(&part))
        return FAILED;
    return text.length < part.length ? (struct outcome){false, true} : has_at(text, text.length - part.length, part);
}

// Gives one more than the first position of the part, or zero. The text's last few bytes are kept in a word, and the
// whole part is compared only where they are its first few.
static struct outcome search(struct text text, struct text part)
{
    if (!settle_length(&part))
        return FAILED;
    if (part.length == 0)
        return (struct outcome){1, true};
    uint64_t head_size = min(part.length, WORD);
    uint64_t mask = UINT64_MAX >> (WORD - head_size) * __CHAR_BIT__;
    uint64_t head = 0;
    struct cursor cursor = {.text = part};
    while (cursor.position < head_size) {
        int byte = next_byte(&cursor);
        if (byte < 0)
            return FAILED;
        head = head << __CHAR_BIT__ | (uint64_t)byte;
    }

    cursor = (struct cursor){.text = text};
    for (uint64_t window = 0, examined = 0; examined <= MOST_EXAMINED; examined++) {
        int byte = next_byte(&cursor);
        if (byte < 0)
            return (struct outcome){0, byte == TEXT_ENDED};
        window = (window << __CHAR_BIT__ | (uint64_t)byte) & mask;
        if (window != head || cursor.position < head_size)
            continue;
        uint64_t start = cursor.position - head_size;
        struct outcome found = part.length == head_size ? (struct outcome){true, true} : has_at(text, start, part);
        if (found.value || !found.ok)
            return (struct outcome){start + 1, found.ok};
        examined += min(part.length, MOST_EXAMINED) + COMPARED_AT_ONCE;
    }
    return FAILED;
}

struct outcome text_contains(uint64_t address, uint64_t length, uint64_t flags, uint64_t part_address,
                             uint64_t part_length, uint64_t part_flags)
{
    struct outcome found =
        search((struct text){address, length, flags}, (struct text){part_address, part_length, part_flags});
    return (struct outcome){found.value != 0, found.ok};
}

// As strstr.
struct outcome find_text(uint64_t address, uint64_t length, uint64_t flags, uint64_t part_address, uint64_t part_length,
                         uint64_t part_flags)
{
    struct outcome found =
        search((struct text){address, length, flags}, (struct text){part_address, part_length, part_flags});
    return (struct outcome){found.value ? address + found.value - 1 : 0, found.ok};
}

// The glob is a literal, in which `*` stands for any bytes and `?` for one.
struct outcome text_matches(uint64_t address, uint64_t length, uint64_t flags, const uint8_t *glob,
                            uint64_t glob_length)
{
    uint8_t bytes[LONGEST_MATCHED];
    struct text text = {address, length, flags};
    if (!settle_length(&text) || text.length > sizeof bytes || read_bytes(bytes, address, text.length) != text.length)
        return FAILED;
    // After a mismatch, the last star takes one more byte.
    uint64_t in_glob = 0, after_star = 0, star_end = 0;
    for (uint64_t at = 0; at < text.length;) {
        int wanted = in_glob < glob_length ? glob[in_glob] : TEXT_ENDED;
        if (wanted == '*') {
            after_star = ++in_glob;
            star_end = at;
        } else if (wanted == '?' || wanted == bytes[at]) {
            in_glob++;
            at++;
        } else if (after_star > 0) {
            in_glob = after_star;
            at = ++star_end;
        } else {
            return (struct outcome){false, true};
        }
    }
    while (in_glob < glob_length && glob[in_glob] == '*')
        in_glob++;
    return (struct outcome){in_glob == glob_length, true};
}
