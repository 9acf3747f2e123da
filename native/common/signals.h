// The kernel's signal structures.
#pragma once

#include "system.h"

#include <asm/sigcontext.h>
#include <asm/siginfo.h>
#include <asm/signal.h>
#include <asm/ucontext.h>
#include <linux/signal.h>

enum {
    LAST_SIGNAL = 64,
    // In eflags: it has the processor raise SIGTRAP after each instruction.
    TRAP_FLAG = 1 << 8,
    DIRECTION_FLAG = 1 << 10,
    RESUME_FLAG = 1 << 16,
    // No alternate stack has this flag. In a frame, it keeps sigreturn from changing the thread's.
    INVALID_STACK_FLAG = 4,
    // In a frame's `uc_flags`, where the kernel ignores them: SIGTRAP is to be as the frame's mask says, or blocked.
    TRAP_WAS_OPEN = 1 << 29,
    TRAP_WAS_BLOCKED = 1 << 30,
    XSAVE_ALIGNMENT = 64,
    MASK_SIZE = sizeof(sigset_t)
};

#define SIGNAL_BIT(signal) (1UL << ((signal)-1))
#define FAULT_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS))
#define SYNCHRONOUS_SIGNALS (FAULT_SIGNALS | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP))

// What the kernel pushes to run a handler. The floating-point state lies above it.
struct signal_frame {
    uint64_t return_address;
    struct ucontext context;
    siginfo_t info;
};

// Where the kernel puts a frame whose floating-point state has this size, on a stack that is free under `top`.
static inline uint64_t state_address_under(uint64_t top, uint64_t state_size)
{
    return (top - state_size) & -(uint64_t)XSAVE_ALIGNMENT;
}

static inline uint64_t frame_address_under(uint64_t state_address)
{
    return ((state_address - sizeof(struct signal_frame)) & -(2UL * WORD)) - WORD;
}

static inline bool is_on_stack(stack_t stack, uint64_t pointer)
{
    return pointer - (uint64_t)stack.ss_sp - 1 < stack.ss_size;
}
