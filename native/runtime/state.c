#include "runtime.h"

#include <linux/futex.h>
#include <linux/membarrier.h>

__attribute__((section(".bss.gate"))) struct gate gate;
struct settings settings;
struct door door;

bool host_is_alive(void)
{
    return (LOAD(settings.control->host_mutex[0]) & FUTEX_TID_MASK) != 0;
}

// On return, every other thread sees what this one has stored, as data and as code, and the reverse.
void synchronize_threads(void)
{
    if (SYSTEM_CALL(__NR_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE) != 0)
        nap(MILLISECOND);
}
