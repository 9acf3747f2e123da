// A tripwire is a trap that goes off once: its handler sets a bit in the shared buffer, and puts the program's byte
// back.
#pragma once

#include "runtime.h"

// These two give a negated error number, or zero. A table that fails does not keep the others from their turn.
long lay_tripwires(void);
long lift_tripwires(void);

// Says whether the trap at this address is a tripwire. If so, the thread is to go on from that same address.
bool take_tripwire(uint64_t address);
