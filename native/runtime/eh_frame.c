// Finds and runs the call frame instructions for one address. The format is in the Linux Standard Base, "Exception
// Frames", and in DWARF 5, section 6.4. Every read is checked, since the library may have been unloaded.
#include "unwind_rule.h"

// clang-format off
enum instruction {
    CFA_NOP, CFA_SET_LOC, CFA_ADVANCE_LOC1, CFA_ADVANCE_LOC2, CFA_ADVANCE_LOC4, CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED, CFA_UNDEFINED, CFA_SAME_VALUE, CFA_REGISTER, CFA_REMEMBER_STATE, CFA_RESTORE_STATE,
    CFA_DEF_CFA, CFA_DEF_CFA_REGISTER, CFA_DEF_CFA_OFFSET, CFA_DEF_CFA_EXPRESSION, CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF, CFA_DEF_CFA_SF, CFA_DEF_CFA_OFFSET_SF, CFA_VAL_OFFSET, CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION, CFA_GNU_ARGS_SIZE = 0x2e,
    // These carry an operand in their low bits.
    CFA_ADVANCE_LOC = 0x40, CFA_OFFSET = 0x80, CFA_RESTORE = 0xc0, CFA_OPERAND_MASK = 0x3f,
};
enum operation {
    OP_DEREF = 0x06, OP_AND = 0x1a, OP_PLUS = 0x22, OP_PLUS_UCONST, OP_SHL, OP_GE = 0x2a, OP_LIT0 = 0x30,
    OP_BREG0 = 0x70,
};
enum pointer_encoding {
    PE_ABSPTR, PE_ULEB128, PE_UDATA2, PE_UDATA4, PE_UDATA8, PE_SLEB128 = 9, PE_SDATA2, PE_SDATA4, PE_SDATA8,
    PE_FORMAT_MASK = 0x0f, PE_PCREL = 0x10, PE_DATAREL = 0x30, PE_BASE_MASK = 0x70,
};
// clang-format on

enum {
    LEB_BITS = 7,
    LEB_MORE = 0x80,
    LEB_SIGN = 0x40,
    INDEX_VERSION = 1,
    REMEMBERED_STATES = 4,
    PLT_ENTRY_SIZE = 16,
    WORD_SHIFT = 3
};

struct reader {
    uint64_t at;
    bool failed;
};

static uint64_t fixed(struct reader *reader, uint64_t size)
{
    struct outcome word = read_word(reader->at, size);
    reader->at += size;
    reader->failed |= !word.ok;
    return word.ok ? word.value : 0;
}

static uint64_t leb128(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += LEB_BITS) {
        uint64_t byte = fixed(reader, 1);
        value |= (byte & ~LEB_MORE) << shift;
        if (!(byte & LEB_MORE))
            return is_signed && (byte & LEB_SIGN) ? value | ~0UL << shift << LEB_BITS : value;
    }
    reader->failed = true;
    return 0;
}

static uint64_t unsigned_number(struct reader *reader)
{
    return leb128(reader, false);
}

static int64_t signed_number(struct reader *reader)
{
    return (int64_t)leb128(reader, true);
}

static uint64_t pointer(struct reader *reader, uint8_t encoding)
{
    uint64_t base = (encoding & PE_BASE_MASK) == PE_PCREL ? reader->at : 0;
    switch (encoding & PE_FORMAT_MASK) {
    case PE_ULEB128:
        return base + unsigned_number(reader);
    case PE_SLEB128:
        return base + signed_number(reader);
    case PE_UDATA2:
        return base + fixed(reader, 2);
    case PE_SDATA2:
        return base + (int16_t)fixed(reader, 2);
    case PE_UDATA4:
        return base + fixed(reader, 4);
    case PE_SDATA4:
        return base + (int32_t)fixed(reader, 4);
    default:
        return base + fixed(reader, WORD);
    }
}

// ---- From an address to its frame description entry.

static uint64_t unwind_index_for(uint64_t pc)
{
    for (uint64_t index = 0; index < settings.module_count; index++)
        if (pc >= settings.modules[index].start && pc < settings.modules[index].end)
            return settings.modules[index].unwind_index;
    return 0;
}

// The last entry that starts at or before `pc`, or zero.
static uint64_t find_entry(uint64_t index, uint64_t pc)
{
    struct reader reader = {index, false};
    uint8_t version = fixed(&reader, 1);
    uint8_t section_encoding = fixed(&reader, 1);
    uint8_t count_encoding = fixed(&reader, 1);
    uint8_t row_encoding = fixed(&reader, 1);
    // Linkers write the first kind, and the host writes the second for a module that has no index.
    bool is_relative = row_encoding == (PE_DATAREL | PE_SDATA4);
    if (version != INDEX_VERSION || (!is_relative && row_encoding != PE_UDATA8))
        return 0;
    uint64_t base = is_relative ? index : 0;
    uint64_t row_size = 2 * (is_relative ? sizeof(int32_t) : WORD);
    pointer(&reader, section_encoding);

    uint64_t found = 0;
    for (uint64_t low = 0, high = pointer(&reader, count_encoding); low < high;) {
        uint64_t middle = (low + high) / 2;
        struct reader row = {reader.at + middle * row_size, false};
        uint64_t start = base + pointer(&row, row_encoding);
        if (row.failed)
            return 0;
        if (start <= pc) {
            found = row.at;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    reader.at = found;
    return found ? base + pointer(&reader, row_encoding) : 0;
}

// What a common information entry says.
struct common {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint8_t address_encoding;
    bool augmented;
    bool signal_frame;
    uint64_t instructions;
    uint64_t end;
};

static uint64_t read_end(struct reader *reader)
{
    uint64_t length = fixed(reader, 4);
    return reader->at + length;
}

static bool read_common(uint64_t address, struct common *common)
{
    struct reader reader = {address, false};
    *common = (struct common){.end = read_end(&reader)};
    fixed(&reader, 4); // The id that marks a common entry.
    fixed(&reader, 1); // Its version.
    struct reader letters = reader;
    while (fixed(&reader, 1) != 0)
        continue;
    common->code_alignment = unsigned_number(&reader);
    common->data_alignment = signed_number(&reader);
    if (unsigned_number(&reader) != RETURN_ADDRESS)
        return false;
    common->augmented = fixed(&letters, 1) == 'z';
    uint64_t data_size = common->augmented ? unsigned_number(&reader) : 0;
    common->instructions = reader.at + data_size;
    for (uint64_t letter; common->augmented && (letter = fixed(&letters, 1)) != 0;) {
        if (letter == 'R')
            common->address_encoding = fixed(&reader, 1);
        else if (letter == 'L')
            fixed(&reader, 1);
        else if (letter == 'P')
            pointer(&reader, fixed(&reader, 1));
        else if (letter == 'S')
            common->signal_frame = true;
    }
    return !reader.failed;
}

// ---- Running the instructions.

struct machine {
    struct reader reader;
    struct common common;
    uint64_t pc;
    uint64_t location;
    unsigned depth;
    struct unwind_rule rule;
    struct unwind_rule initial;
    struct unwind_rule remembered[REMEMBERED_STATES];
};

static void keep(struct machine *machine, uint64_t number, enum keeping how, uint8_t base_register, int64_t offset)
{
    if (offset != (int16_t)offset)
        how = NOT_UNDERSTOOD;
    for (int index = 0; index < FOLLOWED_COUNT; index++)
        if (FOLLOWED[index] == number)
            machine->rule.saved[index] = (struct saved_register){how, base_register, (int16_t)offset};
}

static void keep_in_frame(struct machine *machine, uint64_t number, bool is_signed)
{
    int64_t factor = (int64_t)leb128(&machine->reader, is_signed);
    keep(machine, number, AT_FRAME_OFFSET, 0, factor * machine->common.data_alignment);
}

static void restore(struct machine *machine, uint64_t number)
{
    for (int index = 0; index < FOLLOWED_COUNT; index++)
        if (FOLLOWED[index] == number)
            machine->rule.saved[index] = machine->initial.saved[index];
}

static bool reads_as(struct reader *reader, const uint8_t *expected, unsigned count)
{
    bool same = true;
    for (unsigned index = 0; index < count; index++)
        same &= fixed(reader, 1) == expected[index];
    return same;
}

// What linkers write for the PLT: a word more, once an entry has come to its push. Reads nothing where it is not that.
static int32_t read_plt_push(struct reader *reader, uint64_t pc)
{
    static const uint8_t offset_in_entry[] = {OP_BREG0 + RETURN_ADDRESS, 0, OP_LIT0 + PLT_ENTRY_SIZE - 1, OP_AND};
    static const uint8_t adds_word_if_past[] = {OP_GE, OP_LIT0 + WORD_SHIFT, OP_SHL, OP_PLUS};
    struct reader ahead = *reader;
    if (!reads_as(&ahead, offset_in_entry, sizeof offset_in_entry))
        return 0;
    uint64_t after_push = fixed(&ahead, 1) - OP_LIT0;
    if (!reads_as(&ahead, adds_word_if_past, sizeof adds_word_if_past))
        return 0;
    *reader = ahead;
    return pc % PLT_ENTRY_SIZE >= after_push ? WORD : 0;
}

// Understands what compilers write for a realigned stack: a register and an offset, perhaps a load, perhaps a sum.
static void read_expression(struct reader *reader, uint64_t pc, struct unwind_rule *rule)
{
    uint64_t size = unsigned_number(reader);
    uint64_t end = reader->at + size;
    rule->frame_register = fixed(reader, 1) - OP_BREG0;
    rule->frame_offset = (int32_t)signed_number(reader);
    if (reader->at < end)
        rule->frame_offset += read_plt_push(reader, pc);
    rule->frame_addend = 0;
    rule->frame_kind = FRAME_AT_REGISTER;
    if (reader->at < end)
        rule->frame_kind = fixed(reader, 1) == OP_DEREF ? FRAME_THROUGH_MEMORY : FRAME_NOT_UNDERSTOOD;
    if (reader->at < end && fixed(reader, 1) == OP_PLUS_UCONST)
        rule->frame_addend = (int32_t)unsigned_number(reader);
    else if (reader->at < end)
        rule->frame_kind = FRAME_NOT_UNDERSTOOD;
    if (reader->at != end || rule->frame_register >= GENERAL_REGISTERS)
        rule->frame_kind = FRAME_NOT_UNDERSTOOD;
    reader->at = end;
}

static void keep_by_expression(struct machine *machine, bool gives_address)
{
    uint64_t number = unsigned_number(&machine->reader);
    struct unwind_rule place;
    read_expression(&machine->reader, machine->pc, &place);
    bool understood = gives_address && place.frame_kind == FRAME_AT_REGISTER;
    keep(machine, number, understood ? AT_REGISTER_OFFSET : NOT_UNDERSTOOD, place.frame_register, place.frame_offset);
}

static void set_frame_register(struct machine *machine)
{
    uint64_t number = unsigned_number(&machine->reader);
    machine->rule.frame_kind = number < GENERAL_REGISTERS ? FRAME_AT_REGISTER : FRAME_NOT_UNDERSTOOD;
    machine->rule.frame_register = number;
}

static void step(struct machine *machine)
{
    struct reader *reader = &machine->reader;
    struct unwind_rule *rule = &machine->rule;
    uint8_t byte = fixed(reader, 1);
    uint8_t operand = byte & CFA_OPERAND_MASK;
    switch (byte > CFA_OPERAND_MASK ? byte - operand : byte) {
    case CFA_NOP:
        break;
    case CFA_ADVANCE_LOC:
        machine->location += operand * machine->common.code_alignment;
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location += fixed(reader, 1U << (byte - CFA_ADVANCE_LOC1)) * machine->common.code_alignment;
        break;
    case CFA_OFFSET:
        keep_in_frame(machine, operand, false);
        break;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        keep_in_frame(machine, unsigned_number(reader), byte == CFA_OFFSET_EXTENDED_SF);
        break;
    case CFA_RESTORE:
        restore(machine, operand);
        break;
    case CFA_RESTORE_EXTENDED:
        restore(machine, unsigned_number(reader));
        break;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        keep(machine, unsigned_number(reader), byte == CFA_UNDEFINED ? UNDEFINED : UNCHANGED, 0, 0);
        break;
    case CFA_REGISTER:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        keep(machine, unsigned_number(reader), NOT_UNDERSTOOD, 0, 0);
        unsigned_number(reader);
        break;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        keep_by_expression(machine, byte == CFA_EXPRESSION);
        break;
    case CFA_REMEMBER_STATE:
        reader->failed |= machine->depth == REMEMBERED_STATES;
        machine->remembered[machine->depth++ % REMEMBERED_STATES] = *rule;
        break;
    case CFA_RESTORE_STATE:
        reader->failed |= machine->depth == 0;
        *rule = machine->remembered[--machine->depth % REMEMBERED_STATES];
        break;
    case CFA_DEF_CFA:
        set_frame_register(machine);
        __attribute__((fallthrough));
    case CFA_DEF_CFA_OFFSET:
        rule->frame_offset = (int32_t)unsigned_number(reader);
        break;
    case CFA_DEF_CFA_SF:
        set_frame_register(machine);
        __attribute__((fallthrough));
    case CFA_DEF_CFA_OFFSET_SF:
        rule->frame_offset = (int32_t)(signed_number(reader) * machine->common.data_alignment);
        break;
    case CFA_DEF_CFA_REGISTER:
        set_frame_register(machine);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        read_expression(reader, machine->pc, rule);
        break;
    case CFA_GNU_ARGS_SIZE:
        unsigned_number(reader);
        break;
    default:
        reader->failed = true;
    }
}

static void run(struct machine *machine, uint64_t start, uint64_t end)
{
    for (machine->reader.at = start;
         machine->reader.at < end && machine->location <= machine->pc && !machine->reader.failed;)
        step(machine);
}

static struct unwind_rule rule_in(uint64_t index, uint64_t pc)
{
    const struct unwind_rule none = {.frame_kind = FRAME_NOT_UNDERSTOOD};
    struct machine machine = {.reader = {find_entry(index, pc), false}, .pc = pc};
    struct reader *reader = &machine.reader;
    uint64_t end = read_end(reader);
    uint64_t link = reader->at;
    if (reader->failed || !read_common(link - fixed(reader, 4), &machine.common))
        return none;
    machine.location = pointer(reader, machine.common.address_encoding);
    if (pc - machine.location >= pointer(reader, machine.common.address_encoding & PE_FORMAT_MASK))
        return none;
    if (machine.common.signal_frame)
        return (struct unwind_rule){.frame_kind = FRAME_OF_SIGNAL};
    uint64_t data_size = machine.common.augmented ? unsigned_number(reader) : 0;
    uint64_t instructions = reader->at + data_size;

    run(&machine, machine.common.instructions, machine.common.end);
    machine.initial = machine.rule;
    run(&machine, instructions, end);
    return reader->failed ? none : machine.rule;
}

struct unwind_rule find_unwind_rule(uint64_t pc, bool have_libraries_changed)
{
    uint64_t index = unwind_index_for(pc);
    struct unwind_rule rule = {.frame_kind = FRAME_NOT_UNDERSTOOD};
    // A module of the host's table may have given its place to another.
    if (!index || have_libraries_changed)
        rule = rule_in(late_unwind_index(pc), pc);
    if (index && rule.frame_kind == FRAME_NOT_UNDERSTOOD)
        rule = rule_in(index, pc);
    rule.transient = !index;
    return rule;
}
