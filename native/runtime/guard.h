// The signal guard lets hits survive faults, traps and signals, while the program sees the handlers, masks, stacks and
// addresses that it would have seen. guard.c keeps what the program has set, and delivery.c runs its handlers.
#pragma once

#include "threads.h"

#pragma GCC visibility push(hidden)

#define NEEDED_BY_HITS (FAULT_SIGNALS | SIGNAL_BIT(SIGTRAP))

// What the kernel is given in place of the program's handlers.
void signal_entry(int signal);
void signal_return(void);

bool guard_is_in(void);
void guard_install(void);
// With `keeps_hits_safe`, the handlers are left, since a hit under way needs them.
// Says whether a handler that the guard does not know may still call it, or a diverted context still need it.
long guard_remove(bool keeps_hits_safe, int32_t ended_diversions);
// The contexts that the guard has diverted, and that have not been resumed yet.
extern int32_t diversions;
// Whether the system call in these registers must not be made without the guard's hook.
bool may_need_guard(const struct sigcontext *registers);
// Whether the kernel has the guard's handler for this signal.
bool guard_handles(int signal);
// All the signals for which it should have.
sigset_t guarded_signals(void);
struct sigaction program_action(int signal);
// The same, for a signal that has arrived. A handler for one signal only is reset.
struct sigaction take_program_action(int signal);
// Keeps a SIGTRAP that was sent while the program has it blocked, until it is unblocked.
void keep_blocked_trap(const siginfo_t *info);
// Those that are only pretended to be blocked.
sigset_t hidden_signals(void);
// Does to the pretended state of SIGTRAP what sigprocmask would. `named` says that its set has the signal.
void mark_trap_blocking(long how, bool named);
// In delivery.c: the hook on rt_sigreturn, and whether it has anything to do for the context at that address.
void before_sigreturn(const struct thread *thread, struct ucontext *context);
bool may_need_return_hook(uint64_t context);
// To this thread.
void raise_signal(int signal, const siginfo_t *info);

static inline long change_mask(long how, const sigset_t *wanted, sigset_t *previous)
{
    return SYSTEM_CALL(__NR_rt_sigprocmask, how, wanted, previous, MASK_SIZE);
}

static inline long change_action(int signal, const struct sigaction *wanted, struct sigaction *previous)
{
    return SYSTEM_CALL(__NR_rt_sigaction, signal, wanted, previous, MASK_SIZE);
}

static inline bool is_function(__sighandler_t handler)
{
    return handler != SIG_DFL && handler != SIG_IGN;
}

#pragma GCC visibility pop
