// The guardian reads requests from its standard input, and answers on its standard output. Between them it watches the
// host. If that stalls, the threads that wait for it go on. If it dies, the guardian becomes the command that cleans
// up.
#include "guardian.h"

#include <linux/fcntl.h>
#include <linux/mman.h>
#include <linux/poll.h>
#include <linux/prctl.h>
#include <linux/sched.h>

enum {
    REQUESTS = 0,
    REPLIES = 1,
    LOOK_MILLISECONDS = 100,
    LATECOMER_MILLISECONDS = 1,
    MOST_BUFFERS = 256,
    MOST_KEPT_FILES = 1024,
    MOST_WORDS = 4096,
    LONGEST_COMMAND = 1 << 20,
};

// docs/limits.md states these two.
static const int64_t STOPPED_PATIENCE = SECOND;
static const int64_t STUCK_PATIENCE = 20L * SECOND;

static int32_t host;
static struct watched {
    int descriptor;
    struct control *control;
    uint32_t turns;
} watched[MOST_BUFFERS];
static char clean_up[LONGEST_COMMAND];
static uint32_t clean_up_size;
// When the host was last seen to do something, and not to be stopped.
static int64_t active_at;
static int64_t unstopped_at;

long open_host_descriptor(int descriptor)
{
    char path[PATH_SIZE];
    return SYSTEM_CALL(__NR_openat, AT_FDCWD, format_path(path, "/proc/%/fd/%", host, descriptor), O_RDWR | O_CLOEXEC);
}

void await_news(long nanoseconds)
{
    sigset_t child = SIGNAL_BIT(SIGCHLD);
    struct __kernel_timespec span = {.tv_nsec = nanoseconds};
    SYSTEM_CALL(__NR_rt_sigtimedwait, &child, NULL, &span, MASK_SIZE);
}

static void watch_buffer(int descriptor, bool is_watched)
{
    struct watched *entry = watched;
    while (entry < watched + MOST_BUFFERS - 1 && entry->descriptor != (is_watched ? 0 : descriptor))
        entry++;
    if (entry->control)
        SYSTEM_CALL(__NR_munmap, entry->control, PAGE_SIZE);
    long file = is_watched ? open_host_descriptor(descriptor) : -EBADF;
    long start = file < 0 ? file : SYSTEM_CALL(__NR_mmap, NULL, PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    *entry = start < 0 ? (struct watched){0} : (struct watched){descriptor, (struct control *)start, 0};
    if (file >= 0)
        SYSTEM_CALL(__NR_close, file);
}

// The new ones are opened first, so that a file which stays is never let go.
static void keep_files(const int32_t *descriptors, uint64_t count)
{
    static int32_t kept[MOST_KEPT_FILES];
    static uint64_t kept_count;
    static int32_t opened[MOST_KEPT_FILES];
    count = min(count, MOST_KEPT_FILES);
    for (uint64_t index = 0; index < count; index++) {
        opened[index] = (int32_t)open_host_descriptor(descriptors[index]);
        // The host has died since it asked.
        if (opened[index] < 0)
            return;
        SYSTEM_CALL(__NR_fcntl, opened[index], F_SETFD, 0);
    }
    while (kept_count > 0)
        SYSTEM_CALL(__NR_close, kept[--kept_count]);
    copy_bytes(kept, opened, (kept_count = count) * sizeof *kept);
}

static void watch_host(void)
{
    int64_t now = clock_reading(MONOTONIC_CLOCK);
    struct task_status status;
    read_task_status(host, host, &status);
    unstopped_at = status.state == 'T' || status.state == 't' ? unstopped_at : now;
    for (struct watched *entry = watched; entry < watched + MOST_BUFFERS; entry++) {
        uint32_t turns = entry->control ? LOAD(entry->control->host_turns) : 0;
        active_at = turns == entry->turns ? active_at : now;
        entry->turns = turns;
    }
    bool is_stalled = now - unstopped_at > STOPPED_PATIENCE || now - active_at > STUCK_PATIENCE;
    for (struct watched *entry = watched; entry < watched + MOST_BUFFERS; entry++)
        if (entry->control)
            STORE(entry->control->is_host_stalled, is_stalled);
    if (is_stalled)
        release_all(0, HELD_BY_ITSELF);
}

// Says whether the host is still there. It may be stopped in the middle of a message.
static bool transfer(int descriptor, void *bytes, uint64_t size)
{
    struct pollfd polled = {.fd = descriptor, .events = descriptor == REQUESTS ? POLLIN : POLLOUT};
    for (uint64_t done = 0; done < size;) {
        long wait = release_latecomers() ? LATECOMER_MILLISECONDS : LOOK_MILLISECONDS;
        if (SYSTEM_CALL(__NR_poll, &polled, 1, wait) <= 0) {
            watch_host();
            continue;
        }
        // No write of up to a page blocks once the pipe has room.
        long count = descriptor == REQUESTS
                         ? SYSTEM_CALL(__NR_read, descriptor, (uint8_t *)bytes + done, size - done)
                         : SYSTEM_CALL(__NR_write, descriptor, (uint8_t *)bytes + done, min(size - done, PAGE_SIZE));
        if (count <= 0)
            return false;
        done += count;
    }
    return true;
}

// A thread that is let go must not take the guardian's processor while others are still held. Only root may ask this.
static void run_first(bool is_first)
{
    int priority = is_first;
    SYSTEM_CALL(__NR_sched_setscheduler, 0, is_first ? SCHED_FIFO : SCHED_NORMAL, &priority);
}

static bool serve_next(void)
{
    struct order order = {0};
    if (!transfer(REQUESTS, &order, sizeof order))
        return false;
    uint64_t size = order.payload_size + 1;
    long payload = SYSTEM_CALL(__NR_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (payload <= 0 || !transfer(REQUESTS, (void *)payload, order.payload_size))
        return false;
    reply = (struct reply){0};
    if (order.operation == SET_CLEAN_UP) {
        copy_bytes(clean_up, (void *)payload, clean_up_size = min(order.payload_size, sizeof clean_up - 1));
    } else if (order.operation == KEEP_FILES) {
        keep_files((const int32_t *)payload, order.payload_size / sizeof(int32_t));
    } else if (order.operation == WATCH_BUFFER || order.operation == FORGET_BUFFER) {
        watch_buffer((int)order.arguments[0], order.operation == WATCH_BUFFER);
    } else {
        run_first(true);
        serve(&order, (const uint8_t *)payload);
        run_first(false);
    }
    SYSTEM_CALL(__NR_munmap, payload, size);
    active_at = unstopped_at = clock_reading(MONOTONIC_CLOCK);
    struct reply answer = reply;
    return transfer(REPLIES, &answer, sizeof answer) && transfer(REPLIES, reply_payload, answer.payload_size);
}

static void become_clean_up(char **environment)
{
    static char *words[MOST_WORDS + 1];
    uint32_t count = 0;
    for (uint32_t at = 0; at < clean_up_size && count < MOST_WORDS; at++)
        if (at == 0 || clean_up[at - 1] == 0)
            words[count++] = &clean_up[at];
    // A reply to a dead host has left this pending, and Node unblocks it before ignoring it. This discards it.
    SYSTEM_CALL(__NR_rt_sigaction, SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, NULL, MASK_SIZE);
    if (count > 0)
        SYSTEM_CALL(__NR_execve, words[0], words, environment);
}

__asm__(".globl _start\n"
        "_start: mov %rsp, %rdi\n"
        "        call guard_host\n");

// `stack` holds the number of the arguments, those, and the environment.
void guard_host(char **stack)
{
    sigset_t blocked =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM);
    SYSTEM_CALL(__NR_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, MASK_SIZE);
    SYSTEM_CALL(__NR_prctl, PR_SET_TIMERSLACK, 1);
    host = (int32_t)SYSTEM_CALL(__NR_getppid);
    active_at = unstopped_at = clock_reading(MONOTONIC_CLOCK);
    while (serve_next())
        continue;
    release_all(0, HELD_PATIENTLY);
    for (int64_t deadline = clock_reading(MONOTONIC_CLOCK) + STUCK_PATIENCE;
         release_latecomers() && clock_reading(MONOTONIC_CLOCK) < deadline;)
        nap(MILLISECOND);
    become_clean_up(stack + (long)stack[0] + 2);
    SYSTEM_CALL(__NR_exit_group, 0);
}
