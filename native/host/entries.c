// Walks every DWARF entry of a unit straight from its bytes. A large program has millions, and asking libdw for each
// would take seconds. Only the shape of the tree is read here. The bytes come from a file, and may be anything.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// DWARF's numbers, under the names that dwarf.h gives them after its DW_ prefix.
// clang-format off
enum {
    AT_name = 0x03, AT_low_pc = 0x11, AT_abstract_origin = 0x31, AT_declaration = 0x3c, AT_entry_pc = 0x52,
    AT_ranges = 0x55,
};
enum {
    FORM_addr = 0x01, FORM_block2 = 0x03, FORM_block4, FORM_data2, FORM_data4, FORM_data8, FORM_string, FORM_block,
    FORM_block1, FORM_data1, FORM_flag, FORM_sdata, FORM_strp, FORM_udata, FORM_ref_addr, FORM_ref1, FORM_ref2,
    FORM_ref4, FORM_ref8, FORM_ref_udata, FORM_indirect, FORM_sec_offset, FORM_exprloc, FORM_flag_present, FORM_strx,
    FORM_addrx, FORM_ref_sup4, FORM_strp_sup, FORM_data16, FORM_line_strp, FORM_ref_sig8, FORM_implicit_const,
    FORM_loclistx, FORM_rnglistx, FORM_ref_sup8, FORM_strx1, FORM_strx2, FORM_strx3, FORM_strx4, FORM_addrx1,
    FORM_addrx2, FORM_addrx3, FORM_addrx4,
    FORM_GNU_addr_index = 0x1f01, FORM_GNU_str_index, FORM_GNU_ref_alt = 0x1f20, FORM_GNU_strp_alt,
};
// clang-format on

enum {
    LEB_MORE = 0x80,
    LEB_BITS = 7,
    WORD_BITS = 64,
    ADDRESS_SIZE = 8,
    LONGEST_FIXED_FORM = 16,
    NO_ROW = -1,
    RECENT_ORIGINS = 251,
    // Compilers number abbreviations from 1, and need a few thousand at most.
    HIGHEST_CODE = 1 << 20,
};

// host/symbols/dwarf/scan.ts has the words for these, and reads `struct row`.
enum damage {
    SOUND,
    CUT_SHORT,
    UNKNOWN_FORM,
    UNKNOWN_ABBREVIATION,
};

// Which entries with a tag get rows. scan.ts has the same numbers.
enum wanted {
    NONE,
    ALL,
    THOSE_WITH_CODE,
};

// Doubles, which JavaScript reads without conversion.
struct row {
    double offset;
    // The same for all references to one entry from one file. Those to a supplement are negative.
    double origin;
    // The number of the nearest row that encloses it, or NO_ROW.
    double parent;
    double depth;
    double tag;
    double has_code;
    double is_declaration;
    double has_own_name;
};

// Once `damage` is set, it is at its end and gives zeros.
struct reader {
    const uint8_t *next;
    const uint8_t *end;
    enum damage damage;
};

struct encoding {
    int version;
    int offset_size;
};

struct abbreviation {
    uint64_t tag;
    bool has_children;
    bool has_code;
    // NULL where the code has not been seen.
    const uint8_t *attributes;
    // An entry is skipped by stepping over this many bytes, and then the values of the attributes from `rest` on.
    uint64_t fixed_size;
    const uint8_t *rest;
};

// Read only as far as the unit needs, since dwz gives thousands of units one table.
struct abbreviations {
    struct reader unread;
    struct encoding encoding;
    struct abbreviation *by_code;
    size_t capacity;
};

static uint64_t fail(struct reader *reader, enum damage damage)
{
    reader->next = reader->end;
    reader->damage = reader->damage ?: damage;
    return 0;
}

static uint64_t skip(struct reader *reader, uint64_t size)
{
    if (size > (uint64_t)(reader->end - reader->next))
        return fail(reader, CUT_SHORT);
    reader->next += size;
    return 0;
}

static inline uint64_t read_fixed(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    if (size > (size_t)(reader->end - reader->next))
        return fail(reader, CUT_SHORT);
    memcpy(&value, reader->next, size);
    reader->next += size;
    return value;
}

static inline uint64_t read_leb(struct reader *reader)
{
    if (reader->next < reader->end && !(*reader->next & LEB_MORE))
        return *reader->next++;
    uint64_t value = 0;
    for (uint64_t shift = 0; reader->next < reader->end; shift += LEB_BITS) {
        uint8_t byte = *reader->next++;
        if (shift < WORD_BITS)
            value |= (uint64_t)(byte & ~LEB_MORE) << shift;
        if (!(byte & LEB_MORE))
            return value;
    }
    return fail(reader, CUT_SHORT);
}

static inline uint64_t read_offset(struct reader *reader, int size)
{
    return size == sizeof(uint32_t) ? read_fixed(reader, sizeof(uint32_t)) : read_fixed(reader, sizeof(uint64_t));
}

// Gives the value where it is a number of up to 8 bytes.
static inline uint64_t read_value(struct reader *reader, uint64_t form, struct encoding encoding)
{
    while (form == FORM_indirect)
        form = read_leb(reader);
    // clang-format off
    switch (form) {
    case FORM_flag_present: case FORM_implicit_const:
        return 0;
    case FORM_data1: case FORM_ref1: case FORM_flag: case FORM_strx1: case FORM_addrx1:
        return read_fixed(reader, 1);
    case FORM_data2: case FORM_ref2: case FORM_strx2: case FORM_addrx2:
        return read_fixed(reader, 2);
    case FORM_strx3: case FORM_addrx3:
        return read_fixed(reader, 3);
    case FORM_data4: case FORM_ref4: case FORM_strx4: case FORM_addrx4: case FORM_ref_sup4:
        return read_fixed(reader, 4);
    case FORM_data8: case FORM_ref8: case FORM_ref_sig8: case FORM_ref_sup8: case FORM_addr:
        return read_fixed(reader, 8);
    case FORM_data16:
        return skip(reader, 16);
    case FORM_ref_addr:
        return read_offset(reader, encoding.version == 2 ? ADDRESS_SIZE : encoding.offset_size);
    case FORM_strp: case FORM_line_strp: case FORM_sec_offset: case FORM_strp_sup: case FORM_GNU_ref_alt:
    case FORM_GNU_strp_alt:
        return read_offset(reader, encoding.offset_size);
    case FORM_udata: case FORM_sdata: case FORM_ref_udata: case FORM_strx: case FORM_addrx: case FORM_loclistx:
    case FORM_rnglistx: case FORM_GNU_addr_index: case FORM_GNU_str_index:
        return read_leb(reader);
    case FORM_string:
        return skip(reader, strnlen((const char *)reader->next, reader->end - reader->next) + 1);
    case FORM_exprloc: case FORM_block:
        return skip(reader, read_leb(reader));
    case FORM_block1:
        return skip(reader, read_fixed(reader, 1));
    case FORM_block2:
        return skip(reader, read_fixed(reader, 2));
    case FORM_block4:
        return skip(reader, read_fixed(reader, 4));
    default:
        return fail(reader, UNKNOWN_FORM);
    }
    // clang-format on
}

// Gives the next attribute of an abbreviation, or zero after the last.
static inline uint64_t read_attribute(struct reader *table, uint64_t *form)
{
    uint64_t attribute = read_leb(table);
    *form = read_leb(table);
    if (*form == FORM_implicit_const)
        read_leb(table);
    return attribute;
}

static bool make_room(struct abbreviations *table, uint64_t code)
{
    if (code < table->capacity)
        return true;
    struct abbreviation *grown = code <= HIGHEST_CODE ? reallocarray(table->by_code, 2 * code, sizeof *grown) : NULL;
    if (!grown)
        return false;
    while (table->capacity < 2 * code)
        grown[table->capacity++].attributes = NULL;
    table->by_code = grown;
    return true;
}

// Negative where it depends on the value: all ones make a number or a string endless, and a block too long.
static long size_of_form(uint64_t form, struct encoding encoding)
{
    static const uint8_t ones[LONGEST_FIXED_FORM] = {[0 ... LONGEST_FIXED_FORM - 1] = UINT8_MAX};
    struct reader reader = {ones, ones + sizeof ones, SOUND};
    read_value(&reader, form, encoding);
    return reader.damage ? -1 : reader.next - ones;
}

static struct abbreviation read_abbreviation(struct reader *table, struct encoding encoding)
{
    struct abbreviation found = {.tag = read_leb(table)};
    found.has_children = read_fixed(table, 1);
    found.attributes = table->next;
    const uint8_t *attribute = table->next;
    for (uint64_t name, form; (name = read_attribute(table, &form)) != 0; attribute = table->next) {
        found.has_code |= name == AT_low_pc || name == AT_ranges || name == AT_entry_pc;
        long size = found.rest ? 0 : size_of_form(form, encoding);
        if (size < 0)
            found.rest = attribute;
        else
            found.fixed_size += size;
    }
    return found;
}

static const struct abbreviation *find_abbreviation(struct abbreviations *table, uint64_t wanted)
{
    while (wanted >= table->capacity || !table->by_code[wanted].attributes) {
        uint64_t code = read_leb(&table->unread);
        if (code == 0 || !make_room(table, code))
            return NULL;
        table->by_code[code] = read_abbreviation(&table->unread, table->encoding);
        if (table->unread.damage)
            return NULL;
    }
    return &table->by_code[wanted];
}

static double origin_of(uint64_t form, uint64_t value, size_t unit_offset)
{
    if (form == FORM_GNU_ref_alt || form == FORM_ref_sup4 || form == FORM_ref_sup8)
        return -(double)value;
    return (double)(form == FORM_ref_addr ? value : unit_offset + value);
}

static inline void read_attributes(struct reader *entries, const struct abbreviations *table, const uint8_t *first,
                                   size_t unit_offset, struct row *row)
{
    struct reader shape = {first, table->unread.end, SOUND};
    for (uint64_t attribute, form; (attribute = read_attribute(&shape, &form)) != 0;) {
        uint64_t value = read_value(entries, form, table->encoding);
        if (!row)
            continue;
        if (attribute == AT_name)
            row->has_own_name = true;
        else if (attribute == AT_declaration)
            row->is_declaration = true;
        else if (attribute == AT_abstract_origin && form != FORM_indirect)
            row->origin = origin_of(form, value, unit_offset);
    }
}

// Describes the entries from `start` to `end` that `wanted_by_tag` asks for. Gives their number, which may be
// more than there was room for, or the damage negated.
long scan_unit(const uint8_t *section, size_t unit_offset, size_t start, size_t end, int version, int offset_size,
               const uint8_t *abbreviations, size_t abbreviations_start, size_t abbreviations_end,
               const uint8_t *wanted_by_tag, size_t tag_count, struct row *rows, long capacity)
{
    if (start > end || abbreviations_start > abbreviations_end)
        return -CUT_SHORT;
    struct reader entries = {section + start, section + end, SOUND};
    struct abbreviations table = {.unread = {abbreviations + abbreviations_start, abbreviations + abbreviations_end},
                                  .encoding = {version, offset_size}};
    long count = 0;
    long parent = NO_ROW;
    for (long depth = 0; entries.next < entries.end;) {
        double offset = (double)(entries.next - section);
        uint64_t code = read_leb(&entries);
        if (code == 0) {
            depth--;
            if (parent != NO_ROW && (long)rows[parent].depth == depth)
                parent = (long)rows[parent].parent;
            continue;
        }
        const struct abbreviation *shape = find_abbreviation(&table, code);
        if (!shape) {
            fail(&entries, UNKNOWN_ABBREVIATION);
            break;
        }
        enum wanted wanted = shape->tag < tag_count ? wanted_by_tag[shape->tag] : NONE;
        if ((wanted == ALL || (wanted == THOSE_WITH_CODE && shape->has_code)) && count++ < capacity) {
            struct row *row = &rows[count - 1];
            *row =
                (struct row){offset, offset, (double)parent, (double)depth, (double)shape->tag, shape->has_code, 0, 0};
            if (shape->has_children)
                parent = count - 1;
            read_attributes(&entries, &table, shape->attributes, unit_offset, row);
        } else {
            skip(&entries, shape->fixed_size);
            if (shape->rest)
                read_attributes(&entries, &table, shape->rest, unit_offset, NULL);
        }
        depth += shape->has_children;
    }
    free(table.by_code);
    return entries.damage ? -(long)entries.damage : count;
}

// Gives the position after the value at `start`, or the damage negated.
long skip_value(const uint8_t *section, size_t start, size_t end, uint64_t form, int version, int offset_size)
{
    if (start > end)
        return -CUT_SHORT;
    struct reader reader = {section + start, section + end, SOUND};
    read_value(&reader, form, (struct encoding){version, offset_size});
    return reader.damage ? -(long)reader.damage : reader.next - section;
}

// FNV-1a. It stops before any template arguments, so a name has the same hash without them.
uint32_t hash_name(const char *name)
{
    const uint32_t offset_basis = 0x811c9dc5;
    const uint32_t prime = 0x01000193;
    uint32_t hash = offset_basis;
    for (; *name && *name != '<' && *name != ' '; name++)
        hash = (hash ^ (uint8_t)*name) * prime;
    return hash;
}

// libdw's Dwarf_Die.
struct die {
    const uint8_t *address;
    void *unit;
    void *abbreviation;
    long padding;
};

// Hashes the names of the rows that have code, and gives the number of hashes. Most repeats are left out.
// The rows that were hashed move to the front, in step with their hashes.
long hash_names(const char *(*dwarf_diename)(struct die *), void *unit, const uint8_t *section, struct row *rows,
                long count, uint32_t *hashes)
{
    // Most rows are inlined copies of a few functions. No origin is zero, where a unit has its header.
    double recent_origins[RECENT_ORIGINS] = {0};
    long hashed = 0;
    for (const struct row *row = rows; row < rows + count; row++) {
        double *recent = &recent_origins[(uint64_t)(int64_t)row->origin % RECENT_ORIGINS];
        if (!row->has_code || (!row->has_own_name && *recent == row->origin))
            continue;
        if (!row->has_own_name)
            *recent = row->origin;
        struct die die = {.address = section + (size_t)row->offset, .unit = unit};
        rows[hashed] = *row;
        hashes[hashed++] = hash_name(dwarf_diename(&die) ?: "");
    }
    return hashed;
}
