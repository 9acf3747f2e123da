// Walks a thread's stack by the modules' unwind data, so that it needs no frame pointers.
#include "../common/signals.h"
#include "stack_memo.h"
#include "unwind_rule.h"

enum {
    CACHE_BITS = 12,
    STEP_CACHE_BITS = 14,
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
} cache[1 << CACHE_BITS] LARGE_TABLE;

// It changes with the set of libraries, and so fails every check that was made before.
static uint64_t generation;

void forget_unwind_rules(void)
{
    __atomic_fetch_add(&generation, GOLDEN_RATIO, __ATOMIC_RELAXED);
}

// A rule for transient code holds only while the same instructions are there.
static uint64_t hash_of_code(uint64_t pc)
{
    return read_word(pc - (WORD - 1), WORD).value * GOLDEN_RATIO;
}

static uint64_t check_for(uint64_t pc, const union packed_rule *packed)
{
    uint64_t check = packed->rule.transient ? hash_of_code(pc) : 0;
    for (int index = 0; index < RULE_WORDS; index++)
        check = (check ^ check >> 32 ^ packed->words[index]) * GOLDEN_RATIO;
    return check ^ pc ^ LOAD(generation);
}

static void look_up_rule(uint64_t pc, union packed_rule *packed)
{
    struct cached_rule *cached = &cache[pc * GOLDEN_RATIO >> (64 - CACHE_BITS)];
    for (int index = 0; index < RULE_WORDS; index++)
        packed->words[index] = LOAD(cached->words[index]);
    if (LOAD(cached->check) == check_for(pc, packed))
        return;
    packed->rule = find_unwind_rule(pc, LOAD(generation) != 0);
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

static uint64_t page_of(uint64_t address)
{
    return address - address % PAGE_SIZE;
}

static uint64_t read_stack(struct walk *walk, uint64_t address)
{
    if (address - walk->readable_page <= PAGE_SIZE - WORD)
        return *(const any_word *)address;
    struct outcome word = read_word(address, WORD);
    if (word.ok)
        walk->readable_page = page_of(address);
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

// Works for any frame that has a rule. It is kept out of line, so that the quick walk does not pay for its stack.
static __attribute__((noinline)) uint64_t walk_fully(uint64_t *callers, uint64_t limit, const uint64_t *registers,
                                                     uint64_t pc, bool is_at_call)
{
    struct walk walk = {.known = (1U << GENERAL_REGISTERS) - 1};
    for (int number = 0; number < GENERAL_REGISTERS; number++)
        walk.registers[number] = registers[number];
    walk.readable_page = page_of(registers[RSP]);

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

// Nearly every frame is found from rsp or rbp, and has its return address on top. Then no other register matters, and
// the rule fits in a word.
enum step_kind {
    STEP_UNUSUAL,
    STEP_OUTERMOST,
    STEP_FROM_RSP,
    STEP_FROM_RBP
};

union step {
    struct {
        uint8_t kind;
        bool transient;
        // From the frame address. Zero where rbp is unchanged.
        int16_t rbp_offset;
        int32_t frame_offset;
    };
    uint64_t word;
};

// Shared as the cache of rules is.
static struct cached_step {
    uint64_t check;
    uint64_t word;
} steps[1 << STEP_CACHE_BITS] LARGE_TABLE;

static union step step_for(const struct unwind_rule *rule)
{
    const struct saved_register *rbp = &rule->saved[FOLLOWED_RBP];
    const struct saved_register *return_address = &rule->saved[FOLLOWED_RETURN_ADDRESS];
    union step step = {.kind = STEP_UNUSUAL, .transient = rule->transient, .frame_offset = rule->frame_offset};
    bool is_usual = rule->frame_kind == FRAME_AT_REGISTER && return_address->how == AT_FRAME_OFFSET &&
                    return_address->offset == -WORD &&
                    (rbp->how == UNCHANGED || (rbp->how == AT_FRAME_OFFSET && rbp->offset != 0));
    if (return_address->how == UNDEFINED)
        step.kind = STEP_OUTERMOST;
    else if (is_usual && (rule->frame_register == RSP || rule->frame_register == RBP))
        step.kind = rule->frame_register == RSP ? STEP_FROM_RSP : STEP_FROM_RBP;
    step.rbp_offset = rbp->how == AT_FRAME_OFFSET ? rbp->offset : 0;
    return step;
}

static inline uint64_t check_for_step(uint64_t pc, union step step)
{
    uint64_t check = step.word * GOLDEN_RATIO ^ pc ^ LOAD(generation);
    return __builtin_expect(step.transient, false) ? check ^ hash_of_code(pc) : check;
}

static __attribute__((noinline)) union step learn_step(uint64_t pc, struct cached_step *cached)
{
    union packed_rule packed;
    look_up_rule(pc, &packed);
    union step step = step_for(&packed.rule);
    STORE(cached->word, step.word);
    STORE(cached->check, check_for_step(pc, step));
    return step;
}

static inline union step look_up_step(uint64_t pc)
{
    // Each frame waits for this, so it does without a multiplication.
    struct cached_step *cached = &steps[(pc ^ pc >> STEP_CACHE_BITS) % (1 << STEP_CACHE_BITS)];
    union step step = {.word = LOAD(cached->word)};
    return __builtin_expect(LOAD(cached->check) == check_for_step(pc, step), true) ? step : learn_step(pc, cached);
}

// `page` is one of this thread's stack that has been read already.
static inline bool read_saved(uint64_t *word, uint64_t address, uint64_t *page)
{
    if (__builtin_expect(address - *page <= PAGE_SIZE - WORD, true)) {
        *word = *(const any_word *)address;
        return true;
    }
    struct outcome read = read_word(address, WORD);
    *word = read.value;
    *page = page_of(address);
    return read.ok;
}

// Gives a status, or fails at anything unusual. `memo` may be null.
static inline struct outcome walk_quickly(uint64_t *callers, const struct walk_start *start, struct stack_memo *memo)
{
    uint64_t rsp = start->rsp;
    // Few frames are found from rbp, so it is read only for those.
    uint64_t rbp_address = 0;
    uint64_t page = page_of(rsp);
    union step step = start->pc == NO_CODE ? step_for(&RULE_AT_CALL) : look_up_step(start->pc);
    for (uint64_t count = 0, pc;; count++) {
        if (step.transient && memo)
            memo->is_whole = false;
        if (step.kind < STEP_FROM_RSP)
            return (struct outcome){count * WORD, step.kind == STEP_OUTERMOST};
        if (count == start->limit)
            return (struct outcome){count * WORD | STATUS_SHORT, true};
        if (step.kind == STEP_FROM_RBP && rbp_address) {
            if (!read_saved(&rsp, rbp_address, &page))
                return (struct outcome){0, false};
            note_word(memo, false, rbp_address, rsp);
        } else if (step.kind == STEP_FROM_RBP) {
            rsp = start->rbp;
            if (memo)
                memo->needs_rbp = true;
        }
        rsp += step.frame_offset;
        rbp_address = step.rbp_offset ? rsp + step.rbp_offset : rbp_address;
        if (!read_saved(&pc, rsp - WORD, &page))
            return (struct outcome){0, false};
        note_word(memo, pc != 0, rsp - WORD, pc);
        if (pc == 0)
            return (struct outcome){count * WORD, true};
        callers[count] = pc;
        step = look_up_step(pc - 1);
    }
}

// Gives a status where the stack is one that has been walked lately.
struct outcome recall_stack(uint64_t *callers, uint64_t limit, uint64_t pc, uint64_t rbp, uint64_t rsp)
{
    return recall_walk(&(struct walk_start){pc, rsp, rbp, limit, LOAD(generation)}, callers);
}

// `registers` are the general ones at `pc`, in DWARF's order. Gives a status.
// `is_at_call` says that the return address is on top of the stack, as in a stub that has no unwind data.
uint64_t walk_stack(uint64_t *callers, uint64_t limit, const uint64_t *registers, uint64_t pc, bool is_at_call)
{
    struct walk_start start = {pc, registers[RSP], registers[RBP], limit, LOAD(generation)};
    struct stack_memo *memo = begin_memo(&start);
    struct outcome quick = walk_quickly(callers, &start, memo);
    end_memo(memo, quick);
    return quick.ok ? quick.value : walk_fully(callers, limit, registers, pc, is_at_call);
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
