// Calls that have begun and not returned. They are found by their frames' addresses and not kept on a stack, so it does
// not matter in what order they end, or whether they do: coroutines interleave, and exceptions abandon them.
//
// A call that ends by jumping to another function is deferred: it joins its frame's chain, and returns when the callee
// does.
//
// An entry may find a call of its function still open at its frame. That call was abandoned, or is in a coroutine whose
// stack has been copied away. A mark takes its slot, and the frame is contested from then on: trampolines miss their
// first slot and come here, where a return is given an entry only if the two have the same caller.
#include "runtime.h"

enum {
    WAYS = 8,
    WAY_STRIDE = 4099,
    // Past this, a call is taken to end at its jump.
    LONGEST_CHAIN = 1024,
    CHAIN_STRIDE = 1 << CALL_FRAME_BITS,
};

struct chain {
    uint64_t tag;
    struct open_call *newest;
    uint32_t length;
    // Between a jump and its callee's entry. Any other entry at this frame shows that the chain was abandoned.
    bool is_jumping;
    // How many have joined at this jump: one for each tracepoint on the function's return.
    uint16_t just_joined;
};

uint8_t *call_tables[CALL_SIZES];
// Most calls of a function that is sometimes jumped to have no chain, which trampolines can tell from a zero here.
uint32_t chain_counts[1 << CHAIN_COUNT_BITS] LARGE_TABLE;
// Stands in for a call whose beginning was not seen.
struct open_call no_call;
// And for one whose place a later call has taken.
static struct open_call displaced_call;

// All the processes of a run draw on one count, so no two calls have one number.
void reserve_call_numbers(struct writer *writer)
{
    writer->next_call = INCREMENT(settings.control->call_ranges) * CALL_NUMBER_RANGE + CALL_NUMBER_STEP;
}

static uint64_t tag_of(uint64_t key, uint32_t opener)
{
    return key << CALL_OPENER_BITS | opener;
}

// Trampolines work out the first way by themselves.
static struct open_call *slot(uint32_t size, uint64_t key, uint32_t way)
{
    uint32_t index = (uint32_t)(key >> CALL_FRAME_BITS) + (uint32_t)(key >> CALL_STACK_BITS) * CALL_STACK_SPREAD;
    uint64_t offset = (uint64_t)(index + way * WAY_STRIDE) << (SMALLEST_CALL_BITS + CALL_SIZE_STEP_BITS * size);
    return (struct open_call *)(call_tables[size] + offset % CALL_TABLE_SIZE);
}

static bool claim(struct open_call *call, uint64_t tag)
{
    return LOAD(call->tag) == 0 && SWAP_IF(call->tag, 0, tag);
}

// Another function's call at this very frame was abandoned. Another frame's mark is worth less than a call.
static bool is_stale(uint64_t found, uint64_t tag)
{
    uint32_t opener = found % (1 << CALL_OPENER_BITS);
    return (found ^ tag) >> CALL_OPENER_BITS == 0 ? opener >= FIRST_OPENER : opener == CONTESTED_OPENER;
}

// A call finds its caller's registers and return address at its exits as they were at its entry.
static uint64_t digest_of_caller(uint64_t key, uint64_t registers)
{
    return registers * GOLDEN_RATIO + *(const uint64_t *)(key - WORD);
}

// `registers` is a digest of those that a function preserves, or zero where the key is no C function's frame. `counter`
// is the writer that counts such calls for --within, or null. Gives null where there is no room.
struct open_call *open_call(uint32_t size, uint64_t key, uint32_t opener, uint64_t registers, struct writer *counter)
{
    uint64_t tag = tag_of(key, opener);
    uint64_t mark = tag_of(key, CONTESTED_OPENER);
    bool is_contested = false;
    struct open_call *taken = NULL;
    struct open_call *oldest = NULL;
    for (uint32_t way = 0; way < WAYS && !taken; way++) {
        struct open_call *call = slot(size, key, way);
        uint64_t found = LOAD(call->tag);
        if (found == tag && counter)
            forget_displaced_call(counter, call);
        if (found == tag && registers && !is_contested)
            STORE(call->tag, found = mark);
        is_contested |= found == mark;
        if (found == tag || claim(call, tag))
            taken = call;
        if (is_stale(found, tag) && (!oldest || call->began < oldest->began))
            oldest = call;
    }
    if (!taken && oldest) {
        uint64_t found = LOAD(oldest->tag);
        taken = is_stale(found, tag) && SWAP_IF(oldest->tag, found, tag) ? oldest : NULL;
    }
    if (taken && registers)
        taken->caller = digest_of_caller(key, registers);
    return taken;
}

struct open_call *find_call(uint32_t size, uint64_t key, uint32_t opener, uint64_t registers)
{
    bool is_contested = false;
    for (uint32_t way = 0; way < WAYS; way++) {
        struct open_call *call = slot(size, key, way);
        uint64_t found = LOAD(call->tag);
        is_contested |= registers && found == tag_of(key, CONTESTED_OPENER);
        if (found == tag_of(key, opener) && (!is_contested || call->caller == digest_of_caller(key, registers)))
            return call;
    }
    if (!is_contested)
        return &no_call;
    displaced_call.number = CALL_ENTRY_RECORDED;
    return &displaced_call;
}

static uint32_t *chain_count(uint64_t key)
{
    return &chain_counts[(uint32_t)key * CALL_STACK_SPREAD >> (32 - CHAIN_COUNT_BITS)];
}

static struct chain *chain_at(uint64_t key)
{
    struct open_call *found = LOAD(*chain_count(key)) ? find_call(0, key, CHAIN_OPENER, 0) : &no_call;
    return found == &no_call ? NULL : (struct chain *)found;
}

static struct chain *start_chain(uint64_t key)
{
    struct chain *chain = (struct chain *)open_call(0, key, CHAIN_OPENER, 0, NULL);
    if (chain) {
        INCREMENT(*chain_count(key));
        chain->newest = NULL;
        chain->length = 0;
        chain->just_joined = 0;
    }
    return chain;
}

// At a jump to a function whose exits are watched.
void pass_chain_on(uint64_t key)
{
    struct chain *chain = chain_at(key);
    if (chain)
        chain->is_jumping = true;
}

// Ahead of the outer calls, and behind those of this jump: a function's tracepoints keep their order.
static void join(struct chain *chain, struct open_call *call)
{
    struct open_call **place = &chain->newest;
    for (int passed = 0; passed < chain->just_joined && *place; passed++)
        place = &(*place)->next;
    call->next = *place;
    *place = call;
    chain->just_joined++;
    chain->length++;
}

// At such a jump, from a function whose return is traced. `closer` is the code that records the return.
bool defer_call(uint32_t size, uint64_t key, const struct open_call *call, const void *closer)
{
    struct chain *chain = chain_at(key) ?: start_chain(key);
    if (!chain)
        return false;
    chain->is_jumping = true;
    for (uint32_t way = 0; way < WAYS && chain->length < LONGEST_CHAIN; way++) {
        // It moves, since the callee may lead back to the same function at the same frame.
        struct open_call *copy = slot(size, key + (uint64_t)(chain->length + 1) * CHAIN_STRIDE, way);
        if (!claim(copy, tag_of(call->tag >> CALL_OPENER_BITS, DEFERRED_OPENER)))
            continue;
        for (uint64_t at = WORD; at < sizeof *call + call->length; at += WORD)
            *(any_word *)((uint8_t *)copy + at) = *(const any_word *)((const uint8_t *)call + at);
        copy->closer = closer;
        join(chain, copy);
        return true;
    }
    return false;
}

// A library call that jumps to a stub is deferred before the stub's probe numbers it. Its own key is the frame's
// plus 1.
void number_deferred_calls(uint64_t key, uint64_t number)
{
    struct chain *chain = chain_at(key);
    struct open_call *call = chain && chain->is_jumping ? chain->newest : NULL;
    for (int passed = 0; call && passed < chain->just_joined; passed++, call = call->next)
        if (call->tag == tag_of(key + 1, DEFERRED_OPENER))
            call->number = number;
}

// Gives the frame's deferred calls one by one, innermost first. `has_returned` is false at a jump that is not followed.
struct open_call *take_deferred_call(uint64_t key, bool has_returned)
{
    struct chain *chain = chain_at(key);
    struct open_call *call = chain ? chain->newest : NULL;
    if (call) {
        chain->newest = call->next;
        call->has_returned = has_returned;
    }
    if (chain && !chain->newest) {
        STORE(chain->tag, 0);
        __atomic_fetch_sub(chain_count(key), 1, __ATOMIC_RELAXED);
    }
    return call;
}

// At the entry of each function that a chain may pass through.
void check_chain(uint64_t key)
{
    struct chain *chain = chain_at(key);
    if (chain && chain->is_jumping) {
        chain->is_jumping = false;
        chain->just_joined = 0;
    } else if (chain) {
        for (struct open_call *call; (call = take_deferred_call(key, false));)
            STORE(call->tag, 0);
    }
}
