// The bootstrap thread exists for Frida to take over, so that Frida takes over none of the program's threads. Frida's
// threads descend from it, and inherit its signal mask, its descriptor table and its marks.
//
// The bootstrap thread stays until the last of those has ended, and holds forks back while Frida loads and unloads. It
// learns all that it needs from two pipes, so it does the same when the host, the guardian or the Frida helper has been
// killed.
#include "guard.h"

#include <linux/close_range.h>
#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/poll.h>
#include <linux/sched.h>

enum {
    STANDARD_STREAMS = 3,
    READING = 0,
    WRITING = 1,
    BUILTIN_JUMP_WORDS = 5,
};

// docs/agent.md states this.
static const int64_t PATIENCE = 5L * SECOND;
static const int64_t NEVER = INT64_MAX;

struct bootstrap bootstrap;

// The Frida helper holds the writing end for as long as it may borrow the bootstrap thread.
static int lifeline[2];
// The agent writes here. The writing end closes with Frida's descriptor table, when its last thread ends.
static int reports[2];

static int64_t now(void)
{
    return clock_reading(MONOTONIC_CLOCK);
}

// All waiting here is in ppoll, by which the guardian tells it from a hit that is about to end.
static bool await_input(int descriptor, int64_t deadline)
{
    struct pollfd polled = {.fd = descriptor, .events = POLLIN};
    for (int64_t left; (left = deadline - now()) > 0;) {
        struct __kernel_timespec span = {left / SECOND, left % SECOND};
        if (SYSTEM_CALL(__NR_ppoll, &polled, 1, deadline == NEVER ? NULL : &span) > 0)
            return true;
    }
    return false;
}

static void await_value(const uint32_t *word, uint32_t value, int64_t deadline)
{
    while (LOAD(*word) != value && now() < deadline)
        await_input(-1, now() + MILLISECOND);
}

// ---- Forks. As Frida loads and unloads it takes the locks of the loader's list and of the exit handlers. glibc resets
// neither in a child, which would hang in dlopen or exit.

static int64_t forks_held_until;
static uint32_t waiting_forks;

static void before_fork(void)
{
    __atomic_fetch_add(&waiting_forks, 1, __ATOMIC_SEQ_CST);
    await_value(&bootstrap.holds_forks, false, LOAD(forks_held_until));
    __atomic_fetch_sub(&waiting_forks, 1, __ATOMIC_SEQ_CST);
}

// The handler is registered only meanwhile, so that no child inherits it. Registering waits for a fork under way.
static void hold_forks(void)
{
    STORE(forks_held_until, now() + PATIENCE);
    if (bootstrap.holds_forks)
        return;
    STORE(bootstrap.holds_forks, true);
    bootstrap.register_atfork(before_fork, NULL, NULL, &bootstrap);
}

static void release_forks(void)
{
    if (!bootstrap.holds_forks)
        return;
    // This takes the lock of the exit handlers too, so it comes while forks still wait.
    bootstrap.finalize(&bootstrap);
    STORE(bootstrap.holds_forks, false);
    await_value(&waiting_forks, 0, now() + PATIENCE);
}

// ---- Faults. Each of Frida's calls on the bootstrap thread returns to an unmapped address. If the Frida helper dies
// before it has seen that fault, the bootstrap thread takes it.

static struct sigaction program_on_fault;
static void *recovery[BUILTIN_JUMP_WORDS];

// Gives the handler to go on in, if any.
__sighandler_t route_fault(int signal, const siginfo_t *info)
{
    bool is_forced = info && SI_FROMKERNEL(info);
    if (is_forced && (int32_t)kernel_tid() == bootstrap.tid && LOAD(bootstrap.state) == BOOTSTRAP_OPEN)
        __builtin_longjmp(recovery, 1);
    struct sigaction action = program_on_fault;
    bool is_fatal = action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && is_forced);
    if (is_fatal || (action.sa_flags & SA_RESETHAND))
        change_action(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (is_fatal)
        raise_signal(signal, info);
    return is_function(action.sa_handler) ? action.sa_handler : NULL;
}

// It jumps to the program's handler, and so leaves no frame that would return into the runtime.
__attribute__((visibility("hidden"))) void bootstrap_fault_entry(int signal);
// clang-format off
__asm__(".intel_syntax noprefix\n"
        ".text\n"
        "bootstrap_fault_entry:\n"
        "    push rdi\n"
        "    push rsi\n"
        "    push rdx\n"
        "    call route_fault\n"
        "    pop rdx\n"
        "    pop rsi\n"
        "    pop rdi\n"
        "    test rax, rax\n"
        "    jz 1f\n"
        "    jmp rax\n"
        "1:  ret\n"
        ".att_syntax\n");
// clang-format on

static void catch_faults(void)
{
    change_action(SIGSEGV, NULL, &program_on_fault);
    struct sigaction action = program_on_fault;
    if (!is_function(action.sa_handler))
        action = (struct sigaction){.sa_flags = SA_RESTART | SA_RESTORER, .sa_restorer = signal_return};
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~(unsigned long)SA_RESETHAND;
    action.sa_handler = bootstrap_fault_entry;
    change_action(SIGSEGV, &action, &program_on_fault);
}

static void stop_catching_faults(void)
{
    struct sigaction present = {0};
    change_action(SIGSEGV, NULL, &present);
    if (present.sa_handler == bootstrap_fault_entry)
        change_action(SIGSEGV, &program_on_fault, NULL);
    else
        bootstrap.may_be_called = is_function(present.sa_handler);
}

// ---- The bootstrap thread's life.

static long part_from_program(void)
{
    long error = SYSTEM_CALL(__NR_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE);
    if (error)
        return error;
    // Otherwise Frida's sockets would take these numbers, and a stray warning would be written into one.
    for (int stream = 0; stream < STANDARD_STREAMS; stream++)
        SYSTEM_CALL(__NR_openat, AT_FDCWD, "/", O_PATH);
    // Containers often forbid this. Sharing a working directory does no harm beyond failing a later setns.
    SYSTEM_CALL(__NR_unshare, CLONE_FS);
    return SYSTEM_CALL(__NR_pipe2, reports, O_CLOEXEC) ?: SYSTEM_CALL(__NR_pipe2, lifeline, O_CLOEXEC);
}

// The Frida helper writes a byte once it has opened the lifeline for itself.
static bool await_helper(void)
{
    uint8_t byte;
    bootstrap.lifeline = lifeline[WRITING];
    STORE(bootstrap.state, BOOTSTRAP_WAITING);
    if (!await_input(lifeline[READING], now() + PATIENCE))
        return false;
    SYSTEM_CALL(__NR_read, lifeline[READING], &byte, sizeof byte);
    return SYSTEM_CALL(__NR_close, lifeline[WRITING]) == 0;
}

static void admit_frida(void)
{
    // glibc's set-id calls wait for every thread to take their signal.
    static const sigset_t blocked = ~(SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGRTMIN + 1));
    static const sigset_t faults = FAULT_SIGNALS;
    change_mask(SIG_SETMASK, &blocked, NULL);
    hold_forks();
    catch_faults();
    if (__builtin_setjmp(recovery) == 0) {
        change_mask(SIG_UNBLOCK, &faults, NULL);
        STORE(bootstrap.state, BOOTSTRAP_OPEN);
        if (!await_input(lifeline[READING], forks_held_until))
            release_forks();
        await_input(lifeline[READING], NEVER);
    }
    change_mask(SIG_SETMASK, &blocked, NULL);
    stop_catching_faults();
    STORE(bootstrap.state, BOOTSTRAP_SHUT_AGAIN);
}

static uint32_t reports_taken;

static void see_frida_out(void)
{
    // The bootstrap thread takes a table of its own, with nothing after the reading end.
    SYSTEM_CALL(__NR_close_range, reports[WRITING], ~0U, CLOSE_RANGE_UNSHARE);
    for (bool is_leaving = false;;) {
        if (!await_input(reports[READING], bootstrap.holds_forks ? forks_held_until : NEVER)) {
            release_forks();
            continue;
        }
        if (SYSTEM_CALL(__NR_read, reports[READING], &is_leaving, sizeof is_leaving) <= 0)
            return release_forks();
        if (is_leaving)
            hold_forks();
        else
            release_forks();
        INCREMENT(reports_taken);
    }
}

static void *keep_bootstrap(void *unused)
{
    static const sigset_t set_id = SIGNAL_BIT(SIGRTMIN + 1);
    __asm__ volatile("wrgsbase %0" : : "r"((uint64_t)MARK_AGENT));
    change_mask(SIG_UNBLOCK, &set_id, NULL);
    STORE(bootstrap.tid, (int32_t)kernel_tid());
    bootstrap.error = (int32_t)-part_from_program();
    if (!bootstrap.error && await_helper()) {
        admit_frida();
        see_frida_out();
    } else {
        STORE(bootstrap.state, BOOTSTRAP_FAILED);
    }
    return unused;
}

// ---- For the host and the agent.

// Frida needs memory that is writable and executable at once. Gives a negated error number where there can be none.
long try_writable_code(void)
{
    int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
    long start = SYSTEM_CALL(__NR_mmap, NULL, PAGE_SIZE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    return start < 0 ? start : SYSTEM_CALL(__NR_munmap, start, PAGE_SIZE);
}

// A remote call.
long open_bootstrap(void)
{
    int *program_errno = bootstrap.errno_location();
    int saved_errno = *program_errno;
    uint64_t thread;
    STORE(bootstrap.state, BOOTSTRAP_STARTING);
    int error = bootstrap.pthread_create(&thread, NULL, keep_bootstrap, NULL);
    if (error) {
        bootstrap.error = error;
        STORE(bootstrap.state, BOOTSTRAP_FAILED);
    } else {
        bootstrap.pthread_detach(thread);
    }
    *program_errno = saved_errno;
    return 0;
}

// On the agent's thread, once Frida has loaded and before it unloads. Returns when the bootstrap thread has acted.
void report_to_bootstrap(bool is_leaving)
{
    uint32_t taken = LOAD(reports_taken);
    SYSTEM_CALL(__NR_write, reports[WRITING], &is_leaving, sizeof is_leaving);
    await_value(&reports_taken, taken + 1, now() + PATIENCE);
}

long unmap_frida_loader(uint64_t start, uint64_t size)
{
    return SYSTEM_CALL(__NR_munmap, start, size);
}
