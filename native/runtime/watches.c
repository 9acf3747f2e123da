// Watched memory. The processor raises SIGTRAP after a store, so the old value is a copy from the store before.
// It does not see the kernel's stores; those are looked for after each system call.
#include "events.h"
#include "points.h"

enum {
    PERF_TRAP = 6,
    // Signals merge, so one store that reaches two watches raises just one.
    WIDEST_STORE = 64,
    LOCK_STEP = 20 * MICROSECOND,
    // A lock's holder may have been left behind by a longjmp. And another thread's store has its signal within this.
    PATIENCE = 50 * MILLISECOND,
    STEP_PATIENCE = MILLISECOND,
};

static bool read_value(const struct watch *watch, uint64_t *value)
{
    for (int word = 0; word < WATCHED_WORDS; word++)
        value[word] = 0;
    return read_bytes(value, watch->address, watch->length) == watch->length;
}

static bool has_changed(const struct watch *watch)
{
    uint64_t value[WATCHED_WORDS];
    bool differs = false;
    if (read_value(watch, value))
        for (int word = 0; word < WATCHED_WORDS; word++)
            differs |= value[word] != LOAD(watch->value[word]);
    return differs;
}

// `pc` is zero where it is not known who made the change.
static void record_change(signal_probe_code signal_probe, struct watch *watch, struct ucontext *context, uint64_t pc,
                          bool if_changed)
{
    for (int waited = 0; !SWAP_IF(watch->lock, 0, 1) && waited < PATIENCE; waited += LOCK_STEP)
        nap(LOCK_STEP);
    struct event event = {.cause = watch->cause, .pc = pc};
    if ((!if_changed || has_changed(watch)) && read_value(watch, event.new_value)) {
        for (int word = 0; word < WATCHED_WORDS; word++) {
            event.old_value[word] = watch->value[word];
            STORE(watch->value[word], event.new_value[word]);
        }
        INCREMENT(watch->changes);
        record_event(signal_probe, context, &event);
    }
    STORE(watch->lock, 0);
}

// After each system call. Where this holds, the trampoline raises SIGTRAP to have the change recorded.
bool watches_have_changed(void)
{
    const struct patch_set *set = LOAD(gate.is_watched) && guard_takes_traps() ? set_with_signal_probe() : NULL;
    for (uint64_t index = 0; set && !(thread_marks() & MARK_AGENT) && index < set->watch_count; index++)
        if (has_changed(&set->watches[index]))
            return LOAD(gate.writers) != NULL;
    return false;
}

// Whether the system call that has just returned was given the watched memory.
static bool was_argument(const struct watch *watch, const struct sigcontext *call)
{
    uint64_t arguments[] = {call->rdi, call->rsi, call->rdx, call->r10, call->r8, call->r9};
    uint64_t reach = (int64_t)call->rax > WIDEST_STORE ? call->rax : WIDEST_STORE;
    bool was = false;
    for (size_t index = 0; index < sizeof arguments / sizeof *arguments; index++)
        was |= watch->address + watch->length - 1 - arguments[index] < reach + watch->length;
    return was;
}

// Another thread may have made the change, and be about to record it.
static bool stays_unexplained(const struct watch *watch, int64_t patience)
{
    uint64_t changes = LOAD(watch->changes);
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + patience;
    while (LOAD(watch->changes) == changes && has_changed(watch)) {
        if (clock_reading(MONOTONIC_CLOCK) > deadline)
            return true;
        nap(LOCK_STEP);
    }
    return false;
}

static void take_watches(const struct patch_set *set, const siginfo_t *info, struct ucontext *context)
{
    uint64_t pc = program_address(context->uc_mcontext.rip);
    for (struct watch *watch = set->watches; watch < set->watches + set->watch_count; watch++) {
        uint64_t offset = (uint64_t)info->si_addr - watch->address;
        if (info->si_code == PERF_TRAP) {
            if (offset + WIDEST_STORE < watch->length + 2 * WIDEST_STORE)
                record_change(set->signal_probe, watch, context, pc, offset >= watch->length);
        } else if (info->si_code == TRAP_TRACE) {
            if (stays_unexplained(watch, STEP_PATIENCE))
                record_change(set->signal_probe, watch, context, pc, true);
        } else if (was_argument(watch, &context->uc_mcontext)) {
            record_change(set->signal_probe, watch, context, pc, true);
        } else if (stays_unexplained(watch, PATIENCE)) {
            record_change(set->signal_probe, watch, context, 0, true);
        }
    }
}

bool take_watch(const siginfo_t *info, struct ucontext *context)
{
    bool is_store = info->si_code == PERF_TRAP && info->si_perf_data == WATCH_SIGNATURE;
    bool is_ours = is_store || (info->si_code == SI_KERNEL && set_holding(context->uc_mcontext.rip));
    // A step's signal swallows that of the store that it made.
    if (!is_ours && !(info->si_code == TRAP_TRACE && LOAD(gate.is_watched)))
        return false;
    const struct patch_set *set = set_with_signal_probe();
    uint64_t marks = thread_marks();
    change_marks(MARK_NEVER_FAULT, 0);
    if (set)
        take_watches(set, info, context);
    change_marks(0, MARK_NEVER_FAULT & ~marks);
    return is_ours;
}
