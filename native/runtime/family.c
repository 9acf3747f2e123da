// Children, new programs and new libraries. Where the host must act first, a thread waits here until it has.
#include "../common/seccomp.h"
#include "../common/tables.h"
#include "holds.h"
#include "unwind_rule.h"

#include <linux/prctl.h>
#include <linux/ptrace.h>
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
    if (!is_vfork_child)
        replace_cached_tid(kernel_tid());
    bool knows_itself = is_vfork_child || calling_tid() == kernel_tid();
    if (settings.follows_forks && knows_itself && run_goes_on())
        STORE(gate.writers, settings.writers);
    else if (run_goes_on())
        INCREMENT(settings.control->unfollowed);
    if (gate.writers && !is_vfork_child)
        forget_earlier_thread();
    STORE(gate.was_opened, true);
    return gate.writers;
}

static bool is_traced(void)
{
    return !(thread_marks() & MARK_AGENT) && (settings.follows_forks ? join_run() : LOAD(gate.writers));
}

// Says whether the host has dealt with it, or the run is over.
static bool ask_host(enum request kind)
{
    uint32_t request = kind * REQUEST_UNIT + kernel_tid();
    bool is_posted = false;
    while (host_will_answer() && !(is_posted = SWAP_IF(*settings.request, 0, request)))
        nap(WAIT_STEP);
    while (host_will_answer() && LOAD(*settings.request) == request)
        nap(WAIT_STEP);
    if (!run_goes_on() || (is_posted && !SWAP_IF(*settings.request, request, 0)))
        return true;
    INCREMENT(settings.control->unserved);
    return false;
}

// The flags with which it starts a thread or a process.
static uint64_t clone_flags_of(const struct system_call *call)
{
    uint64_t flags = 0;
    if ((int)call->number == __NR_clone3 && !copy_by_kernel(&flags, call->arguments[0], sizeof flags))
        return is_denied(&denied_calls, __NR_process_vm_readv) && call->arguments[0] >= PAGE_SIZE
                   ? ((const struct clone_args *)call->arguments[0])->flags
                   : 0;
    if ((int)call->number == __NR_vfork)
        return CLONE_VM | CLONE_VFORK;
    return (int)call->number == __NR_clone ? call->arguments[0] : flags;
}

static uint64_t thread_block_of_child(const struct system_call *call, uint64_t flags)
{
    enum {
        TLS_ARGUMENT = 4
    };
    uint64_t block = flags & CLONE_SETTLS ? call->arguments[TLS_ARGUMENT] : fs_base();
    if ((int)call->number == __NR_clone3 && (flags & CLONE_SETTLS))
        return copy_by_kernel(&block, call->arguments[0] + offsetof(struct clone_args, tls), sizeof block) ? block : 0;
    return block;
}

// LeakSanitizer's clone, which is the untraced one, runs only while every other thread stands still.
static bool shares_thread_block(uint64_t flags)
{
    bool is_beside = (flags & CLONE_VM) && !(flags & (CLONE_VFORK | CLONE_SETTLS | CLONE_UNTRACED));
    return is_beside && settings.has_thread_stacks && !settings.has_go_threads;
}

// If the call installs a seccomp filter, the runtime stops making the calls that it forbids. Says whether it can.
static bool can_trace_after(const struct system_call *call)
{
    const uint64_t *given = call->arguments;
    bool is_prctl = (int)call->number == __NR_prctl && (int)given[0] == PR_SET_SECCOMP;
    bool is_seccomp = (int)call->number == __NR_seccomp;
    if (is_prctl ? given[1] == SECCOMP_MODE_STRICT : is_seccomp && given[0] == SECCOMP_SET_MODE_STRICT && !given[1])
        return false;
    // Libraries ask what the kernel supports by making these calls with no filter.
    if (!(is_prctl ? given[1] == SECCOMP_MODE_FILTER : is_seccomp && given[0] == SECCOMP_SET_MODE_FILTER) || !given[2])
        return true;
    const struct sock_fprog *filter = (const struct sock_fprog *)given[2];
    struct denied_calls denied = denied_calls;
    judge_filter(filter->filter, filter->len, &denied);
    if (first_missing_call(&denied) != NO_CALL)
        return false;
    denied_calls = denied;
    return true;
}

// A parent that traces its child would be told of our traps and faults, and would keep the guardian from it.
static bool shuts_out_host(const struct system_call *call)
{
    const uint64_t *given = call->arguments;
    if ((int)call->number == __NR_ptrace)
        return given[0] == PTRACE_TRACEME;
    return (int)call->number == __NR_prctl && (int)given[0] == PR_SET_DUMPABLE && !given[1] &&
           settings.must_stay_dumpable;
}

// The host takes the run out while the thread waits. A child that is not followed has no host to ask.
static void leave_before(enum request reason)
{
    bool is_ours_to_do = is_traced() ? !ask_host(reason) || !host_is_alive() : !(thread_marks() & MARK_AGENT);
    if (is_ours_to_do && owning_process() == SYSTEM_CALL(__NR_getpid))
        leave_by_itself();
}

// Runs before each system call that starts a thread, a process or a program, confines this one, or maps code.
void before_system_call(const struct system_call *call)
{
    int number = (int)call->number;
    uint64_t flags = clone_flags_of(call);
    if ((int)call->number == __NR_clone3 && (flags & CLONE_CLEAR_SIGHAND))
        STORE(clears_handlers, true);
    // A child with memory of its own is noticed as it joins the run.
    if ((flags & CLONE_VM) && is_traced() && LOAD(settings.tables->thread_count))
        expect_child(thread_block_of_child(call, flags));
    if (flags & CLONE_VFORK) {
        owning_process();
        cache_tid(kernel_tid());
        while (settings.follows_forks && is_traced() && host_will_answer() && LOAD(settings.control->changing))
            nap(WAIT_STEP);
        doubt_writer();
    } else if (number == __NR_execve || number == __NR_execveat) {
        await_script();
        if (settings.follows_forks && is_traced()) {
            notice_if_child();
            ask_host(REQUEST_EXEC);
        }
        restore_limits();
    } else if (number == __NR_unshare || number == __NR_setns) {
        // Only a process with one thread may change its user namespace.
        if (bootstrap.tid && is_traced())
            ask_host(REQUEST_NO_AGENT);
    } else if (shares_thread_block(flags)) {
        leave_before(REQUEST_RAW_CLONE);
    } else if (limits_memory(call)) {
        leave_before(REQUEST_MEMORY_LIMIT);
    } else if (shuts_out_host(call)) {
        leave_before(REQUEST_NO_ACCESS);
    } else if (exposes_signal_call(call)) {
        stop_faulting();
        if (guard_takes_traps())
            leave_before(REQUEST_UNHOOKED_CODE);
    } else if (!can_trace_after(call)) {
        leave_before(REQUEST_SECCOMP);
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
