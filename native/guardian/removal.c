// Takes a run out of a process. It needs nothing but the process's own memory, so it serves at the end of a run, after
// the host has died, and for what an earlier run has left. It may be repeated.
#include "../common/patches.h"
#include "guardian.h"

// A hit takes far less. A thread that is still in our code after this long is left there, so that the others go on.
static const int64_t STRAGGLER_PATIENCE = 100 * MILLISECOND;

static struct loaded_set *sets;
static struct settings settings;
static bool is_occupied;
static uint32_t ended_diversions;

static bool is_ours(uint64_t pc)
{
    return is_in_runtime(pc) || is_in_sets(sets, pc);
}

// Where the runtime keeps its record of the thread. Zero where it has none.
static uint64_t record_of(const struct held *thread)
{
    uint64_t base = thread->registers.fs_base;
    struct thread_slot slot = {0};
    for (uint32_t index = first_thread_slot(base); settings.has_thread_stacks; index++)
        if (!READ(slot, process.runtime.thread_slots + index % (1 << THREAD_SLOT_BITS) * sizeof slot) ||
            slot.fs_base == base || slot.fs_base == 0)
            break;
    return (uint64_t)slot.thread;
}

// One that is being stepped towards a deferred signal may be outside, on the first instruction of another handler.
// Only the bootstrap thread's code waits in ppoll. Such a thread is in no hit, and the host keeps the runtime mapped
// for it.
static bool is_inside(const struct held *thread)
{
    struct hit_stack stack = {0};
    uint64_t record = thread->registers.eflags & TRAP_FLAG ? record_of(thread) : 0;
    bool waits_at_bootstrap = is_in_runtime(thread->registers.rip) && system_call_of(thread) == __NR_ppoll;
    return (is_ours(thread->registers.rip) && !waits_at_bootstrap) ||
           (record && READ(stack, record) && stack.deferred_count > 0);
}

static uint64_t out_of_sets(uint64_t pc)
{
    return off_island(sets, pc);
}

static void give_back_alternate_stack(struct held *thread)
{
    if (!thread->has_own_alternate_stack && record_of(thread))
        call_runtime(thread, process.runtime.release_thread, 0, NULL);
    thread->has_own_alternate_stack = true;
}

// Idle threads are held first, so what is done for them here keeps no running thread waiting.
static void prepare_thread(struct held *thread)
{
    thread->frames = find_frames(thread);
    thread->has_own_alternate_stack = false;
    move_thread(thread, thread->frames, out_of_sets);
    if (thread->activity < RUNNING && !is_inside(thread))
        give_back_alternate_stack(thread);
}

static void restore_frames(struct found_frame *found)
{
    for (; found; found = found->next) {
        struct ucontext *context = &found->frame.context;
        struct sigcontext *saved = &context->uc_mcontext;
        is_occupied |= is_ours(saved->rip);
        bool is_stepped = settings.guard_level == GUARD_TRAPS && (saved->eflags & TRAP_FLAG);
        if (!is_diverted(saved->ss) && !is_stepped)
            continue;
        context->uc_sigmask |= is_diverted(saved->ss) && (saved->ss & DIVERTED_UNBLOCKED) ? SIGNAL_BIT(SIGSEGV) : 0;
        ended_diversions += is_diverted(saved->ss);
        saved->ss = USER_STACK_SELECTOR;
        saved->eflags &= is_stepped ? ~(uint64_t)TRAP_FLAG : ~0UL;
        store_frame(found);
    }
}

// Says whether that was done in time.
static bool run_out_of_our_code(struct held *thread, int64_t deadline)
{
    if (!is_inside(thread))
        return true;
    bool is_out = !run_while(thread, is_inside, deadline);
    thread->frames = is_out && thread->stop == STOP_INTERRUPTED ? find_frames(thread) : NULL;
    return is_out;
}

// Gets a thread out of our code, and ends all in it that needs the guard. Says whether that was done in time.
static bool detach_from_guard(struct held *thread, int64_t deadline)
{
    if (!run_out_of_our_code(thread, deadline))
        return false;
    if (thread->stop != STOP_INTERRUPTED)
        return true;
    restore_frames(thread->frames);
    struct registers *registers = &thread->registers;
    bool is_stepped = settings.guard_level == GUARD_TRAPS && (registers->eflags & TRAP_FLAG);
    if (is_diverted(registers->ss) || is_stepped) {
        sigset_t blocked = is_diverted(registers->ss) && (registers->ss & DIVERTED_UNBLOCKED) ? SIGNAL_BIT(SIGSEGV) : 0;
        ended_diversions += is_diverted(registers->ss);
        registers->ss = USER_STACK_SELECTOR;
        registers->eflags &= is_stepped ? ~(uint64_t)TRAP_FLAG : ~0UL;
        set_registers(thread);
        set_signal_mask(thread, signal_mask_of(thread) | blocked);
    }
    give_back_alternate_stack(thread);
    return true;
}

static bool has_blocked_trap(const struct held *thread)
{
    return thread->registers.gs_base <= ALL_MARKS && (thread->registers.gs_base & MARK_TRAP_BLOCKED);
}

static void block_trap_again(struct held *thread)
{
    if (has_blocked_trap(thread))
        set_signal_mask(thread, signal_mask_of(thread) | SIGNAL_BIT(SIGTRAP));
    for (struct found_frame *found = thread->frames; found; found = found->next) {
        uint64_t flags = found->frame.context.uc_flags;
        if ((flags & TRAP_WAS_OPEN) || !((flags & TRAP_WAS_BLOCKED) || has_blocked_trap(thread)))
            continue;
        found->frame.context.uc_sigmask |= SIGNAL_BIT(SIGTRAP);
        store_frame(found);
    }
}

// Gives the thread back its own mask and segment bases.
static void restore_thread(struct held *thread)
{
    struct registers *registers = &thread->registers;
    struct registers before = *registers;
    bool has_marks = registers->gs_base <= ALL_MARKS;
    block_trap_again(thread);
    registers->gs_base &= has_marks ? MARK_AGENT : ~0UL;
    registers->fs_base = registers->fs_base == process.runtime.first_thread_block ? 0 : registers->fs_base;
    if (!same_bytes(&before, registers, sizeof before))
        set_registers(thread);
}

// In case we die, SIGTRAP is blocked again after the traps have gone, and before the hooks that hid its state go.
static long undo_traps(void)
{
    long error = 0;
    for (const struct loaded_set *loaded = sets; loaded && !error; loaded = loaded->next)
        error = loaded->set.is_retired ? 0 : change_set(loaded, UNDO_DEPENDENT);
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + STRAGGLER_PATIENCE;
    FOR_EACH_IN_USE(thread)
    {
        if (!error && has_blocked_trap(thread) && run_out_of_our_code(thread, deadline) &&
            thread->stop == STOP_INTERRUPTED && !(thread->registers.eflags & TRAP_FLAG))
            block_trap_again(thread);
    }
    return error;
}

static bool undo_patches(struct held *any)
{
    long error = 0;
    if (!call_runtime(any, process.runtime.end_tracing, 0, &error))
        return false;
    error = error ?: settings.guard_level == GUARD_TRAPS ? undo_traps() : 0;
    for (const struct loaded_set *loaded = sets; loaded && !error; loaded = loaded->next) {
        uint64_t is_retired = true;
        error = loaded->set.is_retired ? 0 : change_set(loaded, UNDO_PATCHES);
        if (!error)
            WRITE(loaded->address + offsetof(struct patch_set, is_retired), is_retired);
    }
    return error ? fail(FAILURE_CODE, any->tid, error) : true;
}

void remove_run(void)
{
    const struct runtime *runtime = &process.runtime;
    struct gate closed = {.was_opened = true};
    uint32_t is_serving = false;
    is_occupied = false;
    ended_diversions = 0;
    if (!READ(settings, runtime->settings))
        return (void)fail(FAILURE_ENDED, process.pid, 0);
    WRITE(runtime->gate + offsetof(struct gate, was_opened), closed.was_opened);
    WRITE(runtime->agent_call + offsetof(struct agent_call, is_serving), is_serving);
    write_memory(runtime->gate + offsetof(struct gate, writers), &closed.writers, WORD);
    struct held *any = load_listed_sets(&sets) && hold_all_threads(0, prepare_thread) ? thread_for_calls() : NULL;
    if (!any || !undo_patches(any))
        return;
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + STRAGGLER_PATIENCE;
    FOR_EACH_IN_USE(thread)
    {
        is_occupied |= !detach_from_guard(thread, deadline);
    }
    // A thread that is still in our code may yet fault or trap, or have a signal delivered. The host tries again.
    long is_still_called = 0;
    if (!(any = thread_for_calls()) ||
        !call_function(any, runtime->guard_remove, (uint64_t[3]){is_occupied, ended_diversions}, &is_still_called))
        return;
    // Each thread goes on as soon as it has been seen to, and running ones first.
    for (enum activity activity = ACTIVITIES; activity-- > 0;) {
        FOR_EACH_IN_USE(thread)
        {
            if (thread->activity != activity || thread->stop != STOP_INTERRUPTED || is_inside(thread))
                continue;
            restore_thread(thread);
            if (thread->hold == HELD_BRIEFLY)
                release(thread);
        }
    }
    reply.result = is_occupied ? REMOVAL_OCCUPIED : is_still_called ? REMOVAL_RUNTIME_NEEDED : REMOVAL_WHOLE;
}

void unload_runtime(const struct order *order)
{
    struct runtime runtime = process.runtime;
    enum removal removal = order->arguments[0];
    struct held *thread = order->tid ? hold_thread(order->tid, false) : hold_first_thread();
    uint64_t routine = removal == REMOVAL_OCCUPIED ? runtime.go_inert : runtime.unmap_everything;
    if (!thread || !call_runtime(thread, routine, removal != REMOVAL_WHOLE, NULL) || removal != REMOVAL_WHOLE)
        return;
    // The call that unmaps the runtime cannot run on its stack.
    process.runtime = (struct runtime){0};
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS] = {runtime.runtime_start, runtime.runtime_end - runtime.runtime_start};
    if ((thread = hold_first_thread()))
        call_kernel(thread, __NR_munmap, arguments, NULL, &reply.result);
}
