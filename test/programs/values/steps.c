// Takes a signal at every instruction of two calls into libc: in the PLT, the loader's resolver and the vDSO.
#include "keep.h"

#include <signal.h>
#include <time.h>

enum {
    TRAP_FLAG = 0x100
};

CALLED void stepped(int signal)
{
    KEEP(signal);
}

CALLED void calls(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

// Written out, so that the unwind data follows the push.
#define TOGGLE_STEPPING()                                                                                              \
    __asm__ volatile("pushfq; .cfi_adjust_cfa_offset 8; xorq %0, (%%rsp); popfq; .cfi_adjust_cfa_offset -8"            \
                     :                                                                                                 \
                     : "i"(TRAP_FLAG)                                                                                  \
                     : "memory")

int main(void)
{
    signal(SIGTRAP, stepped);
    TOGGLE_STEPPING();
    calls();
    TOGGLE_STEPPING();
}
