// Without the host nobody can see where threads are. But one that has run for a while, or has gone to sleep, has left
// any place that takes a moment to pass.
#include "runtime.h"

#include <linux/fcntl.h>

enum {
    // All that threads get where /proc does not list them.
    GRACE_PERIOD = 100 * MILLISECOND,
    ENOUGH_RUNNING = 200 * MICROSECOND,
    PATIENCE_SECONDS = 20,
    // The kernel's number for a thread's clock is its id, inverted, above these bits.
    THREAD_CLOCK_SHIFT = 3,
    THREAD_CLOCK_KIND = 6,
    // Room for an id, a name in parentheses, and the state that follows.
    STAT_OPENING = 64,
    LISTING_SIZE = 1024,
};

struct directory_entry {
    uint64_t inode;
    uint64_t offset;
    uint16_t length;
    uint8_t type;
    char name[];
};

static bool is_runnable(long directory)
{
    char text[STAT_OPENING] = {0};
    long file = SYSTEM_CALL(__NR_openat, directory, "stat", O_RDONLY | O_CLOEXEC);
    long length = SYSTEM_CALL(__NR_read, file, text, sizeof text);
    SYSTEM_CALL(__NR_close, file);
    for (long at = length - 3; at >= 0; at--)
        if (text[at] == ')')
            return text[at + 2] != 'S' && text[at + 2] != 'Z';
    return false;
}

static void wait_for_thread(long tasks, const char *name, int64_t deadline)
{
    uint32_t tid = 0;
    for (const char *digit = name; *digit >= '0' && *digit <= '9'; digit++)
        tid = 10 * tid + (uint32_t)(*digit - '0');
    if (tid == 0 || tid == kernel_tid())
        return;
    int clock = (int)(~tid << THREAD_CLOCK_SHIFT | THREAD_CLOCK_KIND);
    long directory = SYSTEM_CALL(__NR_openat, tasks, name, O_PATH | O_CLOEXEC);
    int64_t before = clock_reading(clock);
    while (before >= 0 && is_runnable(directory) && clock_reading(clock) - before < ENOUGH_RUNNING &&
           clock_reading(MONOTONIC_CLOCK) < deadline)
        nap(MILLISECOND);
    SYSTEM_CALL(__NR_close, directory);
}

// On the agent's thread, whose descriptors are its own.
void wait_for_stragglers(void)
{
    nap(GRACE_PERIOD);
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + PATIENCE_SECONDS * (int64_t)SECOND;
    long tasks = SYSTEM_CALL(__NR_openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char listing[LISTING_SIZE] __attribute__((aligned(WORD))) = {0};
    for (long length; (length = SYSTEM_CALL(__NR_getdents64, tasks, listing, sizeof listing)) > 0;) {
        for (long at = 0; at < length;) {
            const struct directory_entry *entry = (const struct directory_entry *)(listing + at);
            wait_for_thread(tasks, entry->name, deadline);
            at += entry->length;
        }
    }
    SYSTEM_CALL(__NR_close, tasks);
}
