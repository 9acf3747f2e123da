// Finds, without decoding a whole module, every place where control may arrive from afar. It reads each byte as if an
// instruction or a table began there, so it finds too many and never too few; one too many only costs a slower patch.
#include <emmintrin.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    CALL_REL32 = 0xe8,
    JMP_REL32 = 0xe9,
    TWO_BYTE_OPCODE = 0x0f,
    JCC_REL32 = 0x80,
    CONDITION_MASK = 0x0f,
    LEA = 0x8d,
    MODRM_RIP_RELATIVE = 0x05,
    MODRM_REGISTER_MASK = 0x38,
    DISPLACEMENT = sizeof(int32_t),
    POINTER = sizeof(uint64_t),
    VECTOR = sizeof(__m128i),
};

// host/x86/branch-targets.ts declares this too.
struct segment {
    const uint8_t *bytes;
    uint64_t start;
    uint64_t size;
    bool executable;
};

struct search {
    const struct segment *segments;
    const struct segment *segments_end;
    // A bit for each address from `code_start` on.
    uint8_t *marks;
    uint64_t code_start;
    uint64_t code_size;
    // The addresses that the code takes, and at which a jump table may begin.
    uint64_t *tables;
    size_t table_count;
    size_t table_capacity;
};

static bool is_code(const struct search *search, uint64_t address)
{
    return address - search->code_start < search->code_size;
}

static void mark(const struct search *search, uint64_t address)
{
    uint64_t offset = address - search->code_start;
    if (is_code(search, address))
        search->marks[offset / CHAR_BIT] |= 1 << (offset % CHAR_BIT);
}

static int32_t displacement_at(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

// Position-independent code takes a table's address, and adds an entry to it. False where that leads to no code.
static bool read_entry(const struct search *search, uint64_t table, uint64_t entry, uint64_t *target)
{
    for (const struct segment *segment = search->segments; segment < search->segments_end; segment++) {
        uint64_t offset = entry - segment->start;
        if (offset < segment->size && segment->size - offset >= DISPLACEMENT) {
            *target = table + displacement_at(segment->bytes + offset);
            return is_code(search, *target);
        }
    }
    return false;
}

static bool keep_if_table(struct search *search, uint64_t address)
{
    uint64_t target;
    if (!read_entry(search, address, address, &target))
        return true;
    if (search->table_count == search->table_capacity) {
        search->table_capacity = 2 * search->table_capacity + 1;
        uint64_t *grown = reallocarray(search->tables, search->table_capacity, sizeof *grown);
        if (!grown)
            return false;
        search->tables = grown;
    }
    search->tables[search->table_count++] = address;
    return true;
}

// `field` is where a displacement may begin.
static bool scan_field(struct search *search, const struct segment *segment, uint64_t field)
{
    uint8_t last = segment->bytes[field - 1];
    uint8_t before_last = segment->bytes[field - 2];
    bool branches = last == CALL_REL32 || last == JMP_REL32 ||
                    (before_last == TWO_BYTE_OPCODE && (last & ~CONDITION_MASK) == JCC_REL32);
    bool takes_address = before_last == LEA && (last & ~MODRM_REGISTER_MASK) == MODRM_RIP_RELATIVE;
    if (!branches && !takes_address)
        return true;
    int32_t displacement = displacement_at(segment->bytes + field);
    uint64_t target = segment->start + field + DISPLACEMENT + displacement;
    // Zero is common in other instructions' operands. A true branch to the next one is seen when it is decoded.
    if (displacement != 0)
        mark(search, target);
    return !takes_address || keep_if_table(search, target);
}

// A bit for each of a vector's worth of bytes that has this value.
static unsigned matches(const uint8_t *bytes, uint8_t value)
{
    return _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)bytes), _mm_set1_epi8((char)value)));
}

static bool scan_code(struct search *search, const struct segment *segment)
{
    uint64_t field = 2;
    for (; field + VECTOR + DISPLACEMENT <= segment->size; field += VECTOR) {
        const uint8_t *last = segment->bytes + field - 1;
        unsigned likely = matches(last, CALL_REL32) | matches(last, JMP_REL32) | matches(last - 1, TWO_BYTE_OPCODE) |
                          matches(last - 1, LEA);
        for (; likely; likely &= likely - 1) {
            if (!scan_field(search, segment, field + __builtin_ctz(likely)))
                return false;
        }
    }
    for (; field + DISPLACEMENT <= segment->size; field++) {
        if (!scan_field(search, segment, field))
            return false;
    }
    return true;
}

// Absolute jump tables and tables of labels. In a file that is relocated, the addends of its relocations count.
static void scan_pointers(const struct search *search, const struct segment *segment)
{
    for (uint64_t offset = -segment->start % POINTER; offset + POINTER <= segment->size; offset += POINTER) {
        uint64_t pointer;
        memcpy(&pointer, segment->bytes + offset, sizeof pointer);
        mark(search, pointer);
    }
}

static int by_address(const void *first, const void *second)
{
    uint64_t left = *(const uint64_t *)first;
    uint64_t right = *(const uint64_t *)second;
    return (left > right) - (left < right);
}

// A table ends where another begins, or at an entry that leads to no code.
static void scan_jump_tables(const struct search *search)
{
    if (!search->tables)
        return;
    qsort(search->tables, search->table_count, sizeof *search->tables, by_address);
    for (size_t index = 0; index < search->table_count; index++) {
        uint64_t table = search->tables[index];
        if (index > 0 && table == search->tables[index - 1])
            continue;
        for (uint64_t entry = table, target; read_entry(search, table, entry, &target);) {
            mark(search, target);
            entry += DISPLACEMENT;
            if (bsearch(&entry, search->tables, search->table_count, sizeof entry, by_address))
                break;
        }
    }
}

// False where memory ran out.
bool mark_branch_targets(const struct segment *segments, size_t count, uint8_t *marks, uint64_t code_start,
                         uint64_t code_size)
{
    struct search search = {segments, segments + count, marks, code_start, code_size, NULL, 0, 0};
    bool is_whole = true;
    for (const struct segment *segment = segments; is_whole && segment < search.segments_end; segment++) {
        is_whole = !segment->executable || scan_code(&search, segment);
        scan_pointers(&search, segment);
    }
    scan_jump_tables(&search);
    free(search.tables);
    return is_whole;
}
