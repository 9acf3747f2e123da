// The door is a thread that exists for Frida to borrow, so that it borrows none of the program's.
// Frida's threads descend from it, and inherit its signal mask, its descriptor table and its marks.
#include "runtime.h"

#include <linux/close_range.h>
#include <linux/fcntl.h>
#include <linux/membarrier.h>
#include <linux/mman.h>
#include <linux/sched.h>

enum {
    STANDARD_STREAMS = 3,
    THREAD_DESCRIPTOR_SIZE = 2048,
    // If the host dies, the door still outlasts an injection that is under way.
    LIFETIME_MILLISECONDS = 20000,
};

static long find_tid_offset(void)
{
    for (door.tid_offset = 0; door.tid_offset < THREAD_DESCRIPTOR_SIZE; door.tid_offset += WORD)
        if (own_tid() == (uint32_t)door.tid)
            return 0;
    return -EOPNOTSUPP;
}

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
    return 0;
}

static long prepare(void)
{
    __asm__ volatile("wrgsbase %0" : : "r"((uint64_t)MARK_AGENT));
    door.tid = (int32_t)SYSTEM_CALL(__NR_gettid);
    gate.pid = (int32_t)SYSTEM_CALL(__NR_getpid);
    SYSTEM_CALL(__NR_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE);
    long error = part_from_program();
    if (!error)
        error = SYSTEM_CALL(__NR_madvise, &gate, PAGE_SIZE, MADV_WIPEONFORK);
    return error ? error : find_tid_offset();
}

static void *stand_open(void *unused)
{
    door.error = (int32_t)-prepare();
    STORE(door.state, door.error ? DOOR_FAILED : DOOR_OPEN);
    for (int waited = 0; waited < LIFETIME_MILLISECONDS && LOAD(door.state) == DOOR_OPEN; waited++)
        nap(MILLISECOND);
    return unused;
}

// Runs on a thread that the host has borrowed.
void open_door(void)
{
    int *program_errno = door.errno_location();
    int saved_errno = *program_errno;
    uint64_t thread;
    int error = door.pthread_create(&thread, NULL, stand_open, NULL);
    if (error) {
        door.error = error;
        STORE(door.state, DOOR_FAILED);
    } else {
        door.pthread_detach(thread);
    }
    *program_errno = saved_errno;
}
