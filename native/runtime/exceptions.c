// Finds what `what()` would return for a C++ exception, without calling it. Layouts are those of the Itanium ABI.
#include "runtime.h"

enum {
    MOST_CLASSES = 32,
    MOST_INSTRUCTIONS = 24,
    LONGEST_PATTERN = 12,
    // In the virtual table of std::exception, after the two destructors.
    WHAT_SLOT = 2 * WORD,
    // In a base's `offset_and_flags`.
    VIRTUAL_BASE = 1,
    BASE_OFFSET_SHIFT = 8,
};

struct type_info {
    uint64_t virtual_table;
    uint64_t name;
};

struct single_base_info {
    struct type_info own;
    uint64_t base;
};

struct many_bases_info {
    struct type_info own;
    uint32_t flags;
    uint32_t base_count;
    struct base {
        uint64_t type;
        int64_t offset_and_flags;
    } bases[];
};

// Zero where it is unreadable, which every later read then is too.
static uint64_t word_at(uint64_t address)
{
    return read_word(address, WORD).value;
}

#define MEMBER(address, type, member) word_at((address) + __builtin_offsetof(struct type, member))

static bool is_named(uint64_t type, const char *name, uint64_t size)
{
    char found[sizeof "N10__cxxabiv121__vmi_class_type_infoE"];
    return read_bytes(found, MEMBER(type, type_info, name), size) == size && same_bytes(found, name, size);
}

#define IS_NAMED(type, name) is_named(type, name, sizeof(name))

// The address of the object's std::exception, or zero.
static uint64_t find_exception_base(uint64_t object, uint64_t type)
{
    struct part {
        uint64_t address;
        uint64_t type;
    } parts[MOST_CLASSES];
    parts[0] = (struct part){object, type};
    for (uint32_t next = 0, count = 1; next < count; next++) {
        struct part part = parts[next];
        if (IS_NAMED(part.type, "St9exception"))
            return part.address;
        // A type_info's own class says what follows it.
        uint64_t kind = word_at(MEMBER(part.type, type_info, virtual_table) - WORD);
        if (IS_NAMED(kind, "N10__cxxabiv120__si_class_type_infoE") && count < MOST_CLASSES)
            parts[count++] = (struct part){part.address, MEMBER(part.type, single_base_info, base)};
        if (!IS_NAMED(kind, "N10__cxxabiv121__vmi_class_type_infoE"))
            continue;
        uint32_t base_count = (uint32_t)MEMBER(part.type, many_bases_info, base_count);
        for (uint32_t index = 0; index < base_count && count < MOST_CLASSES; index++) {
            uint64_t base = part.type + sizeof(struct many_bases_info) + index * sizeof(struct base);
            int64_t described = (int64_t)MEMBER(base, base, offset_and_flags);
            uint64_t offset = (uint64_t)(described >> BASE_OFFSET_SHIFT);
            if (described & VIRTUAL_BASE)
                offset = word_at(word_at(part.address) + offset);
            parts[count++] = (struct part){part.address + offset, MEMBER(base, base, type)};
        }
    }
    return 0;
}

// What an instruction does, where `n` is the signed number that ends it. `what()` has `this` in rdi.
enum effect {
    NOTHING,
    RETURN,
    // rax = n; rax = rip + n; rax = rdi + n; rax += n
    CONSTANT,
    NEAR_ADDRESS,
    MEMBER_ADDRESS,
    MOVE_RESULT,
    // rax = [rdi + n]; rax = [rax + n]
    LOAD_MEMBER,
    LOAD_THROUGH_RESULT,
    // Unoptimised code keeps `this` in its frame.
    SAVE_THIS,
    LOAD_THIS,
    // In a thunk: rdi += n; rdi -= n; rdi += [[rdi] + n]
    ADD_TO_THIS,
    SUBTRACT_FROM_THIS,
    ADD_VIRTUAL_OFFSET,
    JUMP,
    JUMP_THROUGH_SLOT,
};

struct pattern {
    char opcode[LONGEST_PATTERN - sizeof(int32_t)];
    uint8_t opcode_size;
    uint8_t number_size;
    enum effect effect;
};

#define PATTERN(opcode, number_size, effect)                                                                           \
    {                                                                                                                  \
        opcode, sizeof(opcode) - 1, number_size, effect                                                                \
    }

// clang-format off
static const struct pattern PATTERNS[] = {
    PATTERN("\xf3\x0f\x1e\xfa", 0, NOTHING),                    // endbr64
    PATTERN("\x55", 0, NOTHING),                                // push rbp
    PATTERN("\x48\x89\xe5", 0, NOTHING),                        // mov rbp, rsp
    PATTERN("\x5d", 0, NOTHING),                                // pop rbp
    PATTERN("\xc3", 0, RETURN),                                 // ret
    PATTERN("\xb8", 4, CONSTANT),                               // mov eax, n
    PATTERN("\x48\x8d\x05", 4, NEAR_ADDRESS),                   // lea rax, [rip + n]
    PATTERN("\x48\x8d\x47", 1, MEMBER_ADDRESS),                 // lea rax, [rdi + n]
    PATTERN("\x48\x83\xc0", 1, MOVE_RESULT),                    // add rax, n
    PATTERN("\x48\x8b\x47", 1, LOAD_MEMBER),                    // mov rax, [rdi + n]
    PATTERN("\x48\x8b\x87", 4, LOAD_MEMBER),
    PATTERN("\x48\x8b\x00", 0, LOAD_THROUGH_RESULT),            // mov rax, [rax + n]
    PATTERN("\x48\x8b\x40", 1, LOAD_THROUGH_RESULT),
    PATTERN("\x48\x8b\x80", 4, LOAD_THROUGH_RESULT),
    PATTERN("\x48\x89\x7d\xf8", 0, SAVE_THIS),                  // mov [rbp - 8], rdi
    PATTERN("\x48\x8b\x45\xf8", 0, LOAD_THIS),                  // mov rax, [rbp - 8]
    PATTERN("\x48\x83\xc7", 1, ADD_TO_THIS),                    // add rdi, n
    PATTERN("\x48\x83\xef", 1, SUBTRACT_FROM_THIS),             // sub rdi, n
    PATTERN("\x4c\x8b\x17\x49\x03\x7a", 1, ADD_VIRTUAL_OFFSET), // mov r10, [rdi]; add rdi, [r10 + n]
    PATTERN("\xeb", 1, JUMP),                                   // jmp n
    PATTERN("\xe9", 4, JUMP),
    PATTERN("\xff\x25", 4, JUMP_THROUGH_SLOT),                  // jmp [rip + n]
};
// clang-format on

// Moves `pc` past the instruction. Null for one that is not known.
static const struct pattern *decode(uint64_t *pc, uint64_t *number)
{
    char bytes[LONGEST_PATTERN];
    uint64_t size = read_bytes(bytes, *pc, sizeof bytes) & ~STATUS_SHORT;
    for (const struct pattern *it = PATTERNS; it < PATTERNS + COUNT_OF(PATTERNS); it++) {
        uint64_t length = it->opcode_size + it->number_size;
        if (length > size || !same_bytes(bytes, it->opcode, it->opcode_size))
            continue;
        uint64_t digits = it->number_size ? read_word(*pc + it->opcode_size, it->number_size).value : 0;
        *number = (uint64_t)(int64_t)(it->number_size == 1 ? (int8_t)digits : (int32_t)digits);
        *pc += length;
        return it;
    }
    return NULL;
}

// Nearly every `what()` just returns a literal or a member. Following its instructions is right for a class that
// overrides it too, where the message of its base would be wrong. Gives zero for one that does more.
static uint64_t follow_getter(uint64_t pc, uint64_t this)
{
    uint64_t result = 0, saved = 0, number;
    for (int count = 0; count < MOST_INSTRUCTIONS; count++) {
        const struct pattern *instruction = decode(&pc, &number);
        if (!instruction)
            return 0;
        // clang-format off
        switch (instruction->effect) {
        case NOTHING: break;
        case RETURN: return result;
        case CONSTANT: result = (uint32_t)number; break;
        case NEAR_ADDRESS: result = pc + number; break;
        case MEMBER_ADDRESS: result = this + number; break;
        case MOVE_RESULT: result += number; break;
        case LOAD_MEMBER: result = word_at(this + number); break;
        case LOAD_THROUGH_RESULT: result = word_at(result + number); break;
        case SAVE_THIS: saved = this; break;
        case LOAD_THIS: result = saved; break;
        case ADD_TO_THIS: this += number; break;
        case SUBTRACT_FROM_THIS: this -= number; break;
        case ADD_VIRTUAL_OFFSET: this += word_at(word_at(this) + number); break;
        case JUMP: pc += number; break;
        case JUMP_THROUGH_SLOT: pc = word_at(pc + number); break;
        }
        // clang-format on
    }
    return 0;
}

// The address of the message, or zero.
uint64_t find_exception_message(uint64_t object, uint64_t type)
{
    uint64_t base = find_exception_base(object, type);
    return base ? follow_getter(word_at(word_at(base) + WHAT_SLOT), base) : 0;
}
