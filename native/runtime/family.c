// Children, new programs and new libraries. Where the host must act first, a thread waits here until it has.
#include "runtime.h"
#include "signals.h"
#include "unwind_rule.h"

#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>

enum {
    WAIT_STEP = 100 * MICROSECOND,
    LOADER_CONSISTENT = 0
};

// Under --follow-forks, a hit that finds the gate closed comes here. Gives the writers if it was only wiped.
struct writer *join_run(void)
{
    if (LOAD(gate.was_opened))
        return LOAD(gate.writers);
    // Writers are told apart by thread id, which a raw clone leaves stale and a new pid namespace repeats.
    if (SYSTEM_CALL(__NR_getppid) == 0)
        settings.follows_forks = false;
    bool is_vfork_child = owning_process() != SYSTEM_CALL(__NR_getpid);
    bool knows_itself = !tid_offset || is_vfork_child || cached_tid() == kernel_tid();
    if (settings.follows_forks && knows_itself && run_goes_on())
        STORE(gate.writers, settings.writers);
    else if (run_goes_on())
        INCREMENT(settings.control->unfollowed);
    STORE(gate.was_opened, true);
    return gate.writers;
}

static bool is_traced(void)
{
    return !(thread_marks() & MARK_AGENT) && (settings.follows_forks ? join_run() : LOAD(gate.writers));
}

static void ask_host(enum request kind)
{
    uint32_t request = kind * REQUEST_UNIT + kernel_tid();
    while (run_goes_on() && !SWAP_IF(*settings.request, 0, request))
        nap(WAIT_STEP);
    while (run_goes_on() && LOAD(*settings.request) == request)
        nap(WAIT_STEP);
}

static bool is_vfork(int number, uint64_t first)
{
    if (number == __NR_clone3)
        return first >= PAGE_SIZE && (((const struct clone_args *)first)->flags & CLONE_VFORK);
    return number == __NR_vfork || (number == __NR_clone && (first & CLONE_VFORK));
}

// Libraries ask what the kernel supports by making these calls with no filter.
static bool installs_seccomp(int number, uint64_t first, uint64_t second, uint64_t filter)
{
    if (number == __NR_prctl)
        return (int)first == PR_SET_SECCOMP && (second == SECCOMP_MODE_STRICT || filter);
    return number == __NR_seccomp &&
           (first == SECCOMP_SET_MODE_STRICT ? !second : first == SECCOMP_SET_MODE_FILTER && filter);
}

// A child that is not followed has no host to ask. Its filter may forbid even the return from a trap.
static void shed_patches(void)
{
    sigset_t all = ~0UL;
    sigset_t before = 0;
    SYSTEM_CALL(__NR_rt_sigprocmask, SIG_SETMASK, &all, &before, MASK_SIZE);
    if (obey(COMMAND_UNPATCH) == 0)
        obey(COMMAND_UNGUARD);
    before |= thread_marks() & MARK_TRAP_BLOCKED ? SIGNAL_BIT(SIGTRAP) : 0;
    SYSTEM_CALL(__NR_rt_sigprocmask, SIG_SETMASK, &before, NULL, MASK_SIZE);
}

// Runs before each system call that starts a process or a program, or that confines this one.
void before_system_call(uint64_t first, uint64_t second, uint64_t third, int number)
{
    if (is_vfork(number, first)) {
        owning_process();
        while (settings.follows_forks && is_traced() && run_goes_on() && LOAD(settings.control->changing))
            nap(WAIT_STEP);
        doubt_writer();
    } else if (number == __NR_execve || number == __NR_execveat) {
        if (settings.follows_forks && is_traced())
            ask_host(REQUEST_EXEC);
    } else if (number == __NR_unshare || number == __NR_setns) {
        // Only a process with one thread may change its user namespace.
        if (is_traced())
            ask_host(REQUEST_NO_AGENT);
    } else if (installs_seccomp(number, first, second, third) && !settings.trusts_seccomp) {
        if (is_traced())
            ask_host(REQUEST_SECCOMP);
        else if (!gate.was_opened)
            shed_patches();
    }
}

// Runs where the dynamic loader tells debuggers of a change, which is before any new constructor.
void notice_libraries(void)
{
    forget_unwind_rules();
    if (is_traced() && (!settings.loader_state || *settings.loader_state == LOADER_CONSISTENT))
        ask_host(REQUEST_LIBRARIES);
}

// Once the main thread has gone, the last thread to end runs the program's exit. That must not be one of Frida's.
void notice_thread_exit(void)
{
    if (is_traced() && (int32_t)kernel_tid() == gate.pid)
        ask_host(REQUEST_NO_AGENT);
}
