// Stopping threads, and letting them go.
#include "guardian.h"

#include <linux/mman.h>
#include <linux/wait.h>

enum {
    SHORTEST_WAIT = 5 * MICROSECOND,
    LONGEST_WAIT = MILLISECOND,
    // A thread that has run within this time is likely to want to again.
    WAKEFUL_TIME = 100 * MILLISECOND,
    // Waking thousands at once would keep the running threads from their processors.
    THREADS_A_BATCH = 16,
    BATCH_TIME = 20 * MICROSECOND,
    SIGNALS_A_PEEK = 8,
    BYSTANDERS_TRIED = 8,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    EVENT_SHIFT = 8,
    HELD_A_MAPPING = 256,
    TID_BUCKETS = 1 << 12,
};

// The first thread to be asked may be waiting for a disk, or for a vfork child. The others are stopped by then.
static const int64_t FIRST_PATIENCE = 5L * SECOND;
static const int64_t PATIENCE = 2L * SECOND;

struct held *held_threads;
static struct held *unused;
// Those that were given up before they stopped. Only a stopped thread can be let go.
static struct held *latecomers;
static struct held *by_tid[TID_BUCKETS];

static int64_t now(void)
{
    return clock_reading(MONOTONIC_CLOCK);
}

struct held *find_held(int32_t tid)
{
    struct held *thread = by_tid[tid % TID_BUCKETS];
    while (thread && (thread->tid != tid || thread->stop == STOP_ENDED))
        thread = thread->next_in_bucket;
    return thread;
}

static void index_by_tid(struct held *thread)
{
    thread->next_in_bucket = by_tid[thread->tid % TID_BUCKETS];
    by_tid[thread->tid % TID_BUCKETS] = thread;
}

static void unindex(struct held *thread)
{
    struct held **place = &by_tid[thread->tid % TID_BUCKETS];
    while (*place != thread)
        place = &(*place)->next_in_bucket;
    *place = thread->next_in_bucket;
}

static struct held *new_held(void)
{
    long start = unused ? 0
                        : SYSTEM_CALL(__NR_mmap, NULL, HELD_A_MAPPING * sizeof *unused, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1);
    for (int index = 0; start > 0 && index < HELD_A_MAPPING; index++) {
        ((struct held *)start)[index].next = unused;
        unused = &((struct held *)start)[index];
    }
    struct held *thread = unused;
    unused = thread ? thread->next : NULL;
    return thread;
}

void set_registers(struct held *thread)
{
    trace(PTRACE_SETREGS, thread, 0, &thread->registers);
}

sigset_t signal_mask_of(const struct held *thread)
{
    sigset_t mask = 0;
    trace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask);
    return mask;
}

void set_signal_mask(const struct held *thread, sigset_t mask)
{
    trace(PTRACE_SETSIGMASK, thread, sizeof mask, &mask);
}

void resume(struct held *thread, long request)
{
    trace(request, thread, 0, (void *)(long)(thread->stop == STOP_SIGNAL ? thread->signal : 0));
    thread->stop = STOP_TIMED_OUT;
    thread->deadline = 0;
}

// ---- Waiting.

static long look(int32_t tid, siginfo_t *info, int options)
{
    info->si_pid = 0;
    return SYSTEM_CALL(__NR_waitid, P_PID, tid, info, options | WNOHANG | __WALL, NULL);
}

static bool is_own_child(const struct held *thread)
{
    char path[PATH_SIZE];
    char text[PAGE_SIZE];
    read_text(format_path(path, "/proc/%/status", thread->tid, 0), text, sizeof text);
    return thread->tid == thread->pid && (long)number_after(text, "PPid:", DECIMAL) == SYSTEM_CALL(__NR_getpid);
}

static enum stop take_stop(struct held *thread)
{
    siginfo_t info = {0};
    long error = look(thread->tid, &info, WSTOPPED | WEXITED | WNOWAIT);
    // A thread that execs takes over the main thread's id.
    if (error && thread->follows_exec && thread->tid != thread->pid) {
        unindex(thread);
        thread->tid = thread->pid;
        index_by_tid(thread);
        error = look(thread->tid, &info, WSTOPPED | WEXITED | WNOWAIT);
    }
    if (error || info.si_pid == 0)
        return error ? STOP_ENDED : STOP_TIMED_OUT;
    if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
        // The exit of the host's own child is left for the host.
        if (!is_own_child(thread))
            look(thread->tid, &info, WEXITED);
        return STOP_ENDED;
    }
    // Taking a signal's stop would drop the signal if we died before passing it on. Resuming the thread clears the
    // stop.
    int status = thread->signal = info.si_status;
    if (status != SYSTEM_CALL_STOP && status >> EVENT_SHIFT == 0)
        return STOP_SIGNAL;
    look(thread->tid, &info, WSTOPPED);
    if (status != SYSTEM_CALL_STOP)
        return status >> EVENT_SHIFT == PTRACE_EVENT_EXEC ? STOP_EXEC : STOP_INTERRUPTED;
    uint8_t operation = 0;
    trace(PTRACE_GET_SYSCALL_INFO, thread, sizeof operation, &operation);
    return operation == PTRACE_SYSCALL_INFO_ENTRY ? STOP_CALL_ENTRY : STOP_CALL_EXIT;
}

enum stop await_stop(struct held *thread, int64_t nanoseconds)
{
    int64_t deadline = now() + nanoseconds;
    for (long step = SHORTEST_WAIT;; step = (long)min(step + step / 4, LONGEST_WAIT)) {
        bool has_expired = now() >= deadline;
        thread->stop = take_stop(thread);
        // One that is killed leaves its stop, and its exit follows.
        if (thread->stop != STOP_TIMED_OUT && thread->stop != STOP_ENDED &&
            trace(PTRACE_GETREGS, thread, 0, &thread->registers) != 0)
            thread->stop = STOP_TIMED_OUT;
        if (thread->stop != STOP_TIMED_OUT || has_expired)
            return thread->stop;
        await_news(step);
    }
}

// A fault or a trap that it has raised already is about its own registers, and must be delivered with those.
static bool has_raised_signal(const struct held *thread)
{
    static siginfo_t pending[SIGNALS_A_PEEK];
    sigset_t raised = 0;
    struct ptrace_peeksiginfo_args range = {.nr = SIGNALS_A_PEEK};
    for (long count = SIGNALS_A_PEEK; count == SIGNALS_A_PEEK; range.off += count) {
        count = trace(PTRACE_PEEKSIGINFO, thread, (uint64_t)&range, pending);
        for (long index = 0; index < count; index++)
            raised |= SIGNAL_BIT(pending[index].si_signo) & SYNCHRONOUS_SIGNALS;
    }
    return raised && (raised & ~signal_mask_of(thread));
}

// The thread has been interrupted, or is at a stop.
static bool settle_within(struct held *thread, int64_t patience)
{
    for (int64_t deadline = now() + patience;;) {
        if (thread->stop == STOP_TIMED_OUT && await_stop(thread, deadline - now()) == STOP_TIMED_OUT)
            return fail(FAILURE_WOULD_NOT_STOP, thread->tid, 0);
        if (thread->stop == STOP_ENDED)
            return false;
        if (thread->stop == STOP_INTERRUPTED && (now() > deadline || !has_raised_signal(thread)))
            break;
        // A call that began now would see the interruption as a signal.
        if (thread->stop == STOP_CALL_ENTRY) {
            thread->registers = rewound(thread->registers);
            set_registers(thread);
        }
        if (thread->stop != STOP_INTERRUPTED)
            trace(PTRACE_INTERRUPT, thread, 0, NULL);
        resume(thread, PTRACE_CONT);
    }
    if (!is_same_program()) {
        // What has been read of the old program would lead the thread astray.
        end_process();
        fail(FAILURE_ENDED, thread->tid, 0);
    }
    hide_interruption(thread);
    return thread->stop == STOP_INTERRUPTED && reply.failure != FAILURE_ENDED;
}

bool settle(struct held *thread)
{
    thread->before = (struct task_status){0};
    if (thread->stop == STOP_TIMED_OUT)
        trace(PTRACE_INTERRUPT, thread, 0, NULL);
    return settle_within(thread, PATIENCE);
}

// ---- Holding.

static struct held *take_latecomer(int32_t tid)
{
    struct held **place = &latecomers;
    while (*place && (*place)->tid != tid)
        place = &(*place)->next;
    struct held *thread = *place;
    if (thread)
        *place = thread->next;
    return thread;
}

// Null where it has ended, or may not be traced.
static struct held *interrupt(int32_t tid, const struct task_status *status, bool follows_exec)
{
    struct held *latecomer = take_latecomer(tid);
    struct held *thread = latecomer ?: new_held();
    if (!thread)
        return fail(FAILURE_MAPPING, tid, -ENOMEM), NULL;
    *thread = (struct held){.pid = process.pid, .tid = tid, .before = *status, .follows_exec = follows_exec};
    long options = PTRACE_O_TRACESYSGOOD | (follows_exec ? PTRACE_O_TRACEEXEC : 0);
    long error = latecomer ? 0 : trace(PTRACE_SEIZE, thread, 0, (void *)options);
    if (error) {
        struct task_status after;
        if (error != -ESRCH && read_task_status(process.pid, tid, &after))
            fail(FAILURE_NO_PERMISSION, tid, 0);
        thread->next = unused;
        unused = thread;
        return NULL;
    }
    trace(PTRACE_INTERRUPT, thread, 0, NULL);
    thread->interrupted_at = now();
    thread->is_in_use = true;
    thread->next = held_threads;
    index_by_tid(held_threads = thread);
    return thread;
}

struct held *hold_thread(int32_t tid, bool follows_exec)
{
    struct held *thread = find_held(tid);
    if (thread) {
        thread->is_in_use = true;
        return thread->stop == STOP_INTERRUPTED || settle(thread) ? thread : NULL;
    }
    struct task_status status;
    if (!read_task_status(process.pid, tid, &status) || status.is_kernel_worker)
        return NULL;
    thread = interrupt(tid, &status, follows_exec);
    return thread && settle_within(thread, FIRST_PATIENCE) ? thread : NULL;
}

static bool has_children(int32_t tid)
{
    char path[PATH_SIZE];
    char text[WORD];
    return read_text(format_path(path, "/proc/%/task/%/children", process.pid, tid), text, sizeof text);
}

// A signal that the program ignores is dropped, unless the thread that it is sent to is held. Then it wakes another
// thread, whose call fails or comes back short. Such signals are sent to the main thread, and SIGCHLD to a parent.
static bool takes_signals(int32_t tid)
{
    return tid == process.pid || has_children(tid);
}

// One that no signal is sent to, and that can make a call.
static struct held *hold_bystander(void)
{
    const int32_t *tids = find_held(process.pid) ? NULL : list_threads(process.pid);
    for (int index = 0; tids && index < BYSTANDERS_TRIED && tids[index] && !reply.failure; index++) {
        struct held *thread = takes_signals(tids[index]) ? NULL : hold_thread(tids[index], false);
        if (thread && !is_agents(thread) && !has_children(thread->tid) && find_stack_for_calls(thread))
            return thread;
        if (thread && thread->hold == HELD_BRIEFLY)
            release(thread);
    }
    return NULL;
}

struct held *hold_first_thread(void)
{
    struct held *thread = hold_bystander() ?: hold_thread(process.pid, false);
    for (const int32_t *tid = thread ? NULL : list_threads(process.pid); !thread && !reply.failure && *tid; tid++)
        thread = hold_thread(*tid, false);
    if (!thread)
        fail(FAILURE_ENDED, process.pid, 0);
    return thread;
}

struct candidate {
    int32_t tid;
    enum activity activity;
    struct task_status status;
};

static enum activity activity_of(const struct task_status *status, uint64_t scheduler_time)
{
    if (status->state != 'S')
        return status->state == 'D' ? UNINTERRUPTIBLE : RUNNING;
    return status->last_ran + WAKEFUL_TIME > scheduler_time ? WAKEFUL : IDLE;
}

// The newest first, since a main thread reports its end only once the others' have been taken.
static void settle_newest(uint32_t count, enum activity activity, void (*prepare)(struct held *thread))
{
    struct held *thread = held_threads;
    for (uint32_t left = count; left > 0; left--, thread = thread->next) {
        thread->activity = activity;
        int64_t patience = activity == UNINTERRUPTIBLE ? FIRST_PATIENCE : PATIENCE;
        // One that was in a fork has become a parent since it was asked, and goes on until those are held.
        if (settle_within(thread, reply.failure ? 0 : patience) && activity != SIGNALLED && has_children(thread->tid)) {
            release(thread);
            thread->candidate->activity = SIGNALLED;
            read_task_status(process.pid, thread->tid, &thread->candidate->status);
        }
    }
    for (thread = held_threads; prepare && count > 0 && !reply.failure; count--, thread = thread->next)
        if (thread->stop == STOP_INTERRUPTED)
            prepare(thread);
}

static void hold_candidates(struct candidate *candidates, enum activity activity, void (*prepare)(struct held *thread))
{
    uint32_t batch = 0;
    for (struct candidate *candidate = candidates; candidate->tid && !reply.failure; candidate++) {
        if (candidate->activity != activity)
            continue;
        // Asked only now, since it may have forked while others were being held.
        if (activity != UNINTERRUPTIBLE && activity != SIGNALLED && takes_signals(candidate->tid)) {
            candidate->activity = SIGNALLED;
            continue;
        }
        struct held *thread = interrupt(candidate->tid, &candidate->status, false);
        if (!thread)
            continue;
        thread->candidate = candidate;
        if (++batch == THREADS_A_BATCH && activity < RUNNING) {
            settle_newest(batch, activity, prepare);
            batch = 0;
        }
    }
    settle_newest(batch, activity, prepare);
}

// Gives how many of the process's threads are not to be held.
static uint32_t hold_listed(int32_t except, void (*prepare)(struct held *thread))
{
    const int32_t *tids = list_threads(process.pid);
    uint32_t count = 0;
    while (tids[count])
        count++;
    struct candidate *candidates = allocate((count + 1) * sizeof *candidates);
    struct task_status own;
    read_task_status((int32_t)SYSTEM_CALL(__NR_getpid), (int32_t)SYSTEM_CALL(__NR_gettid), &own);
    uint32_t left_alone = 0;
    for (struct candidate *next = candidates; next && *tids; tids++) {
        struct held *thread = find_held(*tids);
        if (thread && !thread->is_in_use && hold_thread(*tids, false) && prepare)
            prepare(thread);
        if (thread)
            continue;
        bool is_alive = read_task_status(process.pid, *tids, &next->status);
        if (*tids == except || next->status.is_kernel_worker || !is_alive) {
            left_alone += is_alive || *tids == process.pid;
            continue;
        }
        next->tid = *tids;
        next->activity = activity_of(&next->status, own.last_ran);
        next++;
    }
    for (enum activity activity = 0; candidates && activity < ACTIVITIES; activity++)
        hold_candidates(candidates, activity, prepare);
    return left_alone;
}

bool hold_all_threads(int32_t except, void (*prepare)(struct held *thread))
{
    // A thread that was still running may have started another. To count them is quicker than to list them.
    for (int64_t deadline = now() + FIRST_PATIENCE + PATIENCE; !reply.failure;) {
        uint32_t left_alone = hold_listed(except, prepare);
        uint32_t held = 0;
        FOR_EACH_IN_USE(thread)
        {
            held++;
        }
        uint32_t threads = count_threads(process.pid);
        if (held + left_alone >= threads)
            return held > 0 ? !reply.failure : fail(FAILURE_ENDED, process.pid, 0);
        if (now() > deadline)
            fail(FAILURE_WOULD_NOT_STOP, process.pid, 0);
    }
    return false;
}

struct held *thread_for_calls(void)
{
    struct held *found = NULL;
    FOR_EACH_IN_USE(thread)
    {
        found = thread->stop == STOP_INTERRUPTED && (!found || is_agents(found)) ? thread : found;
    }
    return found ?: (fail(FAILURE_ENDED, process.pid, 0), NULL);
}

// ---- Letting go.

void release(struct held *thread)
{
    if (thread->stop == STOP_ENDED || thread->stop == STOP_TIMED_OUT)
        return;
    shorten_timeout(thread);
    long error = trace(PTRACE_DETACH, thread, 0, (void *)(long)(thread->stop == STOP_SIGNAL ? thread->signal : 0));
    // One that has been killed keeps its process from ending until its exit is taken.
    thread->stop = error ? STOP_TIMED_OUT : STOP_ENDED;
}

static bool is_among(const struct held *thread, int32_t pid, enum hold firmest)
{
    return (pid == 0 || thread->pid == pid) && thread->hold <= firmest;
}

void release_all(int32_t pid, enum hold firmest)
{
    uint32_t released = 0;
    for (enum activity activity = ACTIVITIES; activity-- > 0;) {
        for (struct held *thread = held_threads; thread; thread = thread->next) {
            if (thread->activity != activity || !is_among(thread, pid, firmest) || thread->stop == STOP_ENDED)
                continue;
            release(thread);
            if (activity == IDLE && ++released % THREADS_A_BATCH == 0)
                nap(BATCH_TIME);
        }
    }
    for (struct held **place = &held_threads, *thread; (thread = *place);) {
        thread->is_in_use = false;
        if (thread->stop != STOP_ENDED && !is_among(thread, pid, firmest)) {
            place = &thread->next;
            continue;
        }
        *place = thread->next;
        unindex(thread);
        struct held **list = thread->stop == STOP_ENDED ? &unused : &latecomers;
        if (list == &latecomers)
            trace(PTRACE_INTERRUPT, thread, 0, NULL);
        thread->follows_exec = false;
        thread->next = *list;
        *list = thread;
    }
}

bool release_latecomers(void)
{
    for (struct held **place = &latecomers, *thread; (thread = *place);) {
        begin_process(&(struct order){.pid = thread->pid});
        thread->before = (struct task_status){0};
        if (await_stop(thread, 0) != STOP_TIMED_OUT && settle_within(thread, LONGEST_WAIT))
            release(thread);
        end_process();
        if (thread->stop != STOP_ENDED) {
            place = &thread->next;
            continue;
        }
        *place = thread->next;
        thread->next = unused;
        unused = thread;
    }
    return latecomers != NULL;
}
