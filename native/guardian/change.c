// Placing patches, and swapping them for others. All that can be is done while the program runs; then its threads are
// held, any that stands where the code changes is moved, and the bytes are written.
#include "../common/patches.h"
#include "guardian.h"

enum {
    AGENT_POLL_STEP = 10 * MICROSECOND,
};

static const int64_t AGENT_PATIENCE = 5L * SECOND;
static const int64_t STRAGGLER_PATIENCE = SECOND;
static const int64_t HANDLER_PATIENCE = 10 * MILLISECOND;

static const struct code_change *change;
static bool uses_thread_blocks;
static bool has_generated_call;
static struct loaded_set *undone;
static struct loaded_set *placed;
// All that the runtime listed before the change.
static struct loaded_set *listed;
// Those that have been seen, by their hash. Null where they need no check.
static uint64_t *thread_blocks;

// ---- Threads.

// A static program makes its first only after it has started.
static void lend_thread_block(struct held *thread)
{
    thread->registers.fs_base = process.runtime.first_thread_block;
    set_registers(thread);
}

// A hit keeps two registers in its thread's control block, so no two threads may have the same.
static void check_thread_block(const struct held *thread)
{
    uint64_t *seen = &thread_blocks[first_thread_slot(thread->registers.fs_base)];
    if (*seen == thread->registers.fs_base)
        fail(FAILURE_SHARED_THREAD_BLOCK, thread->tid, 0);
    *seen = thread->registers.fs_base;
}

// The part of the signal guard that only ptrace can do: the masks and marks of threads that are running already.
static void admit_guard(struct held *thread, struct found_frame *frames)
{
    const sigset_t trap = SIGNAL_BIT(SIGTRAP);
    sigset_t mask = change->guard_after == GUARD_TRAPS ? signal_mask_of(thread) : 0;
    // What a handler blocks ends with it, so the outermost frame says what the program has chosen.
    sigset_t outermost = mask;
    uint64_t marks = thread->registers.gs_base & MARK_AGENT;
    for (; frames; frames = frames->next) {
        struct ucontext *context = &frames->frame.context;
        outermost = context->uc_sigmask;
        marks |= context->uc_sigmask & FAULT_SIGNALS ? MARK_NEVER_FAULT : 0;
        // Its return would take our alternate stack away again.
        context->uc_stack.ss_flags |= context->uc_stack.ss_flags & SS_AUTODISARM ? 0 : INVALID_STACK_FLAG;
        store_frame(frames);
    }
    marks |= outermost & mask & trap ? MARK_TRAP_BLOCKED : 0;
    if (thread->registers.gs_base <= ALL_MARKS && thread->registers.gs_base != marks) {
        thread->registers.gs_base = marks;
        set_registers(thread);
    }
    // Frida needed these to come in. Left open, they would take one that is sent to the program and blocked by it.
    if (marks & MARK_AGENT)
        set_signal_mask(thread, signal_mask_of(thread) | FAULT_SIGNALS | trap);
}

static void unblock_trap(struct held *thread)
{
    for (struct found_frame *found = thread->frames; found; found = found->next) {
        found->frame.context.uc_sigmask &= ~SIGNAL_BIT(SIGTRAP);
        store_frame(found);
    }
    sigset_t mask = signal_mask_of(thread);
    if (mask & SIGNAL_BIT(SIGTRAP))
        set_signal_mask(thread, mask & ~SIGNAL_BIT(SIGTRAP));
}

static uint64_t out_of_undone(uint64_t pc)
{
    return change->only_withdrawn ? 0 : off_island(undone, pc);
}

static uint64_t into_placed(uint64_t pc)
{
    uint64_t found = 0;
    for (const struct loaded_set *loaded = placed; loaded && !found; loaded = loaded->next)
        found = entrance_for(&loaded->set, pc, 1U << POINT_INSIDE | 1U << POINT_SYSTEM_CALL);
    return found;
}

// Its first act is to block every signal.
static bool is_in_guards_handler(const struct held *thread)
{
    const sigset_t unblockable = SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP);
    return is_in_runtime(thread->registers.rip) &&
           ((signal_mask_of(thread) | unblockable) == ~0UL || is_frame_at(thread->registers.rsp));
}

// The hook on the return from Go's preemption may have judged that return by the old patches.
static bool returns_into_change(const struct held *thread)
{
    uint64_t address = 0;
    return READ(address, program_stack_from(thread->registers.rsp)) &&
           (into_placed(address) || is_in_sets(listed, address));
}

// The guard's handler may be about to send a thread to where the old patches had it go. And a hook may be about to let
// it block a signal that the guard did not need when it looked. A thread that waits, or reads memory, does neither.
static bool is_in_the_way(const struct held *thread)
{
    uint64_t pc = thread->registers.rip;
    uint64_t call = system_call_of(thread);
    if (call == __NR_clock_nanosleep || call == __NR_restart_syscall || call == __NR_ppoll ||
        call == __NR_process_vm_readv)
        return false;
    bool is_guard_rising = change->guard_after != change->guard_before;
    return (is_in_runtime(pc) || is_in_sets(listed, pc)) &&
           (is_guard_rising || is_in_guards_handler(thread) || returns_into_change(thread));
}

// The frame would be moved to a trampoline, and the handler may yet look at it.
static bool handles_signal_from_patch(const struct held *thread)
{
    const struct found_frame *found = find_frames(thread);
    while (found && !into_placed(found->frame.context.uc_mcontext.rip))
        found = found->next;
    return found;
}

// A handler of faults does look: Go's makes a panic of a fault only at an address that it knows.
static int64_t patience_for(const struct found_frame *innermost)
{
    const struct signal_frame *frame = &innermost->frame;
    int signal = frame->info.si_signo;
    bool is_fault = (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE) && SI_FROMKERNEL(&frame->info);
    return is_fault && !is_diverted(frame->context.uc_mcontext.ss) ? STRAGGLER_PATIENCE : HANDLER_PATIENCE;
}

static void prepare_thread(struct held *thread)
{
    bool is_swap = change->undone_count > 0 && !change->only_withdrawn;
    if (is_swap && run_while(thread, is_in_the_way, clock_reading(MONOTONIC_CLOCK) + STRAGGLER_PATIENCE))
        fail(FAILURE_BUSY, thread->tid, 0);
    thread->frames = change->only_withdrawn ? NULL : find_frames(thread);
    if (thread->frames && system_call_of(thread) == (uint64_t)NO_SYSTEM_CALL && handles_signal_from_patch(thread)) {
        run_while(thread, handles_signal_from_patch, clock_reading(MONOTONIC_CLOCK) + patience_for(thread->frames));
        thread->frames = find_frames(thread);
    }
    if (uses_thread_blocks && thread->registers.fs_base == 0)
        lend_thread_block(thread);
    if (thread_blocks)
        check_thread_block(thread);
}

// Once its restorer is hooked, a handler can have the program's own address back: the hook will move the frame. A
// thread that is in our code may have passed an older hook already.
static void leave_frames_to_hook(struct held *thread)
{
    if (is_in_runtime(thread->registers.rip) || is_in_sets(listed, thread->registers.rip))
        return;
    for (struct found_frame *found = thread->frames; found; found = found->next) {
        const struct loaded_set *loaded = found->moved_from ? placed : NULL;
        while (loaded && !patch_at(&loaded->set, found->frame.return_address + RESTORER_PREFIX_SIZE))
            loaded = loaded->next;
        if (!loaded)
            continue;
        found->frame.context.uc_mcontext.rip = found->moved_from;
        store_frame(found);
    }
}

// ---- The change.

// On the agent's thread if there is one, and otherwise on any.
static long call_routine(struct held *any, uint64_t routine, uint64_t argument)
{
    long result = -ESRCH;
    if (!change->agent_tid)
        return call_runtime(any, routine, argument, &result), result;
    uint64_t address = process.runtime.agent_call;
    struct agent_call call = {.function = routine};
    WRITE(address + offsetof(struct agent_call, argument), argument);
    WRITE(address + offsetof(struct agent_call, function), routine);
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + AGENT_PATIENCE;
    while (READ(call, address) && call.function && clock_reading(MONOTONIC_CLOCK) < deadline)
        nap(AGENT_POLL_STEP);
    return !call.function && READ(call, address) ? call.result : -ETIMEDOUT;
}

static long change_each(struct held *any, const struct loaded_set *sets, enum patching patching)
{
    long error = 0;
    bool is_for_agent = change->agent_tid && (patching == PLACE_INDEPENDENT || patching == PLACE_DEPENDENT);
    uint64_t routine =
        patching == PLACE_DEPENDENT ? process.runtime.place_dependent : process.runtime.place_independent;
    for (; sets && !error; sets = sets->next)
        error = is_for_agent ? call_routine(any, routine, sets->address) : change_set(sets, patching);
    return error;
}

// After a failure the old patches are in place again.
static long undo_old_patches(struct held *any)
{
    const struct runtime *runtime = &process.runtime;
    if (change->only_withdrawn)
        return change_each(any, undone, UNDO_WITHDRAWN_PATCHES);
    FOR_EACH_IN_USE(thread)
    {
        move_thread(thread, thread->frames, out_of_undone);
    }
    long error = call_routine(any, runtime->end_tracing, 0) ?: change_each(any, undone, UNDO_PATCHES) ?: change_each(any, placed, CHECK_PATCHES);
    if (error) {
        call_routine(any, runtime->begin_tracing, 0);
        change_each(any, undone, PLACE_INDEPENDENT);
        change_each(any, undone, PLACE_DEPENDENT);
    }
    return error;
}

static void swap_code(struct held *any, const struct poke *pokes)
{
    long error = undone ? undo_old_patches(any) : 0;
    if (error || change->only_withdrawn)
        return (void)(error && fail(FAILURE_CODE, any->tid, error));
    for (const struct poke *poke = pokes; poke < pokes + change->poke_count; poke++)
        write_memory(poke->address, &poke->value, min(poke->size, WORD));
    bool is_guard_rising = change->guard_after != change->guard_before;
    // Before the patches, so that no thread can be caught out if we die between the two.
    FOR_EACH_IN_USE(thread)
    {
        if (is_guard_rising)
            admit_guard(thread, thread->frames);
        move_thread(thread, thread->frames, into_placed);
    }
    error = call_routine(any, process.runtime.begin_tracing, has_generated_call);
    // A thread's first trap must find our alternate stack. For a jump, the thread sees to that itself, unless it is in
    // a handler: that may be running on the program's alternate stack, where a new frame would overwrite it.
    FOR_EACH_IN_USE(thread)
    {
        if (!error && is_guard_rising && (change->guard_after == GUARD_TRAPS || thread->frames))
            call_runtime(thread, process.runtime.adopt_thread, 0, NULL);
    }
    // If we die, the program must find its masks as it set them: so first the hooks that hide the change, and last the
    // traps that need it.
    error = error ?: change_each(any, placed, PLACE_INDEPENDENT);
    FOR_EACH_IN_USE(thread)
    {
        if (!error && is_guard_rising && change->guard_after == GUARD_TRAPS)
            unblock_trap(thread);
        if (!error)
            leave_frames_to_hook(thread);
    }
    if (error || (error = change_each(any, placed, PLACE_DEPENDENT)))
        fail(FAILURE_CODE, any->tid, error);
}

// The host unmaps the retired patch sets that no thread is in.
static void report_program_counters(void)
{
    uint64_t count = 0;
    FOR_EACH_IN_USE(thread)
    {
        count++;
        for (const struct found_frame *found = thread->frames; found; found = found->next)
            count++;
    }
    uint64_t *pcs = reply_payload = allocate(count * sizeof *pcs);
    reply.payload_size = pcs ? count * sizeof *pcs : 0;
    FOR_EACH_IN_USE(thread)
    {
        if (!pcs)
            return;
        *pcs++ = thread->registers.rip;
        for (const struct found_frame *found = thread->frames; found; found = found->next)
            *pcs++ = found->frame.context.uc_mcontext.rip;
    }
}

static bool load_sets(struct loaded_set **first, const uint64_t *addresses, uint32_t count, bool with_points)
{
    for (*first = NULL; count > 0; count--, first = &(*first)->next)
        if (!(*first = load_set(*addresses++, with_points)))
            return false;
    return true;
}

static bool has_hook(uint64_t address)
{
    return into_placed(address);
}

// A trap cannot do without the guard, but a read through a pointer can.
static bool check_generated_code(void)
{
    uint64_t call = change->guard_after != change->guard_before ? find_generated_signal_call(has_hook) : 0;
    has_generated_call = call;
    return call && change->guard_after == GUARD_TRAPS ? fail(FAILURE_GENERATED_CALL, process.pid, (int64_t)call) : true;
}

static bool prepare_code(const uint64_t *addresses)
{
    if (!load_sets(&undone, addresses, change->undone_count, false) || !load_listed_sets(&listed) ||
        !load_sets(&placed, addresses + change->undone_count, change->placed_count, true) || !check_generated_code())
        return false;
    long error = undone ? 0 : change_each(NULL, placed, CHECK_PATCHES);
    for (const struct loaded_set *loaded = placed; loaded && !undone && !error; loaded = loaded->next)
        touch_pages(loaded);
    return error ? fail(FAILURE_CODE, process.pid, error) : true;
}

void change_code(const struct order *order, const uint8_t *payload)
{
    change = (const struct code_change *)payload;
    const uint64_t *addresses = (const uint64_t *)(change + 1);
    struct settings settings;
    uint32_t tid_offset = 0;
    if (!READ(settings, process.runtime.settings) || !READ(tid_offset, process.runtime.tid_offset))
        return (void)fail(FAILURE_ENDED, process.pid, 0);
    if (!prepare_code(addresses))
        return;
    bool is_first = change->buffer != 0;
    uses_thread_blocks = is_first && (settings.has_thread_stacks || tid_offset);
    thread_blocks = is_first && settings.has_thread_stacks ? allocate(sizeof *thread_blocks << THREAD_SLOT_BITS) : NULL;
    long buffer = is_first ? open_host_descriptor(change->buffer) : 0;
    struct held *only = change->holds_all ? NULL : hold_thread(order->tid, false);
    if (only)
        prepare_thread(only);
    else if (change->holds_all)
        hold_all_threads(change->agent_tid, prepare_thread);
    struct held *any = reply.failure ? NULL : thread_for_calls();
    if (any && (!is_first || share_buffer(any, buffer)))
        swap_code(any, (const struct poke *)(addresses + change->undone_count + change->placed_count));
    if (!is_first && !reply.failure)
        report_program_counters();
    release_all(process.pid, HELD_BRIEFLY);
    if (buffer > 0)
        SYSTEM_CALL(__NR_close, buffer);
}
