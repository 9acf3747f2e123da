// A walk of the stack depends only on where it begins and on the words that it reads. So one that begins where an
// earlier one did need only find those words unchanged, which takes a quarter of the instructions.
#pragma once

#include "runtime.h"

enum {
    MEMO_BITS = 9,
    MEMO_WORDS = 64,
};

struct walk_start {
    uint64_t pc;
    uint64_t rsp;
    uint64_t rbp;
    uint64_t limit;
    // Of the unwind rules.
    uint64_t generation;
};

// Shared by all threads, under a sequence lock.
struct stack_memo {
    // Odd while a thread is writing.
    uint64_t version;
    struct walk_start start;
    uint64_t status;
    bool is_whole;
    bool needs_rbp;
    // These share the first cache line, since most walks read no other words.
    uint16_t caller_count;
    uint16_t other_count;
    struct word_read callers[MEMO_WORDS];
    // Saved frame pointers, and a return address of zero.
    struct word_read others[MEMO_WORDS];
} OWN_CACHE_LINE;

static inline struct stack_memo *memo_for(const struct walk_start *start)
{
    static struct stack_memo memos[1 << MEMO_BITS] LARGE_TABLE;
    return &memos[(start->rsp ^ start->pc) * GOLDEN_RATIO >> (64 - MEMO_BITS)];
}

static inline bool is_same_start(const struct stack_memo *memo, const struct walk_start *start)
{
    const struct walk_start *known = &memo->start;
    uint64_t differences = (known->pc ^ start->pc) | (known->rsp ^ start->rsp) | (known->limit ^ start->limit) |
                           (known->generation ^ start->generation) | ((known->rbp ^ start->rbp) & -memo->needs_rbp);
    return differences == 0;
}

// Gives the walk's status, having filled in `callers`.
static inline struct outcome recall_walk(const struct walk_start *start, uint64_t *callers)
{
    const struct outcome unknown = {0, false};
    const struct stack_memo *memo = memo_for(start);
    uint64_t version = LOAD(memo->version);
    if (__builtin_expect(version % 2 != 0 || !memo->is_whole || !is_same_start(memo, start), false))
        return unknown;
    uint64_t count = min(LOAD(memo->caller_count), start->limit);
    if (__builtin_expect(!guard_may_fault() || (count > 0 && !faulting_match(memo->callers, count, callers, WORD)),
                         false))
        return unknown;
    uint64_t unwanted;
    count = min(LOAD(memo->other_count), MEMO_WORDS);
    if (__builtin_expect(count > 0, false) && !faulting_match(memo->others, count, &unwanted, 0))
        return unknown;
    uint64_t status = LOAD(memo->status);
    return (struct outcome){status, LOAD(memo->version) == version};
}

// Null where another thread is writing it.
static inline struct stack_memo *begin_memo(const struct walk_start *start)
{
    struct stack_memo *memo = memo_for(start);
    uint64_t version = LOAD(memo->version);
    if (version % 2 != 0 || !SWAP_IF(memo->version, version, version + 1))
        return NULL;
    memo->start = *start;
    memo->is_whole = true;
    memo->needs_rbp = false;
    memo->caller_count = memo->other_count = 0;
    return memo;
}

static inline void note_word(struct stack_memo *memo, bool is_caller, uint64_t address, uint64_t value)
{
    if (!memo)
        return;
    uint16_t *count = is_caller ? &memo->caller_count : &memo->other_count;
    if (*count < MEMO_WORDS)
        (is_caller ? memo->callers : memo->others)[(*count)++] = (struct word_read){address, value};
    else
        memo->is_whole = false;
}

static inline void end_memo(struct stack_memo *memo, struct outcome walk)
{
    if (!memo)
        return;
    memo->status = walk.value;
    memo->is_whole &= walk.ok;
    STORE(memo->version, memo->version + 1);
}
