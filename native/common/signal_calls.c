// Nothing says where generated code's instructions start, and a JIT's output has the bytes of a `syscall` in many of
// its operands. So a call counts only if plain moves lead to it from an instruction that loads its number.
#include "signal_calls.h"

enum {
    // How far before a `syscall` its number is looked for.
    NEARBY = 64,
    BYTE_BITS = 8,
    SYSCALL_FIRST_BYTE = SYSCALL_OPCODE & UINT8_MAX,
    SYSCALL_SECOND_BYTE = SYSCALL_OPCODE >> BYTE_BITS,
    // A wrapper that takes any number moves at least so many arguments into the kernel's registers.
    LEAST_MOVES_OF_WRAPPER = 3,
};

enum opcode {
    XOR_TO_MEMORY = 0x31,
    XOR_TO_REGISTER = 0x33,
    REX = 0x40,
    REX_W = 0x48,
    PUSH_REGISTER = 0x50,
    POP_REGISTER = 0x58,
    MOVSXD = 0x63,
    PUSH_BYTE = 0x6a,
    MOV_TO_MEMORY = 0x89,
    MOV_TO_REGISTER = 0x8b,
    LEA = 0x8d,
    NOP = 0x90,
    MOV_BYTE_IMMEDIATE = 0xb0,
    MOV_IMMEDIATE = 0xb8,
    MOV_IMMEDIATE_TO_MEMORY = 0xc7,
    // The low bits of a REX prefix, and of an opcode that holds a register.
    REX_BITS = 0xf,
    REGISTER_BITS = 7,
};

enum modrm {
    MOD_SHIFT = 6,
    MOD_PLAIN = 0,
    MOD_BYTE_OFFSET = 1,
    MOD_REGISTER = 3,
    RM_HAS_SIB = 4,
    RM_NO_BASE = 5,
    BOTH_RAX = 0xc0,
    RDI_INTO_RAX_AS_SOURCE = 0xc7,
    RDI_INTO_RAX_AS_REGISTER = 0xf8,
};

// The ways to load rax with a small number, whose byte is zero here.
static const struct load {
    uint8_t length;
    uint8_t number_at;
    uint8_t bytes[2 + WORD];
} LOADS[] = {
    {1 + sizeof(int32_t), 1, {MOV_IMMEDIATE}},
    {3 + sizeof(int32_t), 3, {REX_W, MOV_IMMEDIATE_TO_MEMORY, BOTH_RAX}},
    {2 + WORD, 2, {REX_W, MOV_IMMEDIATE}},
    {3, 1, {PUSH_BYTE, 0, POP_REGISTER}},
    {4, 3, {XOR_TO_MEMORY, BOTH_RAX, MOV_BYTE_IMMEDIATE}},
};

// Both encodings of `mov rax, rdi`.
static const uint8_t FROM_ARGUMENT[][3] = {
    {REX_W, MOV_TO_MEMORY, RDI_INTO_RAX_AS_REGISTER},
    {REX_W, MOV_TO_REGISTER, RDI_INTO_RAX_AS_SOURCE},
};

// With the SIB byte and the displacement.
static int length_of_modrm(const uint8_t *modrm)
{
    int mod = *modrm >> MOD_SHIFT;
    if (mod == MOD_REGISTER)
        return 1;
    bool has_sib = (*modrm & REGISTER_BITS) == RM_HAS_SIB;
    bool has_no_base = (modrm[has_sib] & REGISTER_BITS) == RM_NO_BASE;
    return 1 + has_sib + (mod == MOD_BYTE_OFFSET ? 1 : mod != MOD_PLAIN || has_no_base ? (int)sizeof(int32_t) : 0);
}

// Zero for an instruction that is not of the kinds that set up arguments.
static int length_of_move(const uint8_t *start)
{
    int prefix = (*start & ~REX_BITS) == REX;
    int opcode = start[prefix];
    int family = opcode & ~REGISTER_BITS;
    int head = prefix + 1;
    if (family == PUSH_REGISTER || family == POP_REGISTER || opcode == NOP)
        return head;
    if (opcode == PUSH_BYTE || family == MOV_BYTE_IMMEDIATE)
        return head + 1;
    if (family == MOV_IMMEDIATE)
        return head + ((*start & ~REGISTER_BITS) == REX_W ? WORD : (int)sizeof(int32_t));
    if (opcode == MOV_IMMEDIATE_TO_MEMORY)
        return head + length_of_modrm(start + head) + (int)sizeof(int32_t);
    bool has_modrm = opcode == MOV_TO_MEMORY || opcode == MOV_TO_REGISTER || opcode == LEA || opcode == MOVSXD ||
                     opcode == XOR_TO_MEMORY || opcode == XOR_TO_REGISTER;
    return has_modrm ? head + length_of_modrm(start + head) : 0;
}

static bool puts_constant_in_rax(const uint8_t *start)
{
    start += *start == REX_W;
    bool takes_modrm = *start == MOV_IMMEDIATE_TO_MEMORY || *start == XOR_TO_MEMORY || *start == XOR_TO_REGISTER;
    return *start == MOV_IMMEDIATE || (takes_modrm && start[1] == BOTH_RAX);
}

// Negative where they do not lead just there, or make it another call.
static int count_moves(const uint8_t *from, const uint8_t *call)
{
    int count = 0;
    for (int length; from < call && !puts_constant_in_rax(from) && (length = length_of_move(from)) > 0; count++)
        from += length;
    return from == call ? count : -1;
}

static bool loads_signal_call(const struct load *load, const uint8_t *start)
{
    for (int at = 0; at < load->length; at++)
        if (at != load->number_at && start[at] != load->bytes[at])
            return false;
    int number = start[load->number_at];
    return number == __NR_rt_sigaction || number == __NR_rt_sigprocmask || number == __NR_sigaltstack;
}

static bool sets_up_signal_call(const uint8_t *start, const uint8_t *call)
{
    for (const struct load *load = LOADS; load < LOADS + COUNT_OF(LOADS); load++)
        if (load->length <= call - start && loads_signal_call(load, start))
            return count_moves(start + load->length, call) >= 0;
    for (size_t index = 0; index < COUNT_OF(FROM_ARGUMENT); index++)
        if (same_bytes(start, FROM_ARGUMENT[index], sizeof *FROM_ARGUMENT))
            return count_moves(start + sizeof *FROM_ARGUMENT, call) >= LEAST_MOVES_OF_WRAPPER;
    return false;
}

static bool is_signal_call(const struct generated_code *code, uint64_t address)
{
    // The last instruction that is tried may reach a little past the call.
    uint8_t nearby[NEARBY + WORD] = {0};
    uint8_t *call = nearby + NEARBY;
    uint64_t before = NEARBY;
    if (!code->read(nearby, address - before, before + SYSCALL_SIZE)) {
        before = min(before, address % PAGE_SIZE);
        code->read(call - before, address - before, before + SYSCALL_SIZE);
    }
    if (call[0] != SYSCALL_FIRST_BYTE || call[1] != SYSCALL_SECOND_BYTE)
        return false;
    for (const uint8_t *start = call - before; start < call; start++)
        if (sets_up_signal_call(start, call))
            return !code->is_known(address);
    return false;
}

// Whether a `syscall` may start at any of the word's bytes.
static bool may_hold_call(const uint8_t *word)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    uint64_t differences = (*(const any_word *)word ^ ones * SYSCALL_FIRST_BYTE) |
                           (*(const any_word *)(word + 1) ^ ones * SYSCALL_SECOND_BYTE);
    return (differences - ones) & ~differences & ones << (BYTE_BITS - 1);
}

uint64_t signal_call_in_page(const struct generated_code *code, uint64_t page)
{
    uint8_t bytes[PAGE_SIZE + 1];
    if (!code->read(bytes, page, PAGE_SIZE))
        return 0;
    // The call may end in the next page.
    bytes[PAGE_SIZE] = SYSCALL_SECOND_BYTE;
    for (uint64_t word = 0; word < PAGE_SIZE; word += WORD) {
        if (!may_hold_call(bytes + word))
            continue;
        for (uint64_t at = word; at < word + WORD; at++)
            if (bytes[at] == SYSCALL_FIRST_BYTE && bytes[at + 1] == SYSCALL_SECOND_BYTE &&
                is_signal_call(code, page + at))
                return page + at;
    }
    return 0;
}
