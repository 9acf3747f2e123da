// Lends its fs register out for a moment, as an emulator does, through syscall(2).
#include "harm.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

static char block[PAGE];

TRACED void lend(void *base)
{
    void *volatile own = __builtin_thread_pointer();
    syscall(SYS_arch_prctl, ARCH_SET_FS, base);
    syscall(SYS_arch_prctl, ARCH_SET_FS, own);
}

int main(void)
{
    for (say_ready(); next_round();) {
        lend(block);
        lend(NULL);
        REQUIRE(memcmp(block, (char[PAGE]){0}, PAGE) == 0);
    }
}
