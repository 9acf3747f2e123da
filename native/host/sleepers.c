// Any user is told when a thread leaves its processor, and only root gets its stack then. Reading it through /proc does
// not disturb the thread, and also serves for one that was blocked before the run, or whose stack the kernel dropped.
// No _GNU_SOURCE: from glibc 2.38 it turns strtoull into __isoc23_strtoull, which older systems lack.
#include "sleepers.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    WORD = 8,
    HEXADECIMAL = 16,
    NS_IN_SECOND = 1000000000,
    LONGEST_LINE = 256,
    LONG_WAIT_NS = 20000000,
};

// With PERF_SAMPLE_TID and PERF_SAMPLE_TIME. In a sample they follow the address.
struct identity {
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
};

uint64_t monotonic_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * NS_IN_SECOND + time.tv_nsec;
}

static struct sleeper *slot_of(struct sleepers *sleepers, uint32_t tid)
{
    struct sleeper *sleeper = &sleepers->slots[tid % SLEEPER_SLOTS];
    if (sleeper->tid != tid)
        *sleeper = (struct sleeper){.tid = tid};
    return sleeper;
}

static void advance(uint64_t *latest, uint64_t time)
{
    if (time > *latest)
        *latest = time;
}

void note_blocked(struct sleepers *sleepers, uint32_t tid, uint64_t time)
{
    advance(&slot_of(sleepers, tid)->blocked_at, time);
}

void note_record(struct sleepers *sleepers, const struct perf_event_header *record)
{
    const uint64_t *words = (const uint64_t *)(record + 1);
    const struct identity *of = (const struct identity *)(words + (record->type == PERF_RECORD_SAMPLE));
    if (record->type == PERF_RECORD_SAMPLE)
        advance(&slot_of(sleepers, of->tid)->sampled_at, of->time);
    else if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
        advance(&slot_of(sleepers, of->tid)->woke_at, of->time);
    else if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
        note_blocked(sleepers, of->tid, of->time);
}

// The kernel's copy of a stack ends at the first page that was never touched, so a long wait gets a look even after
// one.
static bool needs_look(const struct sleeper *sleeper, uint64_t now)
{
    if (sleeper->blocked_at <= sleeper->woke_at || sleeper->seen_at > sleeper->woke_at)
        return false;
    return sleeper->sampled_at <= sleeper->woke_at || now > sleeper->blocked_at + LONG_WAIT_NS;
}

uint32_t take_unseen(struct sleepers *sleepers)
{
    uint64_t now = monotonic_time();
    for (int left = SLEEPER_SLOTS; left > 0; left--) {
        struct sleeper *sleeper = &sleepers->slots[sleepers->next++ % SLEEPER_SLOTS];
        if (needs_look(sleeper, now)) {
            sleeper->seen_at = sleeper->blocked_at;
            return sleeper->tid;
        }
    }
    return 0;
}

// The file says "running", or else ends with the two.
static bool read_pointers(uint32_t tid, struct look *look)
{
    char line[LONGEST_LINE];
    (void)snprintf(line, sizeof line, "/proc/%u/syscall", tid);
    int descriptor = open(line, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    ssize_t length = read(descriptor, line, sizeof line - 1);
    close(descriptor);
    line[length > 0 ? length : 0] = '\0';
    char *pc = strrchr(line, ' ');
    if (!pc)
        return false;
    *pc++ = '\0';
    char *stack_pointer = strrchr(line, ' ');
    if (!stack_pointer)
        return false;
    look->stack_pointer = strtoull(stack_pointer, NULL, HEXADECIMAL);
    look->pc = strtoull(pc, NULL, HEXADECIMAL);
    return true;
}

uint32_t look_at(uint32_t tid, uint32_t stack_size, struct look *look)
{
    look->tid = tid;
    look->began = monotonic_time();
    if (!read_pointers(tid, look))
        return 0;
    struct iovec to = {look->stack, stack_size};
    struct iovec from = {(void *)look->stack_pointer, stack_size};
    ssize_t size = syscall(SYS_process_vm_readv, (long)tid, &to, 1L, &from, 1L, 0L);
    look->ended = monotonic_time();
    return offsetof(struct look, stack) + (size > 0 ? size / WORD * WORD : 0);
}
