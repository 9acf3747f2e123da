// A USDT probe's semaphore counts those who trace it. The program works out costly arguments only where it is not zero.
#include "runtime.h"

// `is_raised` is the state to bring the patch set's semaphores to.
void set_semaphores(struct patch_set *set, bool is_raised)
{
    if (set->semaphores_raised == is_raised)
        return;
    set->semaphores_raised = is_raised;
    for (uint64_t index = 0; index < set->semaphore_count; index++)
        __atomic_fetch_add(set->semaphores[index], is_raised ? 1 : -1, __ATOMIC_RELAXED);
}
