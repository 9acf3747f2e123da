// A stop breaks into a thread's system call as a signal would. The kernel restarts most calls exactly. Of the others,
// some fail with EINTR, some start their timeout again, and a transfer that has moved some of its bytes returns short.
//
// A call that has done nothing is restarted, with what is left of its timeout. Where that would change a register that
// the code may still need, or where a transfer must be finished, the thread goes on in the stub: it makes the remaining
// calls from a continuation under its red zone, and comes back with the total.
#include "guardian.h"

#include <asm/ioctls.h>
#include <asm/stat.h>
#include <asm/termbits.h>
#include <linux/fcntl.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/major.h>
#include <linux/poll.h>
#include <linux/stat.h>
#include <linux/uio.h>

enum {
    // What the kernel leaves in rax when it means to run a call again: unless a handler without SA_RESTART runs,
    // always, unless any handler runs, and by way of restart_syscall.
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,

    ABSOLUTE_TIME = 1,
    DEVICE_MAJOR_SHIFT = 8,
    MOST_STEPS = 4,
    NO_ARGUMENT = -1,
    LAST_STEP = -1,
    PROCESSOR_MASK_WORDS = 64,
    // A wait that seems to be over may be the next one, begun just as the thread was stopped. A short one starts again.
    SHORT_TIMEOUT = 100 * MILLISECOND,
};

// The stub makes the call. A result of zero becomes `if_zero`, and ends the steps as an error does. Any other is added
// to the word at `sum`, and the next step follows if it is the one `expected`.
struct step {
    uint64_t number;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
    int64_t if_zero;
    uint64_t sum;
    int64_t expected;
};

// The call comes back with the total, or with the last result where that is zero.
struct continuation {
    struct step steps[MOST_STEPS];
    // For a later stop: the call's number, and when its timeout ends.
    uint64_t number;
    int64_t deadline;
    struct __kernel_timespec timeout;
    struct pollfd polled;
    union {
        struct message_header message;
        struct io_uring_getevents_arg ring_wait;
    };
    uint64_t uncounted;
    uint64_t total;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS];
    uint64_t rbx;
    uint64_t eflags;
    uint64_t rip;
};

_Static_assert(sizeof(struct continuation) - offsetof(struct continuation, total) == 10 * WORD,
               "as the stub unwinds it");

static const uint64_t SIZE_AFTER_STEPS = sizeof(struct continuation) - offsetof(struct continuation, number);

// A call as the program made it, and how far it has got.
struct call {
    struct held *thread;
    struct registers registers;
    uint64_t done;
    // It was asleep, so what it has come back with is due to the stop.
    bool was_waiting;
    // Zero where it is not known yet.
    int64_t deadline;
    struct continuation continuation;
    uint64_t continuation_address;
    uint32_t step_count;
    // That on which a transfer waits.
    int descriptor;
};

uint64_t *argument_in(struct registers *registers, int index)
{
    uint64_t *places[] = {&registers->rdi, &registers->rsi, &registers->rdx,
                          &registers->r10, &registers->r8,  &registers->r9};
    return places[index];
}

bool is_restarting(const struct registers *registers)
{
    int64_t code = -(int64_t)registers->rax;
    return (int64_t)registers->orig_rax >= 0 && code >= ERESTARTSYS && code <= ERESTART_RESTARTBLOCK;
}

struct registers rewound(struct registers registers)
{
    registers.rip -= SYSCALL_SIZE;
    registers.rax = registers.orig_rax;
    registers.orig_rax = NO_SYSTEM_CALL;
    return registers;
}

static uint64_t argument(struct call *call, int index)
{
    return *argument_in(&call->registers, index);
}

// ---- Time.

// Each processor has a scheduler clock of its own, and a thread shows that of the processor on which it last ran.
static uint64_t scheduler_time_on(int32_t processor)
{
    uint64_t allowed[PROCESSOR_MASK_WORDS] = {0};
    uint64_t only[PROCESSOR_MASK_WORDS] = {0};
    only[processor / 64 % PROCESSOR_MASK_WORDS] = 1UL << processor % 64;
    if (SYSTEM_CALL(__NR_sched_getaffinity, 0, sizeof allowed, allowed) < 0 ||
        SYSTEM_CALL(__NR_sched_setaffinity, 0, sizeof only, only) != 0)
        return 0;
    struct task_status own;
    nap(1);
    read_task_status((int32_t)SYSTEM_CALL(__NR_getpid), (int32_t)SYSTEM_CALL(__NR_gettid), &own);
    SYSTEM_CALL(__NR_sched_setaffinity, 0, sizeof allowed, allowed);
    return own.last_ran;
}

// When the thread went to sleep in this call, on the monotonic clock. It is never too early.
static int64_t start_of_wait(const struct held *thread)
{
    const struct task_status *before = &thread->before;
    struct task_status after;
    read_task_status(thread->pid, thread->tid, &after);
    // Its stop is one switch. With more, it has woken and gone to sleep again since it was looked at.
    bool is_same_wait = before->state == 'S' && after.voluntary_switches == before->voluntary_switches + 1;
    if (!is_same_wait || before->last_ran == 0)
        return before->state ? thread->interrupted_at : clock_reading(MONOTONIC_CLOCK);
    uint64_t scheduler_time =
        after.processor == before->processor ? after.last_ran : scheduler_time_on(before->processor);
    int64_t slept = scheduler_time > before->last_ran ? (int64_t)(scheduler_time - before->last_ran) : 0;
    return clock_reading(MONOTONIC_CLOCK) - slept;
}

static void set_deadline(struct call *call, int64_t timeout)
{
    if (call->deadline)
        return;
    call->deadline = start_of_wait(call->thread) + timeout;
    if (call->deadline <= call->thread->interrupted_at && timeout <= SHORT_TIMEOUT)
        call->deadline = call->thread->interrupted_at + timeout;
}

// Zero for one that is too long to matter.
static int64_t nanoseconds_in(int64_t seconds, int64_t nanoseconds)
{
    return seconds >= 0 && seconds < INT32_MAX ? seconds * SECOND + nanoseconds : 0;
}

void shorten_timeout(struct held *thread)
{
    if (!thread->deadline)
        return;
    int64_t left = thread->deadline - clock_reading(MONOTONIC_CLOCK);
    left = left > 0 ? left : 0;
    struct __kernel_timespec span = {left / SECOND, left % SECOND};
    if (thread->timeout.address) {
        WRITE(thread->timeout.address, span);
    } else {
        *argument_in(&thread->registers, thread->timeout.argument) = (left + MILLISECOND - 1) / MILLISECOND;
        set_registers(thread);
    }
}

// ---- Continuations.

#define IN_PROCESS(call, member) ((call)->continuation_address + offsetof(struct continuation, member))

static struct step *add_step(struct call *call, uint64_t number)
{
    struct step *step = &call->continuation.steps[call->step_count++];
    *step = (struct step){.number = number, .sum = IN_PROCESS(call, total), .expected = LAST_STEP};
    for (int index = 0; index < SYSTEM_CALL_ARGUMENTS; index++)
        step->arguments[index] = argument(call, index);
    return step;
}

// A goroutine's stack may have no room for more, so the steps go at the end of their array, and no others are written.
static uint64_t address_of_steps(const struct call *call, uint32_t count)
{
    return IN_PROCESS(call, number) - count * sizeof(struct step);
}

static bool store_continuation(const struct call *call, uint32_t step_count)
{
    const struct continuation *continuation = &call->continuation;
    return write_memory(IN_PROCESS(call, number), &continuation->number, SIZE_AFTER_STEPS) &&
           (!step_count ||
            write_memory(address_of_steps(call, step_count), continuation->steps, step_count * sizeof(struct step)));
}

// The thread is left as if the first step had been interrupted, so that a signal which comes now ends the call.
static bool continue_in_stub(struct call *call)
{
    struct continuation *continuation = &call->continuation;
    struct registers registers = call->registers;
    continuation->steps[call->step_count - 1].expected = LAST_STEP;
    continuation->number = registers.orig_rax;
    continuation->deadline = call->deadline;
    continuation->total = call->done;
    continuation->rbx = registers.rbx;
    continuation->eflags = registers.eflags;
    continuation->rip = registers.rip;
    for (int index = 0; index < SYSTEM_CALL_ARGUMENTS; index++) {
        continuation->arguments[index] = argument(call, index);
        *argument_in(&registers, index) = continuation->steps[0].arguments[index];
    }
    registers.orig_rax = continuation->steps[0].number;
    registers.rax = -ERESTARTNOHAND;
    registers.rip = after_detached_call();
    registers.rsp = address_of_steps(call, call->step_count) + offsetof(struct step, if_zero);
    registers.rbx = IN_PROCESS(call, total);
    if (!write_detached_call() || !store_continuation(call, call->step_count))
        return false;
    call->registers = registers;
    return true;
}

// A thread that is stopped in a continuation is seen as if it were in the program's own call.
static void leave_continuation(struct call *call)
{
    struct continuation found;
    struct registers *registers = &call->registers;
    uint64_t address = registers->rbx - offsetof(struct continuation, total);
    struct step step;
    if (!read_memory(&found.number, address + offsetof(struct continuation, number), SIZE_AFTER_STEPS) ||
        !READ(step, registers->rsp - offsetof(struct step, if_zero)))
        return;
    uint64_t moved = (int64_t)registers->rax > 0 ? registers->rax : 0;
    bool is_for_total = step.sum == registers->rbx;
    call->done = found.total + (is_for_total ? moved : 0);
    call->deadline = found.deadline;
    // These two go on without having waited, to learn whether their source is empty.
    call->was_waiting |= step.number != __NR_sendfile && step.number != __NR_splice;
    for (int index = 0; index < SYSTEM_CALL_ARGUMENTS; index++)
        *argument_in(registers, index) = found.arguments[index];
    registers->rax = call->done ?: (uint64_t)-EINTR;
    registers->orig_rax = found.number;
    registers->rbx = found.rbx;
    registers->eflags = found.eflags;
    registers->rip = found.rip;
    registers->rsp = address + sizeof found + RED_ZONE;
    // Before the continuation changes: if we died, the stub would count this step a second time.
    call->thread->registers = *registers;
    set_registers(call->thread);
    uint64_t sum = 0;
    if (moved && !is_for_total && READ(sum, step.sum) && (sum += moved))
        WRITE(step.sum, sum);
}

// ---- Calls that take a timeout.

enum timeout_form {
    IN_MILLISECONDS,
    IN_TIMESPEC,
    IN_RING_WAIT,
};

static const struct timed_call {
    uint16_t number;
    uint8_t argument;
    uint8_t form;
} TIMED_CALLS[] = {
    {__NR_epoll_wait, 3, IN_MILLISECONDS},
    {__NR_epoll_pwait, 3, IN_MILLISECONDS},
    {__NR_epoll_pwait2, 3, IN_TIMESPEC},
    {__NR_rt_sigtimedwait, 2, IN_TIMESPEC},
    {__NR_semtimedop, 3, IN_TIMESPEC},
    {__NR_io_getevents, 4, IN_TIMESPEC},
    {__NR_io_pgetevents, 4, IN_TIMESPEC},
    {__NR_io_uring_enter, 4, IN_RING_WAIT},
    // The kernel restarts these exactly, unless a seccomp filter forbids restart_syscall.
    {__NR_poll, 2, IN_MILLISECONDS},
    {__NR_nanosleep, 0, IN_TIMESPEC},
    {__NR_clock_nanosleep, 2, IN_TIMESPEC},
    {__NR_futex, 3, IN_TIMESPEC},
};

// Zero where the call has none, or an absolute one.
static int64_t timeout_of(struct call *call, const struct timed_call *timed)
{
    enum {
        // IORING_ENTER_ABS_TIMER and IORING_ENTER_EXT_ARG_REG, which are newer than some headers.
        RING_TIME_ELSEWHERE = 1 << 5 | 1 << 6
    };
    uint64_t given = argument(call, timed->argument);
    struct __kernel_timespec span;
    if (timed->form == IN_MILLISECONDS)
        return (int)given > 0 ? (int)given * (int64_t)MILLISECOND : 0;
    if (timed->form == IN_RING_WAIT) {
        bool has_time = (argument(call, 3) & (IORING_ENTER_EXT_ARG | RING_TIME_ELSEWHERE)) == IORING_ENTER_EXT_ARG;
        given = has_time && READ(call->continuation.ring_wait, given) ? call->continuation.ring_wait.ts : 0;
    }
    bool is_absolute = (timed->number == __NR_clock_nanosleep && (argument(call, 1) & ABSOLUTE_TIME)) ||
                       (timed->number == __NR_futex && (argument(call, 1) & FUTEX_CMD_MASK) != FUTEX_WAIT);
    return !is_absolute && given && READ(span, given) ? nanoseconds_in(span.tv_sec, span.tv_nsec) : 0;
}

// Says whether the thread is to go on in a continuation.
static bool restart_timed(struct call *call, const struct timed_call *timed)
{
    int64_t timeout = timeout_of(call, timed);
    // io_uring_enter comes back with the number that it has submitted, though its wait is not over.
    if (timeout == 0 && call->done == 0)
        return false;
    struct step *step = add_step(call, timed->number);
    if (call->done > 0) {
        step->arguments[1] = 0;
        step->sum = IN_PROCESS(call, uncounted);
    }
    if (timeout > 0) {
        set_deadline(call, timeout);
        bool is_in_memory = timed->form != IN_MILLISECONDS;
        call->thread->timeout = (struct timeout_place){timed->argument, is_in_memory ? IN_PROCESS(call, timeout) : 0};
        call->continuation.ring_wait.ts = IN_PROCESS(call, timeout);
        if (is_in_memory)
            step->arguments[timed->argument] =
                timed->form == IN_RING_WAIT ? IN_PROCESS(call, ring_wait) : IN_PROCESS(call, timeout);
    }
    // The C library makes each call in a function that then returns, so nothing counts on its registers. In its own
    // place the thread can be cancelled, and its stack unwound.
    const struct mapping *code = mapping_at(call->registers.rip);
    if (call->done > 0 || !code || !code->is_c_library)
        return true;
    if (timed->form == IN_MILLISECONDS || store_continuation(call, 0))
        *argument_in(&call->registers, timed->argument) = step->arguments[timed->argument];
    else
        call->deadline = 0;
    return false;
}

// ---- Calls on a descriptor.

enum transfer_form {
    NO_BYTES,
    IN_BUFFER,
    IN_VECTOR,
    IN_MESSAGE,
    IN_MESSAGES,
    FROM_FILE,
    // The source is the first argument, and the destination the third.
    BETWEEN_FILES,
};

enum {
    SPLICE_F_NONBLOCK = 2
};

static const struct transfer {
    uint16_t number;
    uint8_t form;
    bool is_reading;
    int8_t flags_argument;
} TRANSFERS[] = {
    {__NR_read, IN_BUFFER, true, NO_ARGUMENT},
    {__NR_write, IN_BUFFER, false, NO_ARGUMENT},
    {__NR_readv, IN_VECTOR, true, NO_ARGUMENT},
    {__NR_writev, IN_VECTOR, false, NO_ARGUMENT},
    {__NR_recvfrom, IN_BUFFER, true, 3},
    {__NR_sendto, IN_BUFFER, false, 3},
    {__NR_recvmsg, IN_MESSAGE, true, 2},
    {__NR_sendmsg, IN_MESSAGE, false, 2},
    {__NR_recvmmsg, IN_MESSAGES, true, 3},
    {__NR_sendmmsg, IN_MESSAGES, false, 3},
    {__NR_accept, NO_BYTES, true, NO_ARGUMENT},
    {__NR_accept4, NO_BYTES, true, NO_ARGUMENT},
    {__NR_connect, NO_BYTES, false, NO_ARGUMENT},
    {__NR_sendfile, FROM_FILE, false, NO_ARGUMENT},
    {__NR_splice, BETWEEN_FILES, false, NO_ARGUMENT},
    {__NR_copy_file_range, BETWEEN_FILES, false, NO_ARGUMENT},
};

// Only a splice from a pipe waits for its destination.
static const struct transfer SPLICE_TO_PIPE = {__NR_splice, NO_BYTES, true, NO_ARGUMENT};

// `path` is left naming the descriptor.
static struct stat file_at(const struct call *call, int descriptor, char *path)
{
    struct stat file = {0};
    SYSTEM_CALL(__NR_stat, format_path(path, "/proc/%/fd/%", call->thread->tid, descriptor), &file);
    return file;
}

static bool is_from_file(const struct transfer *transfer)
{
    return transfer->form == FROM_FILE || transfer->form == BETWEEN_FILES;
}

static uint64_t flags_of(struct call *call, const struct transfer *transfer)
{
    return transfer->flags_argument == NO_ARGUMENT ? 0 : argument(call, transfer->flags_argument);
}

static bool read_socket_option(struct call *call, int option, void *value, uint32_t size)
{
    uint64_t scratch = may_call(call->thread, __NR_getsockopt) ? call_scratch() : 0;
    uint64_t arguments[SYSTEM_CALL_ARGUMENTS] = {call->descriptor, SOL_SOCKET, option, scratch + WORD, scratch};
    long error = 0;
    return scratch && WRITE(scratch, size) && call_kernel(call->thread, __NR_getsockopt, arguments, NULL, &error) &&
           !error && read_memory(value, scratch + WORD, size);
}

// Adds a step for the rest of one buffer, of which `skipped` bytes have been moved.
static struct step *add_rest(struct call *call, const struct transfer *transfer, struct iovec part, uint64_t skipped)
{
    bool has_flags = transfer->flags_argument != NO_ARGUMENT;
    uint64_t plain = transfer->is_reading ? __NR_read : __NR_write;
    uint64_t with_flags = transfer->is_reading ? __NR_recvfrom : __NR_sendto;
    struct step *step = add_step(call, has_flags ? with_flags : plain);
    step->arguments[1] = (uint64_t)part.iov_base + skipped;
    step->arguments[2] = part.iov_len - skipped;
    step->arguments[3] = flags_of(call, transfer);
    step->arguments[4] = step->arguments[5] = 0;
    step->expected = (int64_t)step->arguments[2];
    return step;
}

// Says whether any bytes are left.
static bool add_rest_of_parts(struct call *call, const struct transfer *transfer, uint64_t parts, uint64_t count,
                              uint64_t skipped)
{
    struct iovec part = {0};
    count = min(count, UIO_MAXIOV);
    for (; count > 0 && READ(part, parts) && skipped >= part.iov_len; parts += sizeof part, count--)
        skipped -= part.iov_len;
    if (count == 0 || skipped >= part.iov_len)
        return false;
    add_rest(call, transfer, part, skipped);
    if (count == 1)
        return true;
    struct step *others = add_step(call, transfer->number);
    call->continuation.message = (struct message_header){.parts = parts + sizeof part, .part_count = count - 1};
    others->arguments[1] = transfer->form == IN_MESSAGE ? IN_PROCESS(call, message) : parts + sizeof part;
    others->arguments[2] = transfer->form == IN_MESSAGE ? flags_of(call, transfer) : count - 1;
    for (others->expected = 0; --count > 0 && READ(part, parts += sizeof part);)
        others->expected += (int64_t)part.iov_len;
    return true;
}

// On a stream, the last message that was counted may have gone in part. Its length is the sum for the rest of it.
static void add_rest_of_message(struct call *call, const struct transfer *transfer)
{
    const struct transfer single = {__NR_sendmsg, IN_MESSAGE, false, transfer->flags_argument};
    uint64_t address = argument(call, 1) + (call->done - 1) * sizeof(struct counted_message);
    struct counted_message last;
    uint32_t first = call->step_count;
    if (READ(last, address))
        add_rest_of_parts(call, &single, last.header.parts, last.header.part_count, last.length);
    for (; first < call->step_count; first++)
        call->continuation.steps[first].sum = address + offsetof(struct counted_message, length);
}

static bool add_rest_of_transfer(struct call *call, const struct transfer *transfer)
{
    struct message_header message;
    switch (transfer->form) {
    case IN_BUFFER:
        return call->done < argument(call, 2) &&
               add_rest(call, transfer, (struct iovec){(void *)argument(call, 1), argument(call, 2)}, call->done);
    case IN_VECTOR:
        return add_rest_of_parts(call, transfer, argument(call, 1), argument(call, 2), call->done);
    case IN_MESSAGE:
        return READ(message, argument(call, 1)) &&
               add_rest_of_parts(call, transfer, message.parts, message.part_count, call->done);
    case FROM_FILE:
        return call->done < argument(call, 3) && (add_step(call, transfer->number)->arguments[3] -= call->done);
    case BETWEEN_FILES: {
        struct step *rest = add_step(call, transfer->number);
        rest->arguments[4] -= call->done;
        // It would have come back once its pipe was empty.
        rest->arguments[5] |= transfer->number == __NR_splice ? SPLICE_F_NONBLOCK : 0;
        return call->done < argument(call, 4);
    }
    case IN_MESSAGES: {
        if (!transfer->is_reading)
            add_rest_of_message(call, transfer);
        if (call->done >= min((uint32_t)argument(call, 2), UIO_MAXIOV))
            return call->step_count > 1;
        struct step *rest = add_step(call, transfer->number);
        rest->arguments[1] += call->done * sizeof(struct counted_message);
        rest->arguments[2] -= call->done;
        return true;
    }
    default:
        return false;
    }
}

// False for another device, and for a terminal that waits for whole lines.
static bool read_raw_terminal(const char *path, const struct stat *file, struct termios *modes)
{
    uint64_t major = file->st_rdev >> DEVICE_MAJOR_SHIFT;
    bool is_terminal = major == TTY_MAJOR || major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
    if (!S_ISCHR(file->st_mode) || !is_terminal)
        return false;
    long terminal = SYSTEM_CALL(__NR_openat, AT_FDCWD, path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    long error = SYSTEM_CALL(__NR_ioctl, terminal, TCGETS, modes);
    SYSTEM_CALL(__NR_close, terminal);
    return !error && !(modes->c_lflag & ICANON);
}

// A read may wait for a least number of bytes, by SO_RCVLOWAT or VMIN. Then it goes on for just the rest of those, and
// without a poll, which would wait for that many more.
static bool restart_least_read(struct call *call, const struct transfer *transfer, const char *path,
                               const struct stat *file)
{
    struct termios modes = {0};
    bool is_raw = read_raw_terminal(path, file, &modes);
    int least = is_raw && !modes.c_cc[VTIME] ? modes.c_cc[VMIN] : 0;
    if (S_ISSOCK(file->st_mode) && call->was_waiting)
        read_socket_option(call, SO_RCVLOWAT, &least, sizeof least);
    struct iovec part = {(void *)argument(call, 1), min(argument(call, 2), (uint64_t)least)};
    if (transfer->form != IN_BUFFER || call->done >= part.iov_len)
        return false;
    call->step_count = 0;
    return add_rest(call, transfer, part, call->done);
}

// Whether a transfer that has moved some of its bytes would have gone on.
static bool would_go_on(struct call *call, const struct transfer *transfer, const struct stat *file)
{
    char path[PATH_SIZE];
    char text[PAGE_SIZE / 8];
    read_text(format_path(path, "/proc/%/fdinfo/%", call->thread->tid, call->descriptor), text, sizeof text);
    bool may_wait = !(number_after(text, "flags:", OCTAL) & O_NONBLOCK) && !(flags_of(call, transfer) & MSG_DONTWAIT);
    // /dev/zero and its kin look for signals between pages.
    if (S_ISCHR(file->st_mode) && file->st_rdev >> DEVICE_MAJOR_SHIFT == MEM_MAJOR)
        return true;
    int error = 0;
    // The kernel keeps the interruption as the socket's error, for the next call to give.
    if (transfer->form == IN_MESSAGES && transfer->is_reading)
        return may_wait && !(flags_of(call, transfer) & MSG_WAITFORONE) && call->was_waiting &&
               (read_socket_option(call, SO_ERROR, &error, sizeof error));
    int type = 0;
    // The kernel looks for signals between the pieces that it copies, and gives a pipe only one.
    if (is_from_file(transfer))
        return S_ISREG(file->st_mode) || (may_wait && !S_ISFIFO(file->st_mode));
    if (!transfer->is_reading)
        return may_wait && (S_ISFIFO(file->st_mode) || S_ISSOCK(file->st_mode) || S_ISCHR(file->st_mode));
    return may_wait && (flags_of(call, transfer) & MSG_WAITALL) &&
           read_socket_option(call, SO_TYPE, &type, sizeof type) && type == SOCK_STREAM;
}

// Says whether the thread is to go on in a continuation. That first waits in ppoll, which takes the timeout that the
// socket has left, and which any handler interrupts.
static bool restart_transfer(struct call *call, const struct transfer *transfer)
{
    char path[PATH_SIZE];
    struct __kernel_old_timeval timeout = {0};
    // Without a timeout, one that has done nothing gives ERESTARTSYS.
    if (is_restarting(&call->registers))
        return false;
    if (transfer->number == __NR_splice && !S_ISFIFO(file_at(call, (int)argument(call, 0), path).st_mode))
        transfer = &SPLICE_TO_PIPE;
    call->descriptor = (int)argument(call, transfer->form == BETWEEN_FILES ? 2 : 0);
    struct step *wait = add_step(call, __NR_ppoll);
    if (call->done > 0 && !add_rest_of_transfer(call, transfer))
        return false;
    struct stat file = file_at(call, call->descriptor, path);
    if (call->done > 0 && !would_go_on(call, transfer, &file))
        return transfer->is_reading && restart_least_read(call, transfer, path, &file);
    // What was only peeked at is still there.
    if (call->done == 0 || (flags_of(call, transfer) & MSG_PEEK)) {
        call->done = 0;
        call->step_count = 1;
        call->registers.rax = -ERESTARTNOHAND;
        add_step(call, transfer->number);
    }
    // The remote call would spoil what shows how long the thread has slept.
    int64_t began = call->deadline || !S_ISSOCK(file.st_mode) ? 0 : start_of_wait(call->thread);
    if (began &&
        read_socket_option(call, transfer->is_reading ? SO_RCVTIMEO_OLD : SO_SNDTIMEO_OLD, &timeout, sizeof timeout)) {
        int64_t span = nanoseconds_in(timeout.tv_sec, timeout.tv_usec * MICROSECOND);
        call->deadline = span > 0 ? began + span : 0;
    }
    if (call->done == 0 && !call->deadline)
        return false;
    // One that was not asleep may have emptied its source, and then it needs no room.
    bool may_be_over = call->done > 0 && !call->was_waiting && is_from_file(transfer);
    if (may_be_over || !may_call(call->thread, __NR_ppoll)) {
        call->deadline = 0;
        copy_bytes(wait, wait + 1, --call->step_count * sizeof *wait);
        return true;
    }
    call->continuation.polled = (struct pollfd){call->descriptor, transfer->is_reading ? POLLIN : POLLOUT, 0};
    call->thread->timeout.address = IN_PROCESS(call, timeout);
    *wait = (struct step){.number = __NR_ppoll,
                          .arguments = {IN_PROCESS(call, polled), 1, call->deadline ? IN_PROCESS(call, timeout) : 0},
                          .if_zero = transfer->number == __NR_connect ? -EINPROGRESS : -EAGAIN,
                          .sum = IN_PROCESS(call, uncounted),
                          .expected = 1};
    return true;
}

// Says whether the thread is to go on in a continuation.
static bool restart(struct call *call)
{
    struct registers *registers = &call->registers;
    int64_t result = (int64_t)registers->rax;
    uint64_t number = registers->orig_rax;
    if (result == -ERESTART_RESTARTBLOCK &&
        (number == __NR_restart_syscall || may_call(call->thread, __NR_restart_syscall)))
        return false;
    for (const struct transfer *transfer = TRANSFERS; transfer < TRANSFERS + COUNT_OF(TRANSFERS); transfer++)
        if (transfer->number == number)
            return restart_transfer(call, transfer);
    if (number == __NR_getrandom && result > 0 && call->done < argument(call, 1)) {
        struct step *rest = add_step(call, number);
        rest->arguments[0] += call->done;
        rest->arguments[1] -= call->done;
        return true;
    }
    bool was_waiting_for_ring =
        number == __NR_io_uring_enter && (argument(call, 3) & IORING_ENTER_GETEVENTS) && call->was_waiting;
    if (result > 0 && !was_waiting_for_ring)
        return false;
    // With this code the kernel restarts the call, unless a handler of the program's runs first.
    for (const struct timed_call *timed = TIMED_CALLS; timed < TIMED_CALLS + COUNT_OF(TIMED_CALLS); timed++) {
        if (timed->number != number)
            continue;
        registers->rax = result > 0 ? (uint64_t)result : (uint64_t)-ERESTARTNOHAND;
        return restart_timed(call, timed);
    }
    if (number == __NR_semop)
        registers->rax = -ERESTARTNOHAND;
    return false;
}

void hide_interruption(struct held *thread)
{
    struct call call = {.thread = thread, .registers = thread->registers, .was_waiting = thread->before.state == 'S'};
    int64_t result = (int64_t)call.registers.rax;
    uint16_t opcode = 0;
    if ((int64_t)call.registers.orig_rax < 0 || (result <= 0 && result != -EINTR && !is_restarting(&call.registers)))
        return;
    // At the start of a handler the number is still that of the call which the signal interrupted.
    if (!READ(opcode, call.registers.rip - SYSCALL_SIZE) || opcode != SYSCALL_OPCODE)
        return;
    call.done = result > 0 ? result : 0;
    const struct mapping *vdso = process.vdso.end || read_mappings() ? &process.vdso : NULL;
    if (vdso && call.registers.rip - vdso->start < vdso->end - vdso->start) {
        if (call.registers.rip != after_detached_call())
            return;
        leave_continuation(&call);
    }
    call.continuation_address = call.registers.rsp - RED_ZONE - sizeof call.continuation;
    bool continues = restart(&call);
    if (continues && !continue_in_stub(&call))
        call.deadline = 0;
    if (call.registers.rax == (uint64_t)-EINTR && call.step_count > 0)
        call.registers.rax = -ERESTARTNOHAND;
    if (thread->stop != STOP_INTERRUPTED ||
        (!call.deadline && same_bytes(&call.registers, &thread->registers, sizeof call.registers)))
        return;
    thread->registers = call.registers;
    thread->deadline = is_restarting(&call.registers) ? call.deadline : 0;
    if (thread->deadline)
        shorten_timeout(thread);
    set_registers(thread);
}
