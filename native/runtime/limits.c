// The host raises a process's limits on address space and data by what the run maps. This keeps them in step.
#include "runtime.h"

#include <linux/mman.h>
#include <linux/resource.h>

enum {
    // A program may set a limit of its own under a run, if the run's memory is at most this part of it.
    NEGLIGIBLE_PART = 64,
};

static const int RESOURCES[] = {RLIMIT_AS, RLIMIT_DATA};

struct raised_limit raised_limits[COUNT_OF(RESOURCES)];

// Says whether the limit is as it was raised, and not one that the program has set since.
static bool read_raised(uint32_t index, struct rlimit64 *present)
{
    const struct raised_limit *limit = &raised_limits[index];
    return limit->raised_soft && SYSTEM_CALL(__NR_prlimit64, 0, RESOURCES[index], NULL, present) == 0 &&
           present->rlim_cur > limit->soft && present->rlim_cur <= LOAD(limit->raised_soft);
}

void raise_limits(uint64_t size)
{
    struct rlimit64 limit = {0};
    for (uint32_t index = 0; index < COUNT_OF(RESOURCES); index++) {
        if (!read_raised(index, &limit))
            continue;
        limit.rlim_cur = __atomic_add_fetch(&raised_limits[index].raised_soft, size, __ATOMIC_RELAXED);
        limit.rlim_max = max(limit.rlim_max, limit.rlim_cur);
        SYSTEM_CALL(__NR_prlimit64, 0, RESOURCES[index], &limit, NULL);
    }
}

void restore_limits(void)
{
    struct rlimit64 present = {0};
    for (uint32_t index = 0; index < COUNT_OF(RESOURCES); index++) {
        struct rlimit64 original = {raised_limits[index].soft, raised_limits[index].hard};
        if (read_raised(index, &present))
            SYSTEM_CALL(__NR_prlimit64, 0, RESOURCES[index], &original, NULL);
    }
}

bool limits_memory(const struct system_call *call)
{
    const uint64_t *given = call->arguments;
    if ((int)call->number == __NR_mlockall)
        return settings.has_lock_limit;
    bool is_own_prlimit = (int)call->number == __NR_prlimit64 && (int)given[0] == 0;
    if (!is_own_prlimit && (int)call->number != __NR_setrlimit)
        return false;
    given += is_own_prlimit;
    struct rlimit64 wanted = {0};
    uint64_t mapped = settings.buffer_size + (runtime_end - runtime_start);
    return ((int)given[0] == RLIMIT_AS || (int)given[0] == RLIMIT_DATA) && given[1] &&
           copy_by_kernel(&wanted, given[1], sizeof wanted) && wanted.rlim_cur / NEGLIGIBLE_PART < mapped;
}
