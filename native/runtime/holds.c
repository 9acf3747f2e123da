// The waits of the program's threads for an agent script. Each ends with the script, the run or the host.
#include "holds.h"

#include <linux/futex.h>

enum {
    // Only the script wakes a held thread, so it looks this often for the other reasons to go on.
    HOLD_STEP = 10 * MILLISECOND,
};

struct holds holds LARGE_TABLE;

static uint32_t *slot_of(uint32_t ticket)
{
    return &holds.tickets[ticket % HOLD_SLOTS];
}

// A child has a copy of `holds`, or under vfork the very same, but not the script's thread.
bool has_script(void)
{
    return LOAD(holds.pid) && settings.run && LOAD(holds.pid) == SYSTEM_CALL(__NR_getpid);
}

// Before the record is published, so that the script finds the slot taken. A ticket of zero says that it does not wait.
void open_hold(uint64_t *recorded)
{
    for (int tries = has_script() && !LOAD(holds.is_closed) ? HOLD_SLOTS : 0; tries > 0; tries--) {
        uint32_t ticket = __atomic_add_fetch(&holds.last_ticket, 1, __ATOMIC_RELAXED);
        if (ticket != 0 && SWAP_IF(*slot_of(ticket), 0, ticket)) {
            *recorded = ticket;
            return;
        }
    }
}

void await_release(uint32_t ticket, uint32_t limit_ms)
{
    if (ticket == 0)
        return;
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + (int64_t)limit_ms * MILLISECOND;
    while (LOAD(*slot_of(ticket)) == ticket && LOAD(holds.pid) && host_will_answer()) {
        int64_t left = deadline - clock_reading(MONOTONIC_CLOCK);
        struct __kernel_timespec span = {.tv_nsec = left < HOLD_STEP ? left : HOLD_STEP};
        if (left <= 0 || SYSTEM_CALL(__NR_futex, slot_of(ticket), FUTEX_WAIT_PRIVATE, ticket, &span) == -EPERM)
            break;
    }
    SWAP_IF(*slot_of(ticket), ticket, 0);
}

// On the agent's thread.
void release_hold(uint32_t ticket)
{
    if (SWAP_IF(*slot_of(ticket), ticket, 0))
        SYSTEM_CALL(__NR_futex, slot_of(ticket), FUTEX_WAKE_PRIVATE, 1);
}

void await_script(void)
{
    if (!has_script() || (thread_marks() & MARK_AGENT))
        return;
    STORE(settings.control->awaits_script, true);
    while (LOAD(holds.pid) && host_will_answer())
        nap(MILLISECOND);
}
