// What the programs here need to stay observable under optimisation.
#pragma once

// A function that is really called, with its arguments where the ABI puts them.
#ifdef __clang__
#define CALLED __attribute__((noinline, weak))
#else
#define CALLED __attribute__((noipa))
#endif

// An instruction of its own for this line, at which `value` is live.
#define KEEP(value) __asm__ volatile("nop" : : "g"(value) : "memory")
