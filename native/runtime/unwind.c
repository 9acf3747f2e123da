// Walks a thread's stack by the modules' unwind data, so that it needs no frame pointers.
#include "signals.h"
#include "unwind_rule.h"

enum {
    CACHE_BITS = 12,
    RULE_WORDS = sizeof(struct unwind_rule) / WORD
};

static const uint64_t CALLER_INTERRUPTED = 1UL << 63;

union packed_rule {
    struct unwind_rule rule;
    uint64_t words[RULE_WORDS];
};

// Shared by all threads without a lock: a torn entry fails its check.
static struct cached_rule {
    uint64_t check;
    uint64_t words[RULE_WORDS];
} cache[1 << CACHE_BITS];

static uint64_t check_for(uint64_t pc, const union packed_rule *packed)
{
    // A rule for transient code holds only while the same instructions are there.
    uint64_t check = packed->rule.transient ? read_word(pc - (WORD - 1), WORD).value * GOLDEN_RATIO : 0;
    for (int index = 0; index < RULE_WORDS; index++)
        check = (check ^ check >> 32 ^ packed->words[index]) * GOLDEN_RATIO;
    return check ^ pc;
}

static void look_up_rule(uint64_t pc, union packed_rule *packed)
{
    struct cached_rule *cached = &cache[pc * GOLDEN_RATIO >> (64 - CACHE_BITS)];
    for (int index = 0; index < RULE_WORDS; index++)
        packed->words[index] = LOAD(cached->words[index]);
    if (LOAD(cached->check) == check_for(pc, packed))
        return;
    packed->rule = find_unwind_rule(pc);
    for (int index = 0; index < RULE_WORDS; index++)
        STORE(cached->words[index], packed->words[index]);
    STORE(cached->check, check_for(pc, packed));
}

struct walk {
    // Indexed by DWARF number. Most saved registers are never needed, so only their addresses are noted.
    uint64_t registers[GENERAL_REGISTERS + 1];
    uint32_t known;
    uint32_t in_memory;
    // A page of this thread's stack that has been read already.
    uint64_t readable_page;
    bool failed;
};

static uint64_t read_stack(struct walk *walk, uint64_t address)
{
    if (address - walk->readable_page <= PAGE_SIZE - WORD)
        return *(const any_word *)address;
    struct outcome word = read_word(address, WORD);
    if (word.ok)
        walk->readable_page = address - address % PAGE_SIZE;
    walk->failed |= !word.ok;
    return word.value;
}

static uint64_t value_of(struct walk *walk, unsigned number)
{
    if (!(walk->known >> number & 1)) {
        walk->failed = true;
        return 0;
    }
    return walk->in_memory >> number & 1 ? read_stack(walk, walk->registers[number]) : walk->registers[number];
}

static void saved_at(struct walk *walk, unsigned number, uint64_t address)
{
    walk->registers[number] = address;
    walk->known |= 1U << number;
    walk->in_memory |= 1U << number;
}

static void leave_signal_frame(struct walk *walk)
{
#define SAVED(name) offsetof(struct ucontext, uc_mcontext.name)
    static const uint8_t offsets[] = {SAVED(rax), SAVED(rdx), SAVED(rcx), SAVED(rbx), SAVED(rsi), SAVED(rdi),
                                      SAVED(rbp), SAVED(rsp), SAVED(r8),  SAVED(r9),  SAVED(r10), SAVED(r11),
                                      SAVED(r12), SAVED(r13), SAVED(r14), SAVED(r15), SAVED(rip)};
    uint64_t context = value_of(walk, RSP);
    for (unsigned number = 0; number <= RETURN_ADDRESS; number++)
        saved_at(walk, number, context + offsets[number]);
}

static void leave_frame(struct walk *walk, const struct unwind_rule *rule)
{
    uint64_t frame = value_of(walk, rule->frame_register) + rule->frame_offset;
    if (rule->frame_kind == FRAME_THROUGH_MEMORY)
        frame = read_stack(walk, frame) + rule->frame_addend;

    // Every address comes from this frame's registers, so none is replaced until all are worked out.
    uint64_t addresses[FOLLOWED_COUNT];
    for (int index = 0; index < FOLLOWED_COUNT; index++) {
        const struct saved_register *saved = &rule->saved[index];
        uint64_t base = saved->how == AT_REGISTER_OFFSET ? value_of(walk, saved->base_register) : frame;
        addresses[index] = base + saved->offset;
    }
    uint32_t unchanged = walk->known & ~(1U << RETURN_ADDRESS);
    walk->known = 1U << RSP;
    walk->in_memory &= ~(1U << RSP);
    walk->registers[RSP] = frame;
    for (int index = 0; index < FOLLOWED_COUNT; index++) {
        if (rule->saved[index].how >= AT_FRAME_OFFSET)
            saved_at(walk, FOLLOWED[index], addresses[index]);
        else if (rule->saved[index].how == UNCHANGED)
            walk->known |= unchanged & 1U << FOLLOWED[index];
    }
}

static const struct unwind_rule RULE_AT_CALL = {
    .frame_kind = FRAME_AT_REGISTER,
    .frame_register = RSP,
    .frame_offset = WORD,
    .saved[FOLLOWED_RETURN_ADDRESS] = {.how = AT_FRAME_OFFSET, .offset = -WORD},
};

// `registers` are the general ones at `pc`, in DWARF's order. Gives a status.
// `is_at_call` says that the return address is on top of the stack, as in a stub that has no unwind data.
uint64_t capture_stack(uint64_t *callers, uint64_t limit, const uint64_t *registers, uint64_t pc, bool is_at_call)
{
    struct walk walk = {.known = (1U << GENERAL_REGISTERS) - 1};
    for (int number = 0; number < GENERAL_REGISTERS; number++)
        walk.registers[number] = registers[number];
    walk.readable_page = (uint64_t)&walk - (uint64_t)&walk % PAGE_SIZE;

    for (uint64_t count = 0;; count++) {
        union packed_rule packed;
        look_up_rule(pc, &packed);
        // Only a call through a bad pointer leads to where nothing is mapped.
        if (count == 0 && packed.rule.frame_kind == FRAME_NOT_UNDERSTOOD && (is_at_call || !read_word(pc, 1).ok))
            packed.rule = RULE_AT_CALL;
        bool interrupted = packed.rule.frame_kind == FRAME_OF_SIGNAL;
        if (packed.rule.saved[FOLLOWED_RETURN_ADDRESS].how == UNDEFINED)
            return count * WORD;
        if (packed.rule.frame_kind == FRAME_NOT_UNDERSTOOD || count == limit)
            return count * WORD | STATUS_SHORT;
        if (interrupted)
            leave_signal_frame(&walk);
        else
            leave_frame(&walk, &packed.rule);
        pc = value_of(&walk, RETURN_ADDRESS);
        if (walk.failed || pc == 0)
            return count * WORD | (walk.failed ? STATUS_SHORT : 0);
        callers[count] = interrupted ? pc | CALLER_INTERRUPTED : pc;
        // A call may be its function's last instruction, so the rule is that of the byte before its return address.
        pc -= !interrupted;
    }
}

// Go keeps a chain of frame pointers and no .eh_frame, and a goroutine's stack has no room for the walk above.
// `frame` is the site's canonical frame address. Gives a status.
uint64_t capture_frame_chain(uint64_t *callers, uint64_t limit, uint64_t frame, uint64_t frame_pointer)
{
    struct link {
        uint64_t next;
        uint64_t return_address;
    } link;
    uint64_t own_link = frame - sizeof link;
    for (uint64_t count = 0, address = own_link; address != 0; address = link.next) {
        if (count == limit || read_bytes(&link, address, sizeof link) != sizeof link)
            return count * WORD | STATUS_SHORT;
        // The site's function may not have saved its caller's frame pointer.
        if (count == 0 && frame_pointer != own_link)
            link.next = frame_pointer;
        callers[count++] = link.return_address;
        if (link.next == 0)
            return count * WORD;
    }
    return STATUS_SHORT;
}
