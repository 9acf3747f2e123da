// Calls a function on one of the program's threads, which afterwards cannot tell.
//
// The function returns into the stub, under a signal frame that holds the thread's whole state. The guardian stops the
// thread there and restores it exactly. If the guardian dies first, the thread restores itself from the frame.
#include "guardian.h"

#include <linux/elf.h>
#include <linux/rseq.h>

enum {
    LARGEST_XSAVE_AREA = 1 << 14,
    // Where AMX's tiles start. A thread that has not asked for them has no room for them in a frame.
    AMX_TILES_OFFSET = 2816,
    AMX_TILES_FEATURE = 1 << 18,
    // For the frame, and for what a small function needs under it.
    FIRST_STACK_SIZE = 32 << 10,
    SCRATCH_SIZE = 128,
    DEEPEST_SEARCH = 64,
    POLL_STEP = 10 * MICROSECOND,
    LONGEST_POLL_STEP = 500 * MICROSECOND,
};

static const int64_t PATIENCE = 5L * SECOND;
static const uint8_t ZEROS[FIRST_STACK_SIZE];

// What the stub leaves in the frame's unused siginfo.
struct call_outcome {
    long result;
    uint32_t is_done;
};

struct io_vector {
    void *start;
    uint64_t size;
};

static uint8_t found[FIRST_STACK_SIZE];

// A C library puts a thread's control block at the top of the stack that it maps for it.
bool find_stack_for_calls(const struct held *thread)
{
    if (process.runtime.call_stack_top)
        return true;
    const struct registers *registers = &thread->registers;
    const struct mapping *stack = process.main_stack.end || read_mappings() ? mapping_at(registers->rsp) : NULL;
    bool is_own = stack && stack->end - registers->fs_base <= PAGE_SIZE;
    if (!is_own || registers->rsp - stack->start < 2UL * FIRST_STACK_SIZE || !READ(found, stack->start) ||
        !same_bytes(found, ZEROS, sizeof found))
        return false;
    process.unused_stack_top = stack->start + FIRST_STACK_SIZE;
    return true;
}

// Before the runtime is there, calls run at the far end of their thread's stack, where it has never reached. A write
// just under the main stack makes it grow.
static uint64_t unused_stack_top(void)
{
    if (process.unused_stack_top || (!process.main_stack.end && !read_mappings()))
        return process.unused_stack_top;
    uint64_t start = process.main_stack.start;
    for (int attempt = 0; attempt < DEEPEST_SEARCH && READ(found, start); attempt++, start -= FIRST_STACK_SIZE)
        if (same_bytes(found, ZEROS, sizeof found))
            return process.unused_stack_top = start + FIRST_STACK_SIZE;
    return 0;
}

uint64_t call_scratch(void)
{
    uint64_t top = process.runtime.call_stack_top ?: unused_stack_top();
    return top ? top - SCRATCH_SIZE : 0;
}

void clear_unused_stack(void)
{
    if (process.unused_stack_top)
        WRITE(process.unused_stack_top - FIRST_STACK_SIZE, ZEROS);
}

// Where the runtime's stack names the thread that is using it. Zero without a runtime.
static uint64_t caller_address(void)
{
    return process.runtime.call_stack_top ? process.runtime.call_stack_top - sizeof(int32_t) : 0;
}

static void set_caller(int32_t tid)
{
    if (caller_address())
        WRITE(caller_address(), tid);
}

static bool is_on_call_stack(const struct held *thread)
{
    return thread->registers.rsp >= process.runtime.runtime_data && thread->registers.rsp < process.runtime.runtime_end;
}

bool finish_orphaned_call(void)
{
    int32_t tid = 0;
    if (!caller_address() || !READ(tid, caller_address()) || !tid)
        return true;
    struct held *thread = hold_thread(tid, false);
    if (thread && run_while(thread, is_on_call_stack, clock_reading(MONOTONIC_CLOCK) + PATIENCE))
        return fail(FAILURE_BUSY, tid, 0);
    set_caller(0);
    return !reply.failure;
}

// The kernel would find the thread outside its restartable sequence, and forget that it has to abort it.
static void abort_restartable_sequence(struct held *thread)
{
    struct ptrace_rseq_configuration registered = {0};
    struct rseq area;
    struct rseq_cs sequence;
    trace(PTRACE_GET_RSEQ_CONFIGURATION, thread, sizeof registered, &registered);
    if (registered.rseq_abi_pointer && READ(area, registered.rseq_abi_pointer) && area.rseq_cs &&
        READ(sequence, area.rseq_cs) && thread->registers.rip - sequence.start_ip < sequence.post_commit_offset)
        thread->registers.rip = sequence.abort_ip;
}

// As ptrace gives it, the area names its features in the place where a frame describes it. Gives the frame's copy's
// size.
static uint64_t describe_for_frame(uint8_t *area, uint64_t size)
{
    struct _xstate *state = (struct _xstate *)area;
    if (!(state->xstate_hdr.xfeatures & AMX_TILES_FEATURE))
        size = min(size, AMX_TILES_OFFSET);
    struct _fpx_sw_bytes *description = &state->fpstate.sw_reserved;
    *description = (struct _fpx_sw_bytes){.magic1 = FP_XSTATE_MAGIC1,
                                          .extended_size = size + FP_XSTATE_MAGIC2_SIZE,
                                          .xfeatures = *(const uint64_t *)description,
                                          .xstate_size = size};
    *(uint32_t *)(area + size) = FP_XSTATE_MAGIC2;
    return description->extended_size;
}

// Gives its address, which is a stack pointer fit for a call, or zero.
static uint64_t write_frame(const struct registers *saved, sigset_t mask, struct io_vector extended, uint64_t top)
{
    static uint8_t area[LARGEST_XSAVE_AREA + FP_XSTATE_MAGIC2_SIZE] __attribute__((aligned(XSAVE_ALIGNMENT)));
    copy_bytes(area, extended.start, extended.size);
    uint64_t area_size = describe_for_frame(area, extended.size);
    uint64_t area_address = state_address_under(top, area_size);
    struct signal_frame frame = {
        .return_address = stub_address(stub_call_return),
        .context = {.uc_flags = UC_FP_XSTATE | UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS,
                    .uc_stack.ss_flags = INVALID_STACK_FLAG,
                    .uc_sigmask = mask},
    };
    struct sigcontext *context = &frame.context.uc_mcontext;
#define SAVE(name) context->name = saved->name
    SAVE(r8), SAVE(r9), SAVE(r10), SAVE(r11), SAVE(r12), SAVE(r13), SAVE(r14), SAVE(r15), SAVE(rdi), SAVE(rsi);
    SAVE(rbp), SAVE(rbx), SAVE(rdx), SAVE(rax), SAVE(rcx), SAVE(rsp), SAVE(rip), SAVE(eflags), SAVE(cs), SAVE(ss);
    context->fpstate = (struct _fpstate *)area_address;
    uint64_t address = frame_address_under(area_address);
    return frame.return_address && write_memory(area_address, area, area_size) && WRITE(address, frame) ? address : 0;
}

// Leaves the thread stopped, unless it would not.
static bool await_return(struct held *thread, uint64_t frame, void (*attend)(void), struct call_outcome *outcome)
{
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + PATIENCE;
    for (long step = POLL_STEP; !outcome->is_done; step = (long)min(step + step / 4, LONGEST_POLL_STEP)) {
        if (clock_reading(MONOTONIC_CLOCK) > deadline)
            return fail(FAILURE_CALL_TIMED_OUT, thread->tid, 0);
        nap(step);
        if (attend)
            attend();
        if (READ(*outcome, frame + offsetof(struct signal_frame, info)) && outcome->is_done)
            break;
        enum stop stop = await_stop(thread, 0);
        if (stop == STOP_ENDED)
            return fail(FAILURE_ENDED, thread->tid, 0);
        if (stop == STOP_SIGNAL && (SIGNAL_BIT(thread->signal) & (SYNCHRONOUS_SIGNALS | SIGNAL_BIT(SIGSYS)))) {
            thread->signal = 0;
            return fail(FAILURE_CALL_FAULTED, thread->tid, 0);
        }
        if (stop != STOP_TIMED_OUT)
            resume(thread, PTRACE_CONT);
    }
    return true;
}

static long waiting_call_of(struct held *thread)
{
    if (!thread->waiting_call)
        thread->waiting_call = may_call(thread, __NR_sched_yield) ? __NR_sched_yield : __NR_getpid;
    return thread->waiting_call;
}

// `call` has the function and its parameters.
static bool run_call(struct held *thread, struct registers call, const struct provisional *provisional,
                     void (*attend)(void), long *result)
{
    static uint8_t state[LARGEST_XSAVE_AREA] __attribute__((aligned(XSAVE_ALIGNMENT)));
    struct io_vector extended = {state, sizeof state};
    abort_restartable_sequence(thread);
    call.rbx = waiting_call_of(thread);
    struct held before = *thread;
    struct registers self_sufficient = is_restarting(&before.registers) ? rewound(before.registers) : before.registers;
    sigset_t mask = signal_mask_of(thread);
    if (thread->stop != STOP_INTERRUPTED || trace(PTRACE_GETREGSET, thread, NT_X86_XSTATE, &extended) != 0)
        return fail(FAILURE_ENDED, thread->tid, 0);
    uint64_t top = call_scratch();
    uint64_t frame = top ? write_frame(&self_sufficient, mask, extended, top) : 0;
    if (!frame)
        return fail(process.has_stub ? FAILURE_CALL_FAULTED : FAILURE_NO_VDSO, thread->tid, 0);

    set_caller(thread->tid);
    call.rsp = frame;
    call.r12 = provisional ? provisional->start : 0;
    call.r13 = provisional ? provisional->size : 0;
    call.orig_rax = NO_SYSTEM_CALL;
    call.ss = USER_STACK_SELECTOR;
    call.eflags &= ~(uint64_t)(DIRECTION_FLAG | TRAP_FLAG);
    thread->registers = call;
    set_registers(thread);
    set_signal_mask(thread, ~0UL);
    resume(thread, PTRACE_CONT);

    struct call_outcome outcome = {0};
    bool has_returned = await_return(thread, frame, attend, &outcome);
    bool has_faulted = thread->stop == STOP_SIGNAL;
    if (has_faulted) {
        thread->registers.rip = stub_address(stub_call_return);
        thread->registers.rsp = frame + WORD;
        set_registers(thread);
    }
    if (thread->stop == STOP_ENDED || !settle(thread))
        return fail(FAILURE_ENDED, thread->tid, 0);
    *result = outcome.result;
    // A call that is still running cannot be taken back, and one that waited too long for us has restored the thread.
    if (thread->registers.rsp != frame + WORD)
        return provisional && has_returned ? fail(FAILURE_CALL_TIMED_OUT, thread->tid, 0) : has_returned;
    if (has_returned && provisional && provisional->complete)
        provisional->complete(*result);
    trace(PTRACE_SETREGSET, thread, NT_X86_XSTATE, &extended);
    set_signal_mask(thread, mask);
    *thread = before;
    set_registers(thread);
    set_caller(0);
    return has_returned;
}

bool call_function(struct held *thread, uint64_t function, const uint64_t arguments[3], long *result)
{
    struct registers call = thread->registers;
    call.rip = function;
    call.rdi = arguments[0];
    call.rsi = arguments[1];
    call.rdx = arguments[2];
    return run_call(thread, call, NULL, NULL, result);
}

bool call_runtime(struct held *thread, uint64_t routine, uint64_t argument, long *result)
{
    long ignored;
    return call_function(thread, routine, (uint64_t[3]){argument}, result ?: &ignored);
}

bool call_attended(struct held *thread, uint64_t routine, uint64_t argument, void (*attend)(void), long *result)
{
    struct registers call = thread->registers;
    call.rip = routine;
    call.rdi = argument;
    call.rsi = waiting_call_of(thread);
    return run_call(thread, call, NULL, attend, result);
}

bool call_kernel(struct held *thread, long number, const uint64_t arguments[6], const struct provisional *provisional,
                 long *result)
{
    struct registers call = thread->registers;
    call.rip = stub_address(stub_system_call);
    call.rax = number;
    for (int index = 0; index < SYSTEM_CALL_ARGUMENTS; index++)
        *argument_in(&call, index) = arguments[index];
    return run_call(thread, call, provisional, NULL, result);
}
