// A USDT probe's semaphore counts those who trace it. The program works out costly arguments only where it is not zero.
#include "runtime.h"

// `is_raised` is the state to bring the part's semaphores to.
void set_semaphores(struct part *part, bool is_raised)
{
    if (part->semaphores_raised == is_raised)
        return;
    part->semaphores_raised = is_raised;
    for (uint64_t index = 0; index < part->semaphore_count; index++)
        __atomic_fetch_add(part->semaphores[index], is_raised ? 1 : -1, __ATOMIC_RELAXED);
}
