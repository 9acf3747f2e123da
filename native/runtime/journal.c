// Placing and undoing patches, on the agent's thread or on a borrowed one. It calls nothing that could be patched.
#include "signals.h"
#include "tripwires.h"

#include <linux/membarrier.h>
#include <linux/mman.h>

enum {
    HEAD_SIZE = 2,
    // The two bytes of a jump to itself, in which a thread spins until the rest of the patch is written.
    JUMP_TO_SELF = 0xfeeb,
    POLL_STEP = 20 * MICROSECOND,
};

enum direction {
    PLACE,
    UNDO
};

typedef uint16_t __attribute__((may_alias, aligned(1))) head;

// The patches whose flags, of those in `mask`, are just `flags`: on their way in, or out.
struct change {
    enum direction direction;
    uint8_t mask;
    uint8_t flags;
    // It is safe only for threads that the host has put out of its way, and the host's death lets go of them.
    bool needs_host;
};

#define FOR_EACH_PATCH(change)                                                                                         \
    for (struct part *part = settings.parts; part; part = part->next)                                                  \
        for (struct patch *patch = part->journal; patch < part->journal + part->journal_length; patch++)               \
            if (!part->is_retired && (patch->flags & (change).mask) == (change).flags)

// On return, every other thread sees the code that this one has stored.
static void synchronize_threads(void)
{
    // Without an agent, code changes only while all other threads are held.
    bool others_may_run = thread_marks() & MARK_AGENT;
    if (others_may_run && SYSTEM_CALL(__NR_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE) != 0)
        nap(MILLISECOND);
}

// The library may have been unloaded, so each page is first read through the kernel. `readable` is the last that was.
static bool holds(const struct patch *patch, const uint8_t *expected, uint64_t *readable)
{
    uint8_t copy[MAX_PATCH] = {0};
    bool is_known = patch->address - *readable <= (uint64_t)PAGE_SIZE - patch->length;
    bool same = is_known || copy_by_kernel(copy, patch->address, patch->length);
    const volatile uint8_t *found = is_known ? (const uint8_t *)patch->address : copy;
    if (same)
        *readable = patch->address - patch->address % PAGE_SIZE;
    for (int index = 0; index < patch->length; index++)
        same &= found[index] == expected[index];
    return same;
}

static long protect_mappings(struct change change, int extra_protection)
{
    long first_error = 0;
    uint64_t last_start = 0;
    FOR_EACH_PATCH(change)
    {
        if (patch->mapping_start == last_start)
            continue;
        last_start = patch->mapping_start;
        long error = SYSTEM_CALL(__NR_mprotect, last_start, patch->mapping_size, patch->protection | extra_protection);
        first_error = first_error ? first_error : error;
    }
    return first_error;
}

static const uint8_t *new_bytes(const struct patch *patch, struct change change)
{
    return change.direction == PLACE ? patch->replacement : patch->original;
}

// From the end, since an island may lie in the bytes of a patch before it.
static void reopen_heads(struct change change)
{
    for (struct part *part = settings.parts; part; part = part->next) {
        for (struct patch *patch = part->journal + part->journal_length; patch-- > part->journal;) {
            const uint8_t *old_bytes = change.direction == PLACE ? patch->original : patch->replacement;
            if (!part->is_retired && (patch->flags & change.mask) == change.flags && patch->length >= HEAD_SIZE)
                *(volatile head *)patch->address = *(const head *)old_bytes;
        }
    }
}

// Once every head is shut no thread can get into the bytes that change, whatever becomes of the host.
static bool shut_heads(struct change change)
{
    FOR_EACH_PATCH(change)
    {
        if (patch->length >= HEAD_SIZE && (!change.needs_host || host_is_alive()))
            *(volatile head *)patch->address = JUMP_TO_SELF;
    }
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (!change.needs_host || host_is_alive())
        return true;
    reopen_heads(change);
    return false;
}

// No thread that arrives at a patch's first byte meets a mixture of old and new.
static void write_code(struct change change)
{
    synchronize_threads();
    FOR_EACH_PATCH(change)
    {
        for (int index = HEAD_SIZE; index < patch->length; index++)
            ((volatile uint8_t *)patch->address)[index] = new_bytes(patch, change)[index];
    }
    synchronize_threads();
    FOR_EACH_PATCH(change)
    {
        if (patch->length < HEAD_SIZE)
            *(volatile uint8_t *)patch->address = *new_bytes(patch, change);
        else
            *(volatile head *)patch->address = *(const head *)new_bytes(patch, change);
    }
    synchronize_threads();
}

// On failure nothing has changed.
static long apply(struct change change)
{
    long error = protect_mappings(change, PROT_WRITE);
    if (!error && !shut_heads(change))
        error = -ESRCH;
    if (!error)
        write_code(change);
    protect_mappings(change, 0);
    if (error)
        return error;
    FOR_EACH_PATCH(change)
    {
        patch->flags = change.direction == PLACE ? patch->flags | PATCH_IN_PLACE : patch->flags & ~PATCH_IN_PLACE;
    }
    return 0;
}

static long place_patches(void)
{
    // A forked child inherits this, and opens its gate itself if it is fit to join the run.
    static bool has_begun;
    struct change all = {PLACE, PATCH_IN_PLACE | PATCH_WITHDRAWN, 0, true};
    uint64_t readable = 0;
    FOR_EACH_PATCH(all)
    {
        if (!holds(patch, patch->original, &readable))
            return -ESTALE;
    }
    guard_install();
    if (!has_begun) {
        has_begun = true;
        STORE(gate.writers, settings.writers);
        STORE(gate.was_opened, true);
    }
    long error = apply(all);
    for (struct part *part = settings.parts; part && !error; part = part->next)
        set_semaphores(part, !part->is_retired);
    return error ? error : lay_tripwires();
}

static long restore_code(uint8_t required_flags, bool needs_host)
{
    struct change placed = {UNDO, required_flags | PATCH_IN_PLACE, required_flags | PATCH_IN_PLACE, needs_host};
    uint64_t readable = 0;
    FOR_EACH_PATCH(placed)
    {
        if (!holds(patch, patch->replacement, &readable))
            patch->flags &= ~PATCH_IN_PLACE;
    }
    return apply(placed);
}

// A withdrawn patch tells nothing: a library that was loaded again has the same bytes.
static bool is_still_loaded(const struct part *part)
{
    uint64_t readable = 0;
    for (const struct patch *patch = part->journal; patch < part->journal + part->journal_length; patch++) {
        if (!(patch->flags & PATCH_WITHDRAWN))
            return holds(patch, patch->replacement, &readable);
    }
    return false;
}

static long lift_patches(uint8_t required_flags, bool needs_host)
{
    long error = lift_tripwires();
    if (error)
        return error;
    for (struct part *part = settings.parts; part; part = part->next) {
        // Where the library has been unloaded, the memory is no longer a semaphore.
        if (part->semaphores_raised && is_still_loaded(part))
            set_semaphores(part, false);
    }
    return restore_code(required_flags, needs_host);
}

static long undo_patches(uint8_t required_flags, bool needs_host)
{
    STORE(gate.was_opened, true);
    STORE(gate.writers, NULL);
    return lift_patches(required_flags, needs_host);
}

// Gives an error number, or zero.
long obey(uint32_t command)
{
    if (command == COMMAND_PATCH)
        return -place_patches();
    if (command == COMMAND_LIFT)
        return -lift_patches(0, true);
    if (command == COMMAND_WITHDRAW)
        return -restore_code(PATCH_WITHDRAWN, false);
    if (command == COMMAND_UNPATCH_LEANING)
        return -undo_patches(PATCH_LEANS, false);
    if (command == COMMAND_UNPATCH)
        return -undo_patches(0, thread_marks() & MARK_AGENT);
    if (command == COMMAND_UNGUARD || command == COMMAND_UNGUARD_PARTLY) {
        guard_remove(command == COMMAND_UNGUARD ? 0 : FAULT_SIGNALS | SIGNAL_BIT(SIGTRAP));
        settings.token = 0;
    }
    return 0;
}

// While the agent's thread is here it holds no lock, so the host may hold every other thread.
void serve_host(void)
{
    struct control *control = settings.control;
    // Frida needed these to come in. Left open, they would take one that is sent to the program and blocked by it.
    sigset_t faults = FAULT_SIGNALS | (settings.guard_level == GUARD_TRAPS ? 0 : SIGNAL_BIT(SIGTRAP));
    SYSTEM_CALL(__NR_rt_sigprocmask, SIG_BLOCK, &faults, NULL, MASK_SIZE);
    STORE(control->server, kernel_tid());
    for (uint32_t command = COMMAND_NONE; command != COMMAND_LEAVE && host_is_alive();) {
        command = LOAD(control->command);
        if (command == COMMAND_NONE) {
            nap(POLL_STEP);
            continue;
        }
        control->result = (int32_t)obey(command);
        if (command == COMMAND_LEAVE)
            STORE(control->server, 0);
        STORE(control->command, COMMAND_NONE);
    }
}

// Undoes everything while the program runs, for when the host is gone.
void abandon_run(void)
{
    go_inert();
    // A thread that is putting a tripwire's byte back would shut a page that a patch is being written to.
    if (has_tripwires() && lift_tripwires() == 0)
        wait_for_stragglers();
    if (undo_patches(PATCH_LEANS, false) != 0)
        return;
    wait_for_stragglers();
    if (undo_patches(0, false) != 0)
        return;
    wait_for_stragglers();
    guard_remove(SIGNAL_BIT(SIGTRAP));
    settings.token = 0;
}
