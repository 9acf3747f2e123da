// Trampolines before the program's `syscall` instructions send those that change signal handling here. The
// kernel is given `signal_entry` in place of every handler, and for SIGSEGV, SIGBUS and SIGTRAP in place of the
// default. Faults stay blocked where the program blocks them; such a thread reads through the kernel. SIGTRAP cannot be
// avoided in that way, so while traps are placed it is never really blocked.
#include "guard.h"
#include "events.h"
#include "holds.h"

enum {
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
// For `signal:fatal` and agent scripts. Once set it stays, since it says how the actions were recorded.
static sigset_t fatal_signals;
static sigset_t guarded;
static struct sigaction program_actions[LAST_SIGNAL + 1];
// Code that has no hooks, such as a JIT's, has put a handler for faults in the guard's place, or is able to.
enum {
    IS_DISPLACED = 1,
    MAY_BE_DISPLACED = 2
};
static uint8_t displacement;
static siginfo_t blocked_trap;
bool clears_handlers;

// Whether the guard stands in for the default action too, and so keeps the whole of the program's.
static bool is_kept(int signal)
{
    return SIGNAL_BIT(signal) & (NEEDED_BY_HITS | fatal_signals);
}

bool guard_is_in(void)
{
    return LOAD(level) != GUARD_NONE;
}

bool guard_takes_traps(void)
{
    return LOAD(level) == GUARD_TRAPS;
}

sigset_t guarded_signals(void)
{
    return LOAD(guarded);
}

bool guard_handles(int signal)
{
    struct sigaction real = {0};
    change_action(signal, NULL, &real);
    return real.sa_handler == signal_entry;
}

static OUT_OF_LINE bool learn_whether_may_fault(void)
{
    if (thread_marks() & MARK_NEVER_FAULT)
        return false;
    sigset_t blocked = FAULT_SIGNALS;
    change_mask(SIG_BLOCK, NULL, &blocked);
    if (blocked & FAULT_SIGNALS)
        return false;
    change_marks(MARK_MAY_FAULT, 0);
    return true;
}

void stop_faulting(void)
{
    __atomic_fetch_or(&displacement, MAY_BE_DISPLACED, __ATOMIC_RELAXED);
}

static inline bool may_fault_as_last_checked(void)
{
    if (LOAD(displacement))
        return false;
    if (__builtin_expect((thread_marks() & (MARK_MAY_FAULT | MARK_NEVER_FAULT)) == MARK_MAY_FAULT, true))
        return true;
    return learn_whether_may_fault();
}

static OUT_OF_LINE bool may_fault_after_check(void)
{
    __atomic_fetch_sub(&settings.control->guard_checks, 1, __ATOMIC_RELAXED);
    if (guard_handles(SIGSEGV) && guard_handles(SIGBUS))
        __atomic_fetch_and(&displacement, ~IS_DISPLACED, __ATOMIC_RELAXED);
    else
        __atomic_fetch_or(&displacement, IS_DISPLACED, __ATOMIC_RELAXED);
    change_marks(0, MARK_MAY_FAULT);
    return may_fault_as_last_checked();
}

bool guard_may_fault(void)
{
    if (__builtin_expect(!guard_is_in(), false))
        return false;
    bool is_check_due = __builtin_expect(LOAD(settings.control->guard_checks) > 0, false);
    return is_check_due ? may_fault_after_check() : may_fault_as_last_checked();
}

void raise_signal(int signal, const siginfo_t *info)
{
    uint32_t tid = kernel_tid();
    if (SYSTEM_CALL(__NR_rt_tgsigqueueinfo, SYSTEM_CALL(__NR_getpid), tid, signal, info) != 0)
        SYSTEM_CALL(__NR_tkill, tid, signal);
}

void keep_blocked_trap(const siginfo_t *info)
{
    blocked_trap = *info;
}

// ---- Actions.

static void mark_guarded(int signal, bool is_guarded)
{
    if (is_guarded)
        __atomic_fetch_or(&guarded, SIGNAL_BIT(signal), __ATOMIC_RELAXED);
    else
        __atomic_fetch_and(&guarded, ~SIGNAL_BIT(signal), __ATOMIC_RELAXED);
}

static struct sigaction stand_in_for_default(void)
{
    return (struct sigaction){.sa_handler = signal_entry,
                              .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESTORER,
                              .sa_restorer = signal_return,
                              .sa_mask = ~0UL};
}

// Records what the program wants, and gives what the kernel is told.
static struct sigaction stand_in_for(int signal, struct sigaction wanted)
{
    bool is_needed = wanted.sa_handler == SIG_IGN ? SIGNAL_BIT(signal) & NEEDED_BY_HITS : is_kept(signal);
    bool is_guarded = is_needed || is_function(wanted.sa_handler);
    mark_guarded(signal, is_guarded && signal != SIGKILL && signal != SIGSTOP);
    if (!is_guarded)
        return wanted;
    program_actions[signal] = wanted;
    if (!is_function(wanted.sa_handler))
        return stand_in_for_default();
    if (is_kept(signal))
        wanted.sa_flags &= ~(unsigned long)SA_RESETHAND;
    if (SIGNAL_BIT(signal) & NEEDED_BY_HITS)
        wanted.sa_flags |= SA_ONSTACK;
    wanted.sa_flags |= SA_SIGINFO;
    wanted.sa_handler = signal_entry;
    return wanted;
}

static void show_program_action(int signal, struct sigaction *real, const struct sigaction *recorded)
{
    if (real->sa_handler != signal_entry)
        return;
    if (is_kept(signal)) {
        *real = *recorded;
    } else {
        real->sa_handler = recorded->sa_handler;
        real->sa_flags &= recorded->sa_flags | ~(unsigned long)SA_SIGINFO;
    }
}

struct sigaction program_action(int signal)
{
    return program_actions[signal];
}

struct sigaction take_program_action(int signal)
{
    struct sigaction action = program_actions[signal];
    if (!(action.sa_flags & SA_RESETHAND) || !is_function(action.sa_handler))
        return action;
    struct sigaction reset = action;
    reset.sa_handler = SIG_DFL;
    if (is_kept(signal)) {
        STORE(program_actions[signal].sa_handler, SIG_DFL);
    } else {
        // The kernel has reset the handler, and left the guard's flags.
        mark_guarded(signal, false);
        change_action(signal, &reset, NULL);
    }
    return action;
}

// A vfork child has actions and an alternate stack of its own, but the records of them are its parent's.
static bool is_vfork_child(void)
{
    return owning_process() != SYSTEM_CALL(__NR_getpid);
}

static long guarded_sigaction(int signal, const struct sigaction *wanted, struct sigaction *previous)
{
    // The kernel reads the action before it looks at the signal's number.
    if (wanted && change_action(NO_SIGNAL, wanted, NULL) == -EFAULT)
        return -EFAULT;
    struct sigaction recorded = program_actions[signal];
    struct sigaction real;
    if (wanted && !is_vfork_child()) {
        real = stand_in_for(signal, *wanted);
        wanted = &real;
    } else if (wanted) {
        // Until its exec it may meet traps.
        change_marks(MARK_NEVER_FAULT, 0);
        if (signal == SIGTRAP && (guard_takes_traps() || wanted->sa_handler == SIG_DFL))
            wanted = NULL;
    }
    long result = change_action(signal, wanted, previous);
    if (result == 0 && previous)
        show_program_action(signal, previous, &recorded);
    return result;
}

// Runs after clone3. CLONE_CLEAR_SIGHAND, which posix_spawn uses from glibc 2.38, takes the guard's handlers from the
// child. They are put back, and the program's are cleared as if the child had called sigaction.
void notice_clone(void)
{
    if (!LOAD(clears_handlers) || !guard_is_in() || gate.pid == SYSTEM_CALL(__NR_getpid))
        return;
    struct sigaction stand_in = stand_in_for_default();
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct sigaction real = {0};
        if (!(SIGNAL_BIT(signal) & guarded) || change_action(signal, NULL, &real) != 0 || real.sa_handler != SIG_DFL)
            continue;
        struct sigaction cleared = {.sa_handler = program_actions[signal].sa_handler == SIG_IGN ? SIG_IGN : SIG_DFL};
        change_action(signal, &stand_in, NULL);
        guarded_sigaction(signal, &cleared, NULL);
    }
}

// ---- Alternate stacks.

// The kernel judges the call, with the program's own stack in place. It cannot see where the program's rsp is.
static long guarded_sigaltstack(const struct thread *thread, const stack_t *wanted, stack_t *previous)
{
    release_thread();
    stack_t present = {0};
    SYSTEM_CALL(__NR_sigaltstack, NULL, &present);
    bool is_in_use = is_on_stack(present, thread->stack.program_stack) && !disarms_itself(present);
    long result = wanted && is_in_use ? -EPERM : SYSTEM_CALL(__NR_sigaltstack, wanted, previous);
    if (result == 0 && previous && is_in_use)
        previous->ss_flags |= SS_ONSTACK;
    if (!is_vfork_child())
        adopt_thread();
    return result;
}

// ---- Masks.

sigset_t hidden_signals(void)
{
    return guard_takes_traps() ? SIGNAL_BIT(SIGTRAP) : 0;
}

void mark_trap_blocking(long how, bool named)
{
    if (how == SIG_SETMASK || (how == SIG_UNBLOCK && named))
        change_marks(0, MARK_TRAP_BLOCKED);
    if ((how == SIG_SETMASK || how == SIG_BLOCK) && named)
        change_marks(MARK_TRAP_BLOCKED, 0);
    if (!(thread_marks() & MARK_TRAP_BLOCKED) && SWAP_IF(blocked_trap.si_signo, SIGTRAP, 0))
        raise_signal(SIGTRAP, &blocked_trap);
}

// The program makes every call itself that it can: all but those that block a signal which hits need, and those that
// ask after a blocked SIGTRAP.
static bool needs_guard_for_mask(long how, const sigset_t *wanted, const sigset_t *previous)
{
    // The kernel reads the mask before it looks at the operation.
    if (wanted && change_mask(NO_MASK_OPERATION, wanted, NULL) == -EFAULT)
        return false;
    bool shows_hidden = previous && (thread_marks() & MARK_TRAP_BLOCKED);
    bool blocks_needed =
        wanted && (how == SIG_BLOCK || how == SIG_SETMASK) && (*wanted & (FAULT_SIGNALS | hidden_signals()));
    if (wanted && hidden_signals() && !shows_hidden && !blocks_needed)
        mark_trap_blocking(how, *wanted & hidden_signals());
    return shows_hidden || blocks_needed;
}

// `mask` is the thread's, and is changed to what it is to be.
static long guarded_sigprocmask(long how, const sigset_t *wanted, sigset_t *previous, sigset_t *mask)
{
    sigset_t before = *mask | (thread_marks() & MARK_TRAP_BLOCKED ? SIGNAL_BIT(SIGTRAP) : 0);
    if (wanted && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
        return -EINVAL;
    if (wanted) {
        *mask = (how == SIG_BLOCK     ? *mask | *wanted
                 : how == SIG_UNBLOCK ? *mask & ~*wanted
                                      : *wanted) &
                ~hidden_signals();
        change_marks(0, MARK_MAY_FAULT);
    }
    if (wanted && hidden_signals())
        mark_trap_blocking(how, *wanted & hidden_signals());
    long result = previous ? change_mask(SIG_BLOCK, NULL, previous) : 0;
    if (previous && result == 0)
        *previous = before;
    return result;
}

// ---- The hook.

static const struct outcome LEFT_TO_PROGRAM = {0, false};

// A new program inherits the signals that are ignored or blocked. Of those that hits need, the kernel has not been
// told.
static struct outcome guarded_exec(const struct system_call *call, const struct thread *thread)
{
    sigset_t blocked = thread_marks() & MARK_TRAP_BLOCKED ? SIGNAL_BIT(SIGTRAP) : 0;
    sigset_t ignored = 0;
    for (int signal = 1; signal <= SIGSEGV; signal++)
        if ((SIGNAL_BIT(signal) & NEEDED_BY_HITS) && program_actions[signal].sa_handler == SIG_IGN &&
            guard_handles(signal))
            ignored |= SIGNAL_BIT(signal);
    if (!(blocked | ignored) || (thread && thread->stack.deferred_count > 0))
        return LEFT_TO_PROGRAM;
    struct sigaction stand_ins[SIGSEGV + 1];
    for (int signal = 1; signal <= SIGSEGV; signal++)
        if (SIGNAL_BIT(signal) & ignored)
            change_action(signal, &program_actions[signal], &stand_ins[signal]);
    uint64_t marks = thread_marks();
    change_marks(MARK_NEVER_FAULT, 0);
    change_mask(SIG_BLOCK, &blocked, NULL);
    const uint64_t *given = call->arguments;
    long error = SYSTEM_CALL((int)call->number, given[0], given[1], given[2], given[3], given[4]);
    change_mask(SIG_UNBLOCK, &blocked, NULL);
    for (int signal = 1; signal <= SIGSEGV; signal++)
        if (SIGNAL_BIT(signal) & ignored)
            change_action(signal, &stand_ins[signal], NULL);
    change_marks(0, MARK_NEVER_FAULT & ~marks);
    return (struct outcome){error, true};
}

static bool needs_guard(const struct system_call *call, const struct thread *thread)
{
    const uint64_t *given = call->arguments;
    int first = (int)given[0];
    if ((int)call->number == __NR_sigaltstack)
        return thread != NULL;
    if (given[3] != MASK_SIZE)
        return false;
    if ((int)call->number == __NR_rt_sigaction)
        return first > NO_SIGNAL && first <= LAST_SIGNAL;
    return needs_guard_for_mask(first, (const sigset_t *)given[1], (const sigset_t *)given[2]);
}

static long make_guarded_call(const struct system_call *call, const struct thread *thread, sigset_t *mask)
{
    const uint64_t *given = call->arguments;
    if ((int)call->number == __NR_sigaltstack)
        return guarded_sigaltstack(thread, (const stack_t *)given[0], (stack_t *)given[1]);
    if ((int)call->number == __NR_rt_sigaction)
        return guarded_sigaction((int)given[0], (const struct sigaction *)given[1], (struct sigaction *)given[2]);
    return guarded_sigprocmask((int)given[0], (const sigset_t *)given[1], (sigset_t *)given[2], mask);
}

bool may_need_guard(const struct sigcontext *registers)
{
    int number = (int)registers->rax;
    sigset_t wanted = 0;
    if (number == __NR_rt_sigreturn)
        return may_need_return_hook(registers->rsp);
    if (number != __NR_rt_sigprocmask)
        return number == __NR_rt_sigaction || number == __NR_sigaltstack || number == __NR_execve ||
               number == __NR_execveat;
    return (thread_marks() & MARK_TRAP_BLOCKED) ||
           (registers->rsi && (!copy_by_kernel(&wanted, registers->rsi, sizeof wanted) || (wanted & NEEDED_BY_HITS)));
}

// Makes the call for the program, unless the outcome says that it has not.
struct outcome guarded_system_call(const struct system_call *call)
{
    if (!guard_is_in())
        return LEFT_TO_PROGRAM;
    // A forked child must claim its memory before any vfork child of its own can. posix_spawn comes here first.
    owning_process();
    struct thread *thread = this_thread();
    // A new thread comes here before it runs the program's code, to set its mask.
    if (thread && thread->adopted_tid != calling_tid() && !is_vfork_child())
        adopt_thread();
    if ((int)call->number == __NR_execve || (int)call->number == __NR_execveat)
        return guarded_exec(call, thread);
    if ((int)call->number == __NR_rt_sigreturn) {
        before_sigreturn(thread, (struct ucontext *)call->stack_pointer);
        return LEFT_TO_PROGRAM;
    }
    if (!needs_guard(call, thread))
        return LEFT_TO_PROGRAM;
    // A signal that has been deferred came before the call. Its handler runs first, and returns to this hook.
    sigset_t others = ~NEEDED_BY_HITS;
    sigset_t mask = 0;
    change_mask(SIG_BLOCK, &others, &mask);
    struct outcome outcome = LEFT_TO_PROGRAM;
    if (!thread || thread->stack.deferred_count == 0)
        outcome = (struct outcome){make_guarded_call(call, thread, &mask), true};
    // One that could not be blocked may have been deferred meanwhile. Then the mask is set when that is delivered.
    if (outcome.ok && thread && thread->is_deferring)
        thread->program_mask = mask;
    else
        change_mask(SIG_SETMASK, &mask, NULL);
    return outcome;
}

// ---- At the start and the end of a run.

void guard_install(void)
{
    const struct patch_set *probed = set_with_signal_probe();
    bool starts_watching = ((probed && probed->watches_fatal) || has_script()) && !fatal_signals;
    bool is_first = level == GUARD_NONE && settings.guard_level != GUARD_NONE;
    sigset_t added = 0;
    if (starts_watching)
        added = SYSTEM_CALL(__NR_getpid) == INIT_PID ? CRASHES : ~NEVER_FATAL;
    struct sigaction actions[LAST_SIGNAL + 1] = {0};
    for (int signal = 1; (is_first || starts_watching) && signal <= LAST_SIGNAL; signal++) {
        change_action(signal, NULL, &actions[signal]);
        show_program_action(signal, &actions[signal], &program_actions[signal]);
    }
    fatal_signals |= added;
    for (int signal = 1; (is_first || starts_watching) && signal <= LAST_SIGNAL; signal++) {
        struct sigaction action = stand_in_for(signal, actions[signal]);
        if (action.sa_handler == signal_entry)
            change_action(signal, &action, NULL);
    }
    STORE(level, settings.guard_level);
}

long guard_remove(bool keeps_hits_safe, int32_t ended_diversions)
{
    // Whoever took the guard's place was told of the guard as the handler before it, and may pass signals on.
    static bool may_be_called;
    STORE(level, GUARD_NONE);
    // A handler that switches stacks leaves its frame where the guardian cannot find it.
    diversions -= ended_diversions;
    sigset_t kept = diversions > 0 ? SIGNAL_BIT(SIGSEGV) : 0;
    for (int signal = 1; !keeps_hits_safe && signal <= LAST_SIGNAL; signal++) {
        if (!(SIGNAL_BIT(signal) & guarded & ~kept))
            continue;
        struct sigaction action = {0};
        change_action(signal, NULL, &action);
        mark_guarded(signal, false);
        may_be_called |= action.sa_handler != signal_entry && is_function(action.sa_handler);
        if (action.sa_handler != signal_entry)
            continue;
        show_program_action(signal, &action, &program_actions[signal]);
        change_action(signal, &action, NULL);
    }
    return may_be_called || kept;
}
