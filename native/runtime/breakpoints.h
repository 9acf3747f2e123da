// A one-shot breakpoint is a trap that goes off once: its handler sets a bit in the shared buffer, and puts the
// program's byte back.
#pragma once

#include "runtime.h"

// These two give a negated error number, or zero. A table that fails does not keep the others from their turn.
long lay_breakpoints(void);
long lift_breakpoints(void);

// Says whether the trap at this address is a one-shot breakpoint. If so, the thread is to go on from that same address.
bool take_breakpoint(uint64_t address);
