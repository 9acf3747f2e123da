// What happens when a signal arrives. Those that hits cause are dealt with here. The program's own are handed to its
// handlers as the kernel would have: on the stack that it chose, at an address of its own, with its own registers.
//
// A thread in tracepin's code has none of those, so there a signal is deferred. The thread finishes its hit, is stepped
// to a point at which the registers are the program's, and runs the handler from there.
#include "breakpoints.h"
#include "events.h"
#include "guard.h"
#include "holds.h"
#include "points.h"

enum {
    // A thread that has passed so many points without leaving its patch is in a loop there, or in a long `rep`.
    MOST_POINTS_PASSED = 32,
    PUSHF_OPCODE = 0x9c,
    DIVERTED_ADDRESS_MASK = (1 << (DIVERTED_KIND_SHIFT - DIVERTED_ADDRESS_SHIFT)) - 1,
};

extern const char signal_blocking[], signal_blocked[];
int32_t diversions;
const sigset_t all_signals = ~0UL;

// The stand-in has the mask of the program's handler, so that the kernel works out the mask that the handler is to
// have. Its first act is to block everything, which gives that mask. A handler that the guard does not know may call it
// as the handler before; then it jumps to the program's, and leaves no frame.
// clang-format off
__asm__(".intel_syntax noprefix\n"
        ".text\n"
        ".globl signal_entry, signal_blocking, signal_blocked, signal_return\n"
        "signal_entry:\n"
        "    mov r8d, edi\n"
        "    lea rax, [rsp + 8]\n"
        "    cmp rax, rdx\n"
        "    jne 1f\n"
        "signal_blocking:\n"
        "    mov eax, " AS_TEXT(__NR_rt_sigprocmask) "\n"
        "    mov edi, " AS_TEXT(SIG_SETMASK) "\n"
        "    lea rsi, [rip + all_signals]\n"
        "    lea rdx, [rsp - 8]\n"
        "    mov r10d, 8\n"
        "    syscall\n"
        "signal_blocked:\n"
        "    mov rdi, rsp\n"
        "    mov esi, r8d\n"
        "    mov rdx, [rsp - 8]\n"
        "    call take_signal\n"
        "1:  push rdi\n"
        "    push rsi\n"
        "    push rdx\n"
        "    call chained_handler\n"
        "    pop rdx\n"
        "    pop rsi\n"
        "    pop rdi\n"
        "    test rax, rax\n"
        "    jz 2f\n"
        "    jmp rax\n"
        "2:  ret\n"
        "signal_return:\n"
        "    mov eax, " AS_TEXT(__NR_rt_sigreturn) "\n"
        "    syscall\n"
        ".att_syntax\n");
// clang-format on

static __attribute__((noreturn)) void return_to(struct ucontext *context)
{
    // The guardian tells a frame by these two being equal. What is left of this one must not pass for a live one.
    context->uc_mcontext.oldmask = ~context->uc_sigmask;
    __asm__ volatile("mov %0, %%rsp; jmp signal_return" : : "r"(context) : "memory");
    __builtin_unreachable();
}

// ---- Signals that are tracepin's.

// A handler has returned to an address that the guard showed it, or to one of its own choosing.
static void end_diversion(struct ucontext *context)
{
    struct sigcontext *registers = &context->uc_mcontext;
    bool is_same = ((registers->ss >> DIVERTED_ADDRESS_SHIFT ^ registers->rip) & DIVERTED_ADDRESS_MASK) == 0;
    enum point_kind kind = (registers->ss >> DIVERTED_KIND_SHIFT) % (1 << POINT_KIND_BITS);
    uint64_t entrance = is_same ? entrance_of(registers->rip, 1U << kind) : 0;
    registers->rip = entrance ?: entrance_of(registers->rip, 1U << POINT_INSIDE) ?: registers->rip;
    if (registers->ss & DIVERTED_UNBLOCKED)
        context->uc_sigmask |= SIGNAL_BIT(SIGSEGV);
    registers->ss = USER_STACK_SELECTOR;
    __atomic_fetch_sub(&diversions, 1, __ATOMIC_RELAXED);
}

static bool take_trap(const struct thread *thread, const siginfo_t *info, struct ucontext *context)
{
    struct sigcontext *registers = &context->uc_mcontext;
    if (info->si_code == SI_KERNEL) {
        uint64_t trap = registers->rip - TRAP_SIZE;
        bool leaves_hit_stack = thread && registers->rsp == (uint64_t)&thread->stack;
        uint64_t next = leaves_hit_stack ? registers->rip : take_breakpoint(trap) ? trap : trampoline_of_trap(trap);
        if (next) {
            registers->rip = next;
            return true;
        }
    }
    return guard_takes_traps() && (take_watch(info, context) || take_step(info, context));
}

static bool take_own_signal(const struct thread *thread, int signal, const siginfo_t *info, struct ucontext *context)
{
    struct sigcontext *registers = &context->uc_mcontext;
    if (!SI_FROMKERNEL(info)) {
        if (signal != SIGTRAP || !(thread_marks() & MARK_TRAP_BLOCKED))
            return false;
        keep_blocked_trap(info);
        return true;
    }
    if (signal == SIGTRAP)
        return take_trap(thread, info, context);
    if (!(SIGNAL_BIT(signal) & FAULT_SIGNALS))
        return false;
    if (is_diverted(registers->ss))
        end_diversion(context);
    else if (registers->rip >= (uint64_t)faulting_copy_start && registers->rip < (uint64_t)faulting_copy_failed)
        registers->rip = (uint64_t)faulting_copy_failed;
    else
        return false;
    return true;
}

__sighandler_t chained_handler(int signal, const siginfo_t *info, struct ucontext *context)
{
    if (info && context && (SIGNAL_BIT(signal) & SYNCHRONOUS_SIGNALS) && take_own_signal(NULL, signal, info, context))
        return NULL;
    struct sigaction action = program_action(signal);
    if (action.sa_handler == SIG_DFL) {
        change_action(signal, &action, NULL);
        raise_signal(signal, info);
    }
    return is_function(action.sa_handler) ? action.sa_handler : NULL;
}

// ---- Returning from a handler.

// A handler that switches stacks may have parked a context before the patches came, where the guardian could not find
// it. Zero where the context can go on as it is.
static uint64_t entrance_on_return(const struct sigcontext *registers)
{
    return entrance_of(registers->rip, 1U << POINT_INSIDE | 1U << POINT_SYSTEM_CALL);
}

bool may_need_return_hook(uint64_t context)
{
    struct ucontext next;
    return copy_by_kernel(&next, context, sizeof next) &&
           (entrance_on_return(&next.uc_mcontext) || (next.uc_sigmask & NEEDED_BY_HITS));
}

void before_sigreturn(const struct thread *thread, struct ucontext *context)
{
    struct sigcontext *registers = &context->uc_mcontext;
    uint64_t entrance = entrance_on_return(registers);
    bool moves = entrance || is_diverted(registers->ss);
    // No other handler may run, and park the context, once that holds an address which ends with the run.
    sigset_t mask = 0;
    if (moves)
        change_mask(SIG_BLOCK, &all_signals, &mask);
    if (thread && thread->stack.deferred_count > 0)
        return (void)(moves && change_mask(SIG_SETMASK, &mask, NULL));
    if (is_diverted(registers->ss))
        end_diversion(context);
    else if (entrance)
        registers->rip = entrance;
    sigset_t hidden = hidden_signals();
    // The hook may run again, and the bit is about to leave the mask.
    if (context->uc_sigmask & hidden)
        context->uc_flags = (context->uc_flags & ~(uint64_t)TRAP_WAS_OPEN) | TRAP_WAS_BLOCKED;
    if (hidden)
        mark_trap_blocking(context->uc_flags & TRAP_WAS_OPEN ? SIG_SETMASK : SIG_BLOCK,
                           context->uc_flags & TRAP_WAS_BLOCKED);
    if (context->uc_sigmask & FAULT_SIGNALS)
        change_marks(0, MARK_MAY_FAULT);
    registers->oldmask = context->uc_sigmask &= ~hidden;
    // The remains of a frame that leads into a trampoline would keep the run from being taken out.
    if (moves)
        return_to(context);
}

// ---- Deferring.

static bool is_in_hit(const struct thread *thread, uint64_t rsp)
{
    return thread && (uint64_t)&thread->stack - rsp - 1 < HIT_STACK_SIZE;
}

static void begin_deferring(struct thread *thread, struct ucontext *context)
{
    struct sigcontext *registers = &context->uc_mcontext;
    thread->is_deferring = true;
    thread->program_mask = context->uc_sigmask;
    context->uc_sigmask = (context->uc_sigmask | (guarded_signals() & ~SYNCHRONOUS_SIGNALS)) & ~SIGNAL_BIT(SIGTRAP);
    // A hit looks at `must_trap` when it has taken everything off its stack.
    thread->stack.must_trap = is_in_hit(thread, registers->rsp);
    thread->has_our_trap_flag = !thread->stack.must_trap && !(registers->eflags & TRAP_FLAG);
    registers->eflags |= thread->has_our_trap_flag ? TRAP_FLAG : 0;
    bool pushes_flags =
        thread->has_our_trap_flag && set_holding(registers->rip) && *(const uint8_t *)registers->rip == PUSHF_OPCODE;
    thread->after_push_of_flags = pushes_flags ? registers->rip + 1 : 0;
}

// Gives the context back what the program had. Says whether the trap flag was ours.
static bool end_deferring(struct thread *thread, struct ucontext *context, sigset_t *handler_mask)
{
    if (!thread || !thread->is_deferring)
        return false;
    *handler_mask &= ~(context->uc_sigmask & ~thread->program_mask);
    context->uc_sigmask = thread->program_mask;
    context->uc_mcontext.eflags &= thread->has_our_trap_flag ? ~(uint64_t)TRAP_FLAG : ~0UL;
    // The program's `popf` would set the trap flag again.
    if (thread->after_push_of_flags && context->uc_mcontext.rip == thread->after_push_of_flags)
        *(uint64_t *)context->uc_mcontext.rsp &= ~(uint64_t)TRAP_FLAG;
    thread->is_deferring = false;
    thread->stack.must_trap = false;
    return thread->has_our_trap_flag;
}

// A handler may keep the address that it is shown, and jump there later, as Go's does to preempt a goroutine. From
// within a patch that would repeat a hit, or land in the middle of the jump.
static bool can_resume_at(const struct patch_set *set, enum point_kind kind)
{
    // A retired patch may lie under a newer one. A `syscall` lies in none, and a step past it might block.
    return kind == POINT_FIRST || kind == POINT_EXIT ? !set->is_retired : kind == POINT_FOLLOWING_HOOKED;
}

static bool may_run_handler(struct thread *thread, struct sigcontext *registers)
{
    registers->rip = short_jump_to(registers->rip) ?: registers->rip;
    const struct patch_set *set = set_holding(registers->rip);
    // The bootstrap thread and the agent wait in the runtime, on stacks of their own, and never come to a point.
    if (!set)
        return !is_in_runtime(registers->rip) || ((thread_marks() & MARK_AGENT) && !is_in_hit(thread, registers->rsp));
    const struct point *point = point_at(set, registers->rip);
    if (!point || kind_of(point) == POINT_CALLING)
        return false;
    return can_resume_at(set, kind_of(point)) ||
           (kind_of(point) != POINT_EXIT && thread && ++thread->points_passed > MOST_POINTS_PASSED);
}

// Signals that arrive together are stacked, so that the second finds the first at the start of `signal_entry`.
static bool interrupts_entry(const struct sigcontext *registers)
{
    uint64_t pc = registers->rip;
    bool is_from_kernel = pc >= (uint64_t)signal_blocking || registers->rdx == registers->rsp + WORD;
    return pc >= (uint64_t)signal_entry && pc < (uint64_t)signal_blocked && is_from_kernel;
}

// Does for the interrupted `signal_entry` what it would have done first.
static void block_for_entry(struct ucontext *context)
{
    struct sigcontext *registers = &context->uc_mcontext;
    if (registers->rip == (uint64_t)signal_entry)
        registers->r8 = registers->rdi;
    *(sigset_t *)(registers->rsp - WORD) = context->uc_sigmask;
    context->uc_sigmask = all_signals;
    registers->rip = (uint64_t)signal_blocked;
}

// ---- Running the program's handler.

// `is_final` says that the thread will not go on from there.
static void show_program_address(struct ucontext *context, siginfo_t *info, bool is_fault, bool is_final)
{
    struct sigcontext *registers = &context->uc_mcontext;
    const struct patch_set *set = set_holding(registers->rip);
    const struct point *point = set ? point_at(set, registers->rip) : NULL;
    if (!point)
        return;
    uint64_t address = set->code_start + point->program;
    if (is_fault && (uint64_t)info->si_addr == registers->rip)
        info->si_addr = (void *)address;
    registers->rip = address;
    enum point_kind kind = kind_of(point);
    if (kind == POINT_CALLING) {
        registers->rsp += WORD;
        kind = POINT_HOOKED;
    }
    // From the start of its patch, or from after it, the thread finds its own way.
    if (is_final || kind == POINT_EXIT || (kind == POINT_FIRST && !set->is_retired) ||
        (kind == POINT_FOLLOWING_HOOKED && !may_need_guard(registers)))
        return;
    INCREMENT(diversions);
    bool is_blocked = context->uc_sigmask & SIGNAL_BIT(SIGSEGV);
    context->uc_sigmask &= ~SIGNAL_BIT(SIGSEGV);
    registers->ss = DIVERTED_SELECTOR | (is_blocked ? DIVERTED_UNBLOCKED : 0) | kind << DIVERTED_KIND_SHIFT |
                    (address & DIVERTED_ADDRESS_MASK) << DIVERTED_ADDRESS_SHIFT;
}

// The signal is blocked until the guard returns, so it kills with the program's own registers in the core dump.
static void die_of(int signal, const siginfo_t *info, struct ucontext *context)
{
    record_fatal_signal(signal, info, context);
    await_script();
    // After sigsuspend, ppoll and the like, the mask that comes back is not the one that let the signal in.
    context->uc_sigmask &= ~SIGNAL_BIT(signal);
    change_action(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise_signal(signal, info);
}

static uint64_t state_size_of(const struct sigcontext *registers)
{
    const struct _fpx_sw_bytes *description = &((const struct _fpstate_64 *)registers->fpstate)->sw_reserved;
    return description->magic1 == FP_XSTATE_MAGIC1 ? description->extended_size : sizeof(struct _fpstate_64);
}

// A fault here would be fatal, so the kernel is asked to write to each page first.
static bool is_writable(uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at = (at | (PAGE_SIZE - 1)) + 1)
        if (change_mask(SIG_BLOCK, NULL, (sigset_t *)at) != 0)
            return false;
    return true;
}

// Puts the frame where the kernel would have for this action. Gives null where the stack has no room.
static struct signal_frame *place_frame(struct signal_frame *frame, const struct sigaction *action, stack_t alternate)
{
    struct sigcontext *registers = &frame->context.uc_mcontext;
    uint64_t top = registers->rsp - RED_ZONE;
    bool is_nested = is_on_stack(alternate, top) && !disarms_itself(alternate);
    bool switches = (action->sa_flags & SA_ONSTACK) && alternate.ss_size > 0 && !is_nested;
    if (switches)
        top = (uint64_t)alternate.ss_sp + alternate.ss_size;
    if (top - (uint64_t)frame <= state_size_of(registers) + sizeof *frame + 2 * XSAVE_ALIGNMENT)
        return frame;
    uint64_t state = state_address_under(top, state_size_of(registers));
    struct signal_frame *moved = (struct signal_frame *)frame_address_under(state);
    if (((switches || is_nested) && !is_on_stack(alternate, (uint64_t)moved)) || !is_writable((uint64_t)moved, top))
        return NULL;
    copy_bytes((void *)state, registers->fpstate, state_size_of(registers));
    copy_bytes(moved, frame, sizeof *frame);
    moved->context.uc_mcontext.fpstate = (struct _fpstate *)state;
    registers->oldmask = ~frame->context.uc_sigmask;
    return moved;
}

// The handler's masks may have SIGTRAP only if the hook on its return will take that out again.
static void show_trap_blocking(struct ucontext *context, const struct arrival *arrival)
{
    bool was_blocked = thread_marks() & MARK_TRAP_BLOCKED;
    bool will_be_hooked =
        entrance_of((uint64_t)arrival->action.sa_restorer + RESTORER_PREFIX_SIZE, 1U << POINT_FIRST) &&
        (this_thread() || !settings.has_thread_stacks);
    context->uc_flags |= was_blocked && !will_be_hooked ? TRAP_WAS_BLOCKED : TRAP_WAS_OPEN;
    if (!will_be_hooked)
        return;
    // The handler's mask lacks a signal that was blocked only in sigsuspend, ppoll and the like, which set their own.
    bool stays_blocked = was_blocked && !(context->uc_sigmask & ~arrival->handler_mask);
    bool is_blocked = stays_blocked || (arrival->handler_mask & SIGNAL_BIT(SIGTRAP));
    change_marks(is_blocked ? MARK_TRAP_BLOCKED : 0, MARK_TRAP_BLOCKED);
    context->uc_sigmask |= was_blocked ? SIGNAL_BIT(SIGTRAP) : 0;
}

// Without floating-point state, sigreturn gives a thread the clean one that a handler starts with.
static void enter_handler(struct ucontext *entry, struct signal_frame *frame, const struct arrival *arrival)
{
    frame->return_address = (uint64_t)arrival->action.sa_restorer;
    frame->info = arrival->info;
    if (guard_takes_traps())
        show_trap_blocking(&frame->context, arrival);
    frame->context.uc_mcontext.oldmask = frame->context.uc_sigmask;
    *entry = frame->context;
    entry->uc_stack.ss_flags |= INVALID_STACK_FLAG;
    entry->uc_sigmask = arrival->handler_mask & (guard_takes_traps() ? ~SIGNAL_BIT(SIGTRAP) : ~0UL);
    struct sigcontext *registers = &entry->uc_mcontext;
    registers->rip = (uint64_t)arrival->action.sa_handler;
    registers->rsp = (uint64_t)frame;
    registers->rdi = arrival->signal;
    registers->rsi = (uint64_t)&frame->info;
    registers->rdx = (uint64_t)&frame->context;
    registers->rax = 0;
    registers->ss = USER_STACK_SELECTOR;
    registers->eflags &= ~(uint64_t)(TRAP_FLAG | DIRECTION_FLAG | RESUME_FLAG);
    registers->fpstate = NULL;
}

static bool is_fault(int signal, const siginfo_t *info)
{
    return (SIGNAL_BIT(signal) & SYNCHRONOUS_SIGNALS & ~SIGNAL_BIT(SIGTRAP)) && SI_FROMKERNEL(info);
}

// Gives the context to go on in: the frame's own, or `entry` at the start of a handler.
static struct ucontext *deliver(struct signal_frame *frame, struct arrival *arrival, struct ucontext *entry)
{
    struct ucontext *context = &frame->context;
    sigset_t interrupted_mask = context->uc_sigmask;
    stack_t alternate = context->uc_stack;
    for (;;) {
        int signal = arrival->signal;
        __sighandler_t handler = arrival->action.sa_handler;
        // The kernel does not let a fault or a trap be ignored.
        bool is_forced = (SIGNAL_BIT(signal) & SYNCHRONOUS_SIGNALS) && SI_FROMKERNEL(&arrival->info);
        if (handler == SIG_IGN && !is_forced)
            return context;
        show_program_address(context, &arrival->info, is_fault(signal, &arrival->info), !is_function(handler));
        if (!is_function(handler))
            return die_of(signal, &arrival->info, context), context;
        struct signal_frame *placed = place_frame(frame, &arrival->action, alternate);
        if (placed) {
            if (guard_is_in())
                change_marks(interrupted_mask & FAULT_SIGNALS ? MARK_NEVER_FAULT : 0, MARK_MAY_FAULT);
            return enter_handler(entry, placed, arrival), entry;
        }
        // Where there is no room for a frame, the kernel raises SIGSEGV instead.
        *arrival = (struct arrival){.signal = SIGSEGV, .info = {.si_signo = SIGSEGV, .si_code = SI_KERNEL}};
        if (signal != SIGSEGV && !(interrupted_mask & SIGNAL_BIT(SIGSEGV)))
            arrival->action = take_program_action(SIGSEGV);
        arrival->handler_mask = interrupted_mask | arrival->action.sa_mask | SIGNAL_BIT(SIGSEGV);
    }
}

// The frame is to show the program's alternate stack, and its sigreturn is to leave the kernel's as it is.
static void show_program_stack(struct ucontext *context)
{
    stack_t real = context->uc_stack;
    context->uc_stack = program_alternate_stack(real);
    // A hit leaves the program's alternate stack, and the kernel would then put a frame over the handler that runs
    // there.
    if (real.ss_size > 0 && real.ss_sp == context->uc_stack.ss_sp && !disarms_itself(real))
        adopt_thread();
    if (!disarms_itself(context->uc_stack))
        context->uc_stack.ss_flags |= INVALID_STACK_FLAG;
}

static bool can_defer(const struct thread *thread)
{
    return thread && thread->stack.deferred_count < MOST_DEFERRED && guard_handles(SIGTRAP);
}

// With every signal blocked. `handler_mask` is the one that the kernel has worked out for the program's handler.
__attribute__((noreturn)) void take_signal(struct signal_frame *frame, int signal, sigset_t handler_mask)
{
    struct ucontext *context = &frame->context;
    struct thread *thread = this_thread();
    if (thread)
        show_program_stack(context);
    if (interrupts_entry(&context->uc_mcontext) && can_defer(thread)) {
        thread->deferred[thread->stack.deferred_count++] =
            (struct arrival){frame->info, take_program_action(signal), handler_mask, signal};
        block_for_entry(context);
        return_to(context);
    }

    bool was_stepped = end_deferring(thread, context, &handler_mask) && signal == SIGTRAP;
    bool is_ours =
        (was_stepped && frame->info.si_code == TRAP_TRACE) || take_own_signal(thread, signal, &frame->info, context);
    struct arrival arrival;
    bool is_due = !is_ours;
    if (!is_ours) {
        arrival = (struct arrival){frame->info, take_program_action(signal), handler_mask, signal};
        is_due = is_fault(signal, &frame->info) || may_run_handler(thread, &context->uc_mcontext) || !can_defer(thread);
        if (!is_due)
            thread->deferred[thread->stack.deferred_count++] = arrival;
    } else if (thread && thread->stack.deferred_count > 0 && may_run_handler(thread, &context->uc_mcontext)) {
        arrival = thread->deferred[--thread->stack.deferred_count];
        is_due = true;
    }

    if (is_due && thread)
        thread->points_passed = 0;
    struct ucontext entry;
    struct ucontext *next = is_due ? deliver(frame, &arrival, &entry) : context;
    if (thread && thread->stack.deferred_count > 0)
        begin_deferring(thread, next);
    return_to(next);
}
