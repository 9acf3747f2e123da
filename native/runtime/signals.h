// The kernel's signal structures.
#pragma once

#include "system.h"

#include <asm/sigcontext.h>
#include <asm/siginfo.h>
#include <asm/signal.h>
#include <asm/ucontext.h>

enum {
    LAST_SIGNAL = 64,
    // In eflags: it has the processor raise SIGTRAP after each instruction.
    TRAP_FLAG = 1 << 8,
    MASK_SIZE = sizeof(sigset_t)
};

#define SIGNAL_BIT(signal) (1UL << ((signal)-1))
#define FAULT_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS))

// What the kernel pushes to run a handler. The floating-point state lies above it.
struct signal_frame {
    uint64_t return_address;
    struct ucontext context;
    siginfo_t info;
};
