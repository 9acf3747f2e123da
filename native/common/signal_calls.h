// Finds the `syscall` instructions by which generated code may change signal handling, where the guard has no hook.
#pragma once

#include "system.h"

#pragma GCC visibility push(hidden)

struct generated_code {
    bool (*read)(void *to, uint64_t from, uint64_t size);
    // Whether the `syscall` at this address is one that the guard need not fear.
    bool (*is_known)(uint64_t address);
};

// The first whose `syscall` starts in this page, or zero. It takes a page of stack.
uint64_t signal_call_in_page(const struct generated_code *code, uint64_t page);

#pragma GCC visibility pop
