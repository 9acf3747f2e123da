// Serves one request.
#include "../common/seccomp.h"
#include "guardian.h"

#include <linux/mman.h>

enum {
    // Small requests share one mapping, of which only what is used is touched.
    SHARED_MEMORY_SIZE = 1 << 20,
    LARGEST_SHARED = 1 << 14,
    ALLOCATION_ALIGNMENT = 16,
    MOST_INTERRUPTIONS = 64,
};

struct reply reply;
void *reply_payload;

// Each mapping starts with one of these.
static struct allocation {
    struct allocation *older;
    uint64_t size;
} * allocations;
static uint8_t *shared_next;
static uint8_t *shared_end;

static void *map_memory(uint64_t size)
{
    size += sizeof *allocations;
    long start =
        SYSTEM_CALL(__NR_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (start < 0)
        return fail(FAILURE_MAPPING, 0, start), NULL;
    *(struct allocation *)start = (struct allocation){allocations, size};
    allocations = (struct allocation *)start;
    return allocations + 1;
}

void *allocate(uint64_t size)
{
    size = (size + ALLOCATION_ALIGNMENT) & -(uint64_t)ALLOCATION_ALIGNMENT;
    if (size > LARGEST_SHARED)
        return map_memory(size);
    if (size > (uint64_t)(shared_end - shared_next)) {
        shared_next = map_memory(SHARED_MEMORY_SIZE);
        shared_end = shared_next ? shared_next + SHARED_MEMORY_SIZE : NULL;
    }
    return shared_next ? (shared_next += size) - size : NULL;
}

static void free_allocations(void)
{
    for (struct allocation *last; (last = allocations); SYSTEM_CALL(__NR_munmap, last, last->size))
        allocations = last->older;
    shared_next = shared_end = NULL;
}

bool fail(enum failure failure, int32_t tid, int64_t result)
{
    if (!reply.failure)
        reply = (struct reply){.failure = failure, .tid = tid, .result = result};
    return false;
}

static void describe(const struct held *thread)
{
    if (!thread || thread->stop == STOP_ENDED)
        return (void)fail(FAILURE_ENDED, process.pid, 0);
    if (reply.failure)
        return;
    reply.tid = thread->tid;
    reply.registers = thread->registers;
}

static void hold_one(const struct order *order)
{
    struct held *thread = hold_thread(order->tid, order->follows_exec);
    if (thread)
        thread->hold = order->is_patient ? HELD_PATIENTLY : HELD_BY_ITSELF;
    describe(thread);
    if (!order->arguments[0] || reply.failure)
        return;
    struct interruption *list = reply_payload = allocate(MOST_INTERRUPTIONS * sizeof *list);
    const struct found_frame *found = list ? find_frames(thread) : NULL;
    for (int count = 0; found && count < MOST_INTERRUPTIONS; count++, found = found->next) {
        const struct sigcontext *saved = &found->frame.context.uc_mcontext;
        list[count] = (struct interruption){saved->rip, (int64_t)saved->rax};
        reply.payload_size += sizeof *list;
    }
}

static void hold_process(int32_t except)
{
    struct held_thread *list =
        hold_all_threads(except, NULL) ? allocate(count_threads(process.pid) * sizeof *list) : NULL;
    reply_payload = list;
    FOR_EACH_IN_USE(thread)
    {
        if (!list || thread->stop != STOP_INTERRUPTED)
            continue;
        thread->hold = max(thread->hold, HELD_WITH_PROCESS);
        *list++ = (struct held_thread){thread->tid, is_agents(thread)};
        reply.payload_size += sizeof *list;
    }
}

static void run_thread(struct held *thread, enum until until, int64_t milliseconds)
{
    uint64_t detour = until == UNTIL_DETOUR ? stub_address(stub_detour_stop) : 0;
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + milliseconds * MILLISECOND;
    // The loader makes dozens of system calls, and a stop at each would take milliseconds.
    bool awaits_signal = detour && thread->has_signalling_detour;
    thread->waiting_call = 0;
    for (bool has_arrived = false; !has_arrived;) {
        if (thread->stop != STOP_TIMED_OUT)
            resume(thread, until == UNTIL_EXEC || awaits_signal ? PTRACE_CONT : PTRACE_SYSCALL);
        enum stop stop = await_stop(thread, deadline - clock_reading(MONOTONIC_CLOCK));
        if (awaits_signal && stop == STOP_SIGNAL && thread->signal == SIGURG &&
            thread->registers.rip == stub_address(stub_detour_signalled)) {
            thread->signal = 0;
            awaits_signal = false;
        }
        bool is_at_call = stop == STOP_CALL_ENTRY || stop == STOP_CALL_EXIT;
        has_arrived =
            is_at_call ? !detour || thread->registers.rip == detour : stop != STOP_SIGNAL && stop != STOP_INTERRUPTED;
    }
    reply.result = thread->stop;
    describe(thread);
}

// A pending SIGURG would be lost in the detour's own.
static void write_detour(struct held *thread, uint64_t target)
{
    thread->has_signalling_detour = may_call(thread, __NR_tkill) && !(signal_mask_of(thread) & SIGNAL_BIT(SIGURG));
    reply.result = (int64_t)stub_address(thread->has_signalling_detour ? stub_signalling_detour : stub_detour);
    if (!reply.result || !WRITE(stub_address(stub_detour_target), target))
        fail(FAILURE_NO_VDSO, 0, 0);
}

static void judge_filters(void)
{
    struct denied_calls *denied = reply_payload = allocate(sizeof *denied);
    bool are_known = true;
    for (const int32_t *tid = list_threads(process.pid); denied && *tid && !reply.failure; tid++) {
        struct held *thread = has_filter(*tid) ? hold_thread(*tid, false) : NULL;
        are_known &= !thread || read_denied_calls(thread, denied);
        if (thread && thread->hold == HELD_BRIEFLY)
            release(thread);
    }
    if (reply.failure)
        return;
    reply.payload_size = sizeof *denied;
    reply.result = first_missing_call(denied) == NO_CALL && !are_known ? UNREADABLE_FILTER : first_missing_call(denied);
}

static struct {
    const struct order *order;
    const uint8_t *image;
    bool is_written;
} loading;

// From now on a later run can find the runtime.
static void write_runtime(long start)
{
    const uint64_t *given = loading.order->arguments;
    loading.is_written = start > 0 && WRITE(start + given[2], given[3]) &&
                         write_memory(start, loading.image, loading.order->payload_size);
}

// Its code is mapped executable from the first, and written from outside, as PR_SET_MDWE demands.
static void load_runtime(struct held *thread, const struct order *order, const uint8_t *image)
{
    uint64_t code_size = order->arguments[0];
    uint64_t size = order->arguments[1];
    uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS;
    long start = 0;
    long code = -EACCES;
    if (!call_kernel(thread, __NR_mmap, (uint64_t[]){0, size, PROT_READ | PROT_WRITE, flags, -1, 0},
                     &(struct provisional){.size = size}, &start))
        return;
    if (start < 0)
        return (void)fail(FAILURE_MAPPING, thread->tid, start);
    loading = (typeof(loading)){order, image, false};
    bool has_returned =
        call_kernel(thread, __NR_mmap, (uint64_t[]){start, code_size, PROT_READ | PROT_EXEC, flags | MAP_FIXED, -1, 0},
                    &(struct provisional){start, size, write_runtime}, &code);
    reply.result = start;
    if (loading.is_written || !has_returned)
        return;
    fail(FAILURE_MAPPING, thread->tid, code < 0 ? code : -EACCES);
    call_kernel(thread, __NR_munmap, (uint64_t[]){start, size, 0, 0, 0, 0}, NULL, &code);
}

static void serve_on_thread(const struct order *order, const uint8_t *payload)
{
    struct held *thread = order->tid ? hold_thread(order->tid, false) : hold_first_thread();
    const uint64_t *given = order->arguments;
    if (!thread)
        fail(FAILURE_ENDED, order->tid, 0);
    else if (order->operation == LOAD_RUNTIME)
        load_runtime(thread, order, payload);
    else if (order->operation == CALL_FUNCTION)
        call_function(thread, given[0], given + 1, &reply.result);
    else
        describe(thread);
}

static bool needs_mappings(enum operation operation)
{
    return operation == HOLD_THREAD || operation == HOLD_PROCESS ||
           (operation >= JUDGE_FILTERS && operation <= UNLOAD_RUNTIME);
}

static void serve_on_process(const struct order *order, const uint8_t *payload)
{
    struct held *thread = order->tid ? find_held(order->tid) : NULL;
    // The host counts on its standing where it was left.
    if (order->tid && !thread && order->operation != HOLD_THREAD)
        return (void)fail(FAILURE_NOT_HELD, order->tid, 0);
    // With thousands of threads this takes milliseconds, so it comes before any is stopped.
    if (needs_mappings(order->operation) && (!is_same_program() || (!thread && !read_mappings())))
        return (void)fail(FAILURE_ENDED, process.pid, 0);
    if (!finish_orphaned_call())
        return;
    switch (order->operation) {
    case HOLD_THREAD:
        return hold_one(order);
    case HOLD_PROCESS:
        return hold_process((int32_t)order->arguments[0]);
    case RELEASE_THREAD:
        if ((thread = find_held((int32_t)order->arguments[0])))
            thread->hold = HELD_BRIEFLY;
        return;
    case RELEASE_PROCESS:
        return release_all(process.pid, HELD_WITH_PROCESS);
    case JUDGE_FILTERS:
        return judge_filters();
    case CHANGE_CODE:
        return change_code(order, payload);
    case REMOVE_RUN:
        return remove_run();
    case UNLOAD_RUNTIME:
        return unload_runtime(order);
    case SETTLE_THREAD:
    case LOAD_RUNTIME:
    case CALL_FUNCTION:
        return serve_on_thread(order, payload);
    }
    if (!thread)
        return (void)fail(FAILURE_NOT_HELD, 0, 0);
    if (order->operation == WRITE_DETOUR)
        return write_detour(thread, order->arguments[0]);
    if (order->operation == RUN_THREAD)
        return run_thread(thread, order->arguments[0], (int64_t)order->arguments[1]);
    thread->registers = order->registers;
    set_registers(thread);
}

void serve(const struct order *order, const uint8_t *payload)
{
    free_allocations();
    reply = (struct reply){0};
    begin_process(order);
    serve_on_process(order, payload);
    // A thread that is in the middle of a call still needs the stack.
    if (reply.failure != FAILURE_CALL_TIMED_OUT && reply.failure != FAILURE_WOULD_NOT_STOP)
        clear_unused_stack();
    release_all(process.pid, HELD_BRIEFLY);
    end_process();
}
