// A USDT probe's semaphore counts those who trace it. The program works out costly arguments only where it is not zero.
#include "runtime.h"

// `is_raised` is the state to bring the part's semaphores to.
void set_semaphores(struct part *part, bool is_raised)
{
    if (part->semaphores_raised == is_raised)
        return;
    part->semaphores_raised = is_raised;
    for (uint64_t index = 0; index < part->semaphore_count; index++) {
        uint16_t *semaphore = part->semaphores[index];
        uint16_t count = 0;
        // The library may have been unloaded.
        if (copy_by_kernel(&count, (uint64_t)semaphore, sizeof count) && (is_raised || count > 0))
            __atomic_fetch_add(semaphore, is_raised ? 1 : -1, __ATOMIC_RELAXED);
    }
}
