// Hits that arrive as signals, and so have no one address: steps, stores to watched memory, and the program's death.
#pragma once

#include "../common/signals.h"
#include "runtime.h"

#pragma GCC visibility push(hidden)

// Runs a signal probe on the interrupted thread's registers.
void record_event(signal_probe_code signal_probe, struct ucontext *context, struct event *event);
// The part that has the run's watches and its signal probe, if any has.
struct patch_set *set_with_signal_probe(void);
void record_fatal_signal(int signal, const siginfo_t *info, struct ucontext *context);

// These say whether the SIGTRAP was theirs.
bool take_step(const siginfo_t *info, struct ucontext *context);
bool take_watch(const siginfo_t *info, struct ucontext *context);

#pragma GCC visibility pop
