// Hits that arrive as signals, and so have no one address: steps, stores to watched memory, and the program's death.
#pragma once

#include "../common/signals.h"
#include "runtime.h"

#pragma GCC visibility push(hidden)

// Runs a rover on the interrupted thread's registers.
void record_event(rover_code rover, struct ucontext *context, struct event *event);
// The part that has the run's watches and its rover, if any has.
struct part *roving_part(void);
void record_fatal_signal(int signal, const siginfo_t *info, struct ucontext *context);

// These say whether the SIGTRAP was theirs.
bool take_step(const siginfo_t *info, struct ucontext *context);
bool take_watch(const siginfo_t *info, struct ucontext *context);

#pragma GCC visibility pop
