// `while-stepping`: a hit sets the trap flag, and the processor then raises SIGTRAP after each instruction.
#include "events.h"
#include "points.h"

enum {
    STEPPER_COUNT = 4096,
    // A thread may come to a tracepoint again before its steps from the last hit are done.
    STEPPERS_A_THREAD = 16,
    PUSHF_OPCODE = 0x9c,
};

static struct stepper {
    uint32_t tid;
    uint64_t steps_left;
    signal_probe_code signal_probe;
    struct counters *counters;
    uint64_t limit;
    // Of the last step: the program's address, and whether the processor has been anywhere else since.
    uint64_t pc;
    bool is_still_there;
} steppers[STEPPER_COUNT] LARGE_TABLE;

static bool has_stepped;

static struct stepper *candidate(uint32_t tid, uint32_t index)
{
    return &steppers[(tid * STEPPERS_A_THREAD + index) % STEPPER_COUNT];
}

// A tracepoint's limit ends the run only once its last hit's steps are in.
static void stop_at_limit(const struct counters *counters, uint64_t limit)
{
    if (limit && LOAD(counters->begun) >= limit)
        request_stop(STOP_LIMIT);
}

// A signal's handler runs without the flag. It may never return to the steps that it interrupted, and its own are not
// theirs.
static void drop_interrupted_steppers(uint32_t tid)
{
    uint64_t flags;
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; pop %0; lea 128(%%rsp), %%rsp" : "=r"(flags));
    for (uint32_t index = 0; index < STEPPERS_A_THREAD && !(flags & TRAP_FLAG); index++)
        SWAP_IF(candidate(tid, index)->tid, tid, 0);
}

void begin_stepping(signal_probe_code signal_probe, uint64_t count, uint64_t pc, struct counters *counters,
                    uint64_t limit)
{
    uint32_t tid = kernel_tid();
    drop_interrupted_steppers(tid);
    for (uint32_t index = 0; index < STEPPERS_A_THREAD && guard_takes_traps(); index++) {
        struct stepper *stepper = candidate(tid, index);
        if (!SWAP_IF(stepper->tid, 0, tid | WRITER_BUSY))
            continue;
        *stepper = (struct stepper){tid | WRITER_BUSY, count, signal_probe, counters, limit, pc, false};
        STORE(stepper->tid, tid);
        STORE(has_stepped, true);
        __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; orl %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
                         :
                         : "i"(TRAP_FLAG)
                         : "cc", "memory");
        return;
    }
    __atomic_fetch_add(&counters->lost, count, __ATOMIC_RELAXED);
    stop_at_limit(counters, limit);
}

// The program's instruction that is about to run. Zero within tracepin's own code.
static uint64_t instruction_at(uint64_t pc)
{
    const struct patch_set *set = set_holding(pc);
    if (!set)
        return is_in_runtime(pc) ? 0 : short_jump_to(pc) ?: pc;
    const struct point *point = point_at(set, pc);
    return point && kind_of(point) != POINT_CALLING ? set->code_start + point->program : 0;
}

// A child would inherit the flag, and the program would keep what it pushed.
static bool would_take_flag(uint64_t pc)
{
    uint16_t opcode = 0;
    copy_by_kernel(&opcode, pc, sizeof opcode);
    return opcode == SYSCALL_OPCODE || (uint8_t)opcode == PUSHF_OPCODE;
}

// Says whether it wants more steps.
static bool step(struct stepper *stepper, struct ucontext *context, uint64_t pc, bool is_last)
{
    bool is_unpatched = pc == context->uc_mcontext.rip;
    // A patched instruction is met in its place, and then again in the trampoline.
    if (pc != stepper->pc || (is_unpatched && stepper->is_still_there)) {
        record_event(stepper->signal_probe, context, &(struct event){.pc = pc});
        stepper->steps_left--;
    }
    stepper->pc = pc;
    stepper->is_still_there = is_unpatched;
    return stepper->steps_left > 0 && !is_last;
}

bool take_step(const siginfo_t *info, struct ucontext *context)
{
    if (info->si_code != TRAP_TRACE || !LOAD(has_stepped))
        return false;
    uint64_t pc = instruction_at(context->uc_mcontext.rip);
    bool is_wanted = LOAD(gate.writers) != NULL;
    if (pc == 0 && is_wanted)
        return true;

    uint32_t tid = kernel_tid();
    bool is_last = would_take_flag(context->uc_mcontext.rip);
    bool goes_on = false;
    context->uc_mcontext.eflags &= ~(uint64_t)TRAP_FLAG;
    for (uint32_t index = STEPPERS_A_THREAD; index-- > 0;) {
        struct stepper *stepper = candidate(tid, index);
        if (LOAD(stepper->tid) != tid)
            continue;
        if (is_wanted && step(stepper, context, pc, is_last)) {
            goes_on = true;
            continue;
        }
        if (is_wanted)
            stop_at_limit(stepper->counters, stepper->limit);
        STORE(stepper->tid, 0);
    }
    context->uc_mcontext.eflags |= goes_on ? TRAP_FLAG : 0;
    return true;
}
