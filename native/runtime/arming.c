// What the guardian has a thread do inside the process, as patches go in and come out. All other threads are held.
#include "../common/patches.h"
#include "breakpoints.h"
#include "guard.h"

#include <linux/mman.h>

enum {
    AGENT_POLL_STEP = 20 * MICROSECOND,
    // For where both the host and the guardian have died.
    LONGEST_SERVICE_SECONDS = 15,
};

struct agent_call agent_call;

static bool read_own_code(const struct code_access *access, void *to, uint64_t from, uint64_t size)
{
    (void)access;
    return copy_by_kernel(to, from, size);
}

// A mapping is made writable as a whole, or the kernel would keep the pages that never were as mappings of their own.
static long write_own_code(const struct code_access *access, uint64_t to, const void *from, uint64_t size)
{
    const struct patch_set *set = access->context;
    long error = 0;
    for (const struct code_mapping *mapping = set->mappings; mapping < set->mappings + set->mapping_count; mapping++) {
        uint64_t start = max(to, mapping->start);
        uint64_t end = min(to + size, mapping->start + mapping->size);
        if (error || start >= end)
            continue;
        bool is_writable = protect_code(mapping, PROT_WRITE) == 0;
        error = write_code(mapping, start, (const uint8_t *)from + (start - to), end - start);
        if (is_writable)
            protect_code(mapping, 0);
    }
    return error;
}

static long change_own_code(const struct patch_set *set, enum patching patching)
{
    return change_patches(&(struct code_access){read_own_code, write_own_code, set}, set, patching);
}

// On the agent's thread.
long place_independent(const struct patch_set *set)
{
    return change_own_code(set, PLACE_INDEPENDENT);
}

long place_dependent(const struct patch_set *set)
{
    return change_own_code(set, PLACE_DEPENDENT);
}

// Before the patches of the listed patch sets are placed.
long begin_tracing(bool has_generated_call)
{
    // A forked child inherits this, and opens its gate itself if it is fit to join the run.
    static bool has_begun;
    guard_install();
    if (has_generated_call)
        stop_faulting();
    if (!has_begun) {
        has_begun = true;
        STORE(gate.writers, settings.writers);
        STORE(gate.was_opened, true);
    }
    for (struct patch_set *set = settings.patch_sets; set; set = set->next)
        if (!set->is_retired)
            set_semaphores(set, true);
    return lay_breakpoints();
}

// A withdrawn patch tells nothing: a library that was loaded again has the same bytes.
static bool is_still_loaded(const struct patch_set *set)
{
    for (const struct patch *patch = set->patches; patch < set->patches + set->patch_count; patch++) {
        uint8_t found[MAX_PATCH];
        if (!(patch->flags & PATCH_WITHDRAWN))
            return copy_by_kernel(found, patch->address, patch->length) &&
                   same_bytes(found, patch->replacement, patch->length);
    }
    return false;
}

// Before all patches are undone.
long end_tracing(void)
{
    for (struct patch_set *set = settings.patch_sets; set; set = set->next) {
        // Where the library has been unloaded, the memory is no longer a semaphore.
        if (set->semaphores_raised && is_still_loaded(set))
            set_semaphores(set, false);
        set->semaphores_raised = false;
    }
    return lift_breakpoints();
}

// For a process that has no host to ask, and is about to do what a traced one must not.
void leave_by_itself(void)
{
    sigset_t others = ~SYNCHRONOUS_SIGNALS;
    sigset_t mask = 0;
    change_mask(SIG_BLOCK, &others, &mask);
    STORE(gate.was_opened, true);
    STORE(gate.writers, NULL);
    long error = end_tracing();
    for (struct patch_set *set = settings.patch_sets; set && !error; set = set->next) {
        error = set->is_retired ? 0 : change_own_code(set, UNDO_PATCHES);
        set->is_retired = !error;
    }
    const struct thread *thread = this_thread();
    bool is_deferring = thread && thread->stack.deferred_count > 0;
    if (!error) {
        guard_remove(is_deferring, 0);
        release_thread();
        settings.run = 0;
    }
    mask |= !error && !is_deferring && (thread_marks() & MARK_TRAP_BLOCKED) ? SIGNAL_BIT(SIGTRAP) : 0;
    change_mask(SIG_SETMASK, &mask, NULL);
}

// While the agent's thread is here it holds no lock, so the guardian may hold every other thread. The host, or
// whoever takes the run out, ends this by clearing `is_serving`.
void serve_guardian(void)
{
    // Frida needed these to come in. Left open, they would take one that is sent to the program and blocked by it.
    sigset_t faults = FAULT_SIGNALS | (settings.guard_level == GUARD_TRAPS ? 0 : SIGNAL_BIT(SIGTRAP));
    change_mask(SIG_BLOCK, &faults, NULL);
    STORE(agent_call.is_serving, true);
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + LONGEST_SERVICE_SECONDS * (int64_t)SECOND;
    while (LOAD(agent_call.is_serving) && clock_reading(MONOTONIC_CLOCK) < deadline) {
        long (*function)(uint64_t) = (long (*)(uint64_t))LOAD(agent_call.function);
        if (!function) {
            nap(AGENT_POLL_STEP);
            continue;
        }
        agent_call.result = function(agent_call.argument);
        STORE(agent_call.function, 0);
    }
}
