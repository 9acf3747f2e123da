// The signal guard lets hits survive faults and traps, while the program sees the handlers and masks that it set.
//
// Trampolines before the program's `syscall` instructions send rt_sigaction and rt_sigprocmask here. The kernel is
// given `signal_entry` in place of every handler, and for SIGSEGV, SIGBUS and SIGTRAP in place of the default too.
// Faults stay blocked where the program blocks them; such a thread reads through the kernel. SIGTRAP cannot be
// avoided in that way, so while traps are placed it is never really blocked.
#include "events.h"
#include "tripwires.h"

enum {
    TRAP_SIZE = 1,
    INIT_PID = 1,
    NO_SIGNAL = 0,
    NO_MASK_OPERATION = -1
};

// These do not end a process, or cannot be caught, or are the C library's own.
static const sigset_t NEVER_FATAL = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) |
                                    SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) |
                                    SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU) | SIGNAL_BIT(SIGKILL) |
                                    SIGNAL_BIT(SIGRTMIN) | SIGNAL_BIT(SIGRTMIN + 1);

// Only these end a container's first process. The kernel drops others, which a handler would let cut its waits short.
static const sigset_t CRASHES = FAULT_SIGNALS | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) |
                                SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGABRT);

static uint32_t level;
// For `signal:fatal`. Once set it stays, since it says how the actions were recorded.
static sigset_t fatal_signals;
static struct sigaction program_actions[LAST_SIGNAL + 1];

// It jumps to the program's handler and leaves no frame of its own, so unwinding through a handler still works.
void signal_entry(int signal);
void signal_return(void);
#define AS_TEXT(macro) QUOTED(macro)
#define QUOTED(text) #text
// clang-format off
__asm__(".intel_syntax noprefix\n"
        ".text\n"
        ".globl signal_entry, signal_return\n"
        "signal_entry:\n"
        "    push rdi\n"
        "    push rsi\n"
        "    push rdx\n"
        "    call choose_handler\n"
        "    pop rdx\n"
        "    pop rsi\n"
        "    pop rdi\n"
        "    test rax, rax\n"
        "    jz 1f\n"
        "    mov r11, rax\n"
        "    xor eax, eax\n"
        "    jmp r11\n"
        "1:  ret\n"
        "signal_return:\n"
        "    mov eax, " AS_TEXT(__NR_rt_sigreturn) "\n"
        "    syscall\n"
        ".att_syntax\n");
// clang-format on

static long change_action(int signal, const struct sigaction *wanted, struct sigaction *previous)
{
    return SYSTEM_CALL(__NR_rt_sigaction, signal, wanted, previous, MASK_SIZE);
}

static long change_mask(long how, const sigset_t *wanted, sigset_t *previous)
{
    return SYSTEM_CALL(__NR_rt_sigprocmask, how, wanted, previous, MASK_SIZE);
}

static bool is_function(__sighandler_t handler)
{
    return handler != SIG_DFL && handler != SIG_IGN;
}

static bool is_needed_by_hits(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || (signal == SIGTRAP && settings.guard_level == GUARD_TRAPS);
}

// Whether the guard stands in for the default action too, and so keeps the whole of the program's.
static bool is_kept(int signal)
{
    return is_needed_by_hits(signal) || (SIGNAL_BIT(signal) & fatal_signals);
}

bool guard_takes_traps(void)
{
    return LOAD(level) == GUARD_TRAPS;
}

static OUT_OF_LINE bool learn_whether_may_fault(void)
{
    sigset_t blocked = FAULT_SIGNALS;
    change_mask(SIG_BLOCK, NULL, &blocked);
    if (blocked & FAULT_SIGNALS)
        return false;
    change_marks(MARK_MAY_FAULT, 0);
    return true;
}

bool guard_may_fault(void)
{
    if (LOAD(level) == GUARD_NONE)
        return false;
    uint64_t marks = thread_marks();
    return marks & (MARK_MAY_FAULT | MARK_NEVER_FAULT) ? !(marks & MARK_NEVER_FAULT) : learn_whether_may_fault();
}

// ---- When a signal arrives.

static uint64_t follow_route(const struct route *routes, uint64_t count, uint64_t from)
{
    const struct route *route = route_before(routes, count, from);
    return route && route->from == from ? route->to : 0;
}

static uint64_t trampoline_for(uint64_t trap)
{
    uint64_t found = 0;
    for (const struct part *part = settings.parts; part && !found; part = part->next)
        found = follow_route(part->traps, part->trap_count, trap);
    return found;
}

// Shows a fault in a displaced instruction at the instruction's own address, unless a handler might return into the
// middle of a patch.
static void restore_fault_address(int signal, siginfo_t *info, struct ucontext *context, bool is_fatal)
{
    uint64_t pc = context->uc_mcontext.rip;
    uint64_t found = 0;
    // Without SA_SIGINFO, `info` holds nothing. The address alone tells: a signal that was sent is as well off there.
    if (!(SIGNAL_BIT(signal) & (FAULT_SIGNALS | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL))))
        return;
    for (const struct part *part = settings.parts; part && !found; part = part->next)
        found = follow_route(part->faults, part->fault_count, pc);
    if (!found || !(is_fatal || (found & ROUTE_RESUMABLE)))
        return;
    context->uc_mcontext.rip = found & ~ROUTE_RESUMABLE;
    if ((uint64_t)info->si_addr == pc)
        info->si_addr = (void *)context->uc_mcontext.rip;
}

// Where a thread goes on after a signal that a hit caused. Zero for the program's own signals.
static uint64_t resumption(int signal, const siginfo_t *info, uint64_t pc)
{
    if (!is_needed_by_hits(signal) || !SI_FROMKERNEL(info))
        return 0;
    if (signal == SIGTRAP && info->si_code == SI_KERNEL && take_tripwire(pc - TRAP_SIZE))
        return pc - TRAP_SIZE;
    if (signal == SIGTRAP)
        return info->si_code == SI_KERNEL ? trampoline_for(pc - TRAP_SIZE) : 0;
    bool copying = pc >= (uint64_t)faulting_copy_start && pc < (uint64_t)faulting_copy_failed;
    return copying ? (uint64_t)faulting_copy_failed : 0;
}

// The signal is blocked until the handler returns, so it kills with the program's own registers in the core dump.
static void die_of(int signal, const siginfo_t *info, struct ucontext *context)
{
    // After sigsuspend, ppoll and the like, the mask that comes back is not the one that let the signal in.
    context->uc_sigmask &= ~SIGNAL_BIT(signal);
    struct sigaction default_action = {.sa_handler = SIG_DFL};
    change_action(signal, &default_action, NULL);
    long pid = SYSTEM_CALL(__NR_getpid);
    long tid = SYSTEM_CALL(__NR_gettid);
    if (SYSTEM_CALL(__NR_rt_tgsigqueueinfo, pid, tid, signal, info) != 0)
        SYSTEM_CALL(__NR_tgkill, pid, tid, signal);
}

static void unblock_traps(void)
{
    sigset_t trap = SIGNAL_BIT(SIGTRAP);
    if (level == GUARD_TRAPS)
        change_mask(SIG_UNBLOCK, &trap, NULL);
}

static void prepare_for_program_handler(const struct ucontext *interrupted)
{
    if (LOAD(level) == GUARD_NONE)
        return;
    change_marks(interrupted->uc_sigmask & FAULT_SIGNALS ? MARK_NEVER_FAULT : 0, MARK_MAY_FAULT);
    unblock_traps();
}

// Gives null where the signal has been dealt with.
__sighandler_t choose_handler(int signal, siginfo_t *info, struct ucontext *context)
{
    uint64_t next = resumption(signal, info, context->uc_mcontext.rip);
    if (next) {
        context->uc_mcontext.rip = next;
        return NULL;
    }
    if (signal == SIGTRAP && is_needed_by_hits(signal) && (take_watch(info, context) || take_step(info, context)))
        return NULL;
    struct sigaction *action = &program_actions[signal];
    __sighandler_t handler = LOAD(action->sa_handler);
    // The kernel does not let a fault be ignored.
    bool is_fatal = handler == SIG_DFL || (handler == SIG_IGN && SI_FROMKERNEL(info));
    restore_fault_address(signal, info, context, is_fatal);
    if (is_fatal) {
        record_fatal_signal(signal, info, context);
        die_of(signal, info, context);
    }
    if (!is_function(handler))
        return NULL;
    if (is_kept(signal) && (action->sa_flags & SA_RESETHAND))
        STORE(action->sa_handler, SIG_DFL);
    prepare_for_program_handler(context);
    return handler;
}

// ---- When the program changes an action or a mask.

// Records what the program wants, and gives what the kernel is told. The kernel builds the same frame for both.
static struct sigaction stand_in_for(int signal, struct sigaction wanted)
{
    bool needed = is_kept(signal);
    bool is_left_alone = wanted.sa_handler == SIG_IGN ? !is_needed_by_hits(signal) : !needed;
    if (is_left_alone && !is_function(wanted.sa_handler))
        return wanted;
    program_actions[signal] = wanted;
    if (!is_function(wanted.sa_handler))
        wanted = (struct sigaction){
            .sa_flags = SA_RESTART | SA_RESTORER | SA_ONSTACK, .sa_restorer = signal_return, .sa_mask = ~0UL};
    if (needed)
        wanted.sa_flags = (wanted.sa_flags | SA_SIGINFO) & ~(unsigned long)SA_RESETHAND;
    wanted.sa_handler = signal_entry;
    return wanted;
}

static void show_program_action(int signal, struct sigaction *real, const struct sigaction *recorded)
{
    if (real->sa_handler != signal_entry)
        return;
    if (is_kept(signal))
        *real = *recorded;
    else
        real->sa_handler = recorded->sa_handler;
}

static long guarded_sigaction(int signal, const struct sigaction *wanted, struct sigaction *previous)
{
    // The kernel reads the action before it looks at the signal's number.
    if (wanted && change_action(NO_SIGNAL, wanted, NULL) == -EFAULT)
        return -EFAULT;
    struct sigaction recorded = program_actions[signal];
    struct sigaction real;
    if (wanted && owning_process() == SYSTEM_CALL(__NR_getpid)) {
        real = stand_in_for(signal, *wanted);
        wanted = &real;
    } else if (wanted) {
        // A vfork child has actions of its own, but the record is its parent's. Until its exec it may meet traps.
        change_marks(MARK_NEVER_FAULT, 0);
        if (signal == SIGTRAP && level == GUARD_TRAPS)
            wanted = NULL;
    }
    long result = change_action(signal, wanted, previous);
    if (result == 0 && previous)
        show_program_action(signal, previous, &recorded);
    return result;
}

static void mark_trap_blocking(long how, bool named)
{
    if (how == SIG_SETMASK || (how == SIG_UNBLOCK && named))
        change_marks(0, MARK_TRAP_BLOCKED);
    if ((how == SIG_SETMASK || how == SIG_BLOCK) && named)
        change_marks(MARK_TRAP_BLOCKED, 0);
}

static const struct outcome LEFT_TO_PROGRAM = {0, false};

// A call that unblocks a signal runs its handler at once, and the handler may unwind. So the program makes every call
// itself that it can: all but those that block a signal which hits need, and those that ask after a blocked SIGTRAP.
static struct outcome guarded_sigprocmask(long how, const sigset_t *wanted, sigset_t *previous)
{
    // The kernel reads the mask before it looks at the operation.
    if (wanted && change_mask(NO_MASK_OPERATION, wanted, NULL) == -EFAULT)
        return LEFT_TO_PROGRAM;
    sigset_t hidden = level == GUARD_TRAPS ? SIGNAL_BIT(SIGTRAP) : 0;
    bool shows_hidden = previous && (thread_marks() & MARK_TRAP_BLOCKED);
    bool blocks_needed = wanted && how != SIG_UNBLOCK && (*wanted & (FAULT_SIGNALS | hidden));
    if (wanted && hidden)
        mark_trap_blocking(how, *wanted & hidden);
    if (!blocks_needed && !shows_hidden)
        return LEFT_TO_PROGRAM;

    sigset_t real = wanted ? *wanted & ~hidden : 0;
    long result = change_mask(how, wanted ? &real : NULL, previous);
    change_marks(0, MARK_MAY_FAULT);
    if (result == 0 && shows_hidden)
        *previous |= hidden;
    return (struct outcome){result, true};
}

// Makes rt_sigaction or rt_sigprocmask for the program, unless the outcome says that it has not.
struct outcome guarded_system_call(long first, long wanted, long previous, long mask_size, int number)
{
    int choice = (int)first;
    if (LOAD(level) == GUARD_NONE || mask_size != MASK_SIZE)
        return LEFT_TO_PROGRAM;
    // A forked child must claim its memory before any vfork child of its own can. posix_spawn comes here first.
    owning_process();
    if (number == __NR_rt_sigprocmask)
        return guarded_sigprocmask(choice, (const sigset_t *)wanted, (sigset_t *)previous);
    if (choice <= NO_SIGNAL || choice > LAST_SIGNAL)
        return LEFT_TO_PROGRAM;
    return (struct outcome){guarded_sigaction(choice, (const struct sigaction *)wanted, (struct sigaction *)previous),
                            true};
}

// ---- At the start and the end of a run.

void guard_install(void)
{
    const struct part *roving = roving_part();
    bool starts_watching = roving && roving->watches_fatal && !fatal_signals;
    if (settings.guard_level == level && !starts_watching)
        return;
    if (starts_watching)
        fatal_signals = SYSTEM_CALL(__NR_getpid) == INIT_PID ? CRASHES : ~NEVER_FATAL;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct sigaction action = {0};
        change_action(signal, NULL, &action);
        show_program_action(signal, &action, &program_actions[signal]);
        action = stand_in_for(signal, action);
        if (action.sa_handler == signal_entry)
            change_action(signal, &action, NULL);
    }
    STORE(level, settings.guard_level);
    // The host sees to every thread but this one.
    unblock_traps();
}

// Signals are kept where a thread may yet raise one for a hit, or may not have had it, which could take any time.
void guard_remove(uint64_t kept_signals)
{
    STORE(level, GUARD_NONE);
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct sigaction action = {0};
        change_action(signal, NULL, &action);
        if (action.sa_handler != signal_entry || ((kept_signals & SIGNAL_BIT(signal)) && is_needed_by_hits(signal)))
            continue;
        show_program_action(signal, &action, &program_actions[signal]);
        change_action(signal, &action, NULL);
    }
}
