// The door is a thread that exists for Frida to borrow, so that it borrows none of the program's.
// Frida's threads descend from it, and inherit its signal mask, its descriptor table and its marks.
#include "guard.h"

#include <linux/close_range.h>
#include <linux/fcntl.h>
#include <linux/sched.h>

enum {
    STANDARD_STREAMS = 3,
    // Before glibc 2.36 a waiting fork holds a lock that Frida may want, so it cannot wait for long.
    FORK_WAIT_MILLISECONDS = 2000,
    // If the host dies, the door still outlasts an injection that is under way.
    LIFETIME_MILLISECONDS = 20000,
};

struct door door;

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

static void wait_while_open(int milliseconds)
{
    int64_t deadline = clock_reading(MONOTONIC_CLOCK) + (int64_t)milliseconds * MILLISECOND;
    while (LOAD(door.state) == DOOR_OPEN && clock_reading(MONOTONIC_CLOCK) < deadline)
        nap(MILLISECOND);
}

// A child forked while Frida is being loaded would hang in its own first dlopen.
static void before_fork(void)
{
    if (gate.pid != 0)
        wait_while_open(FORK_WAIT_MILLISECONDS);
}

static void *stand_open(void *unused)
{
    struct sigaction on_fault = {0};
    __asm__ volatile("wrgsbase %0" : : "r"((uint64_t)MARK_AGENT));
    // Frida's calls end in a fault. And glibc's set-id calls wait for every thread to take their signal.
    sigset_t taken = FAULT_SIGNALS | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGRTMIN + 1);
    change_mask(SIG_UNBLOCK, &taken, NULL);
    door.tid = (int32_t)kernel_tid();
    door.error = (int32_t)-part_from_program();
    door.register_atfork(before_fork, NULL, NULL, &door);
    SYSTEM_CALL(__NR_rt_sigaction, SIGSEGV, NULL, &on_fault, MASK_SIZE);

    STORE(door.state, door.error ? DOOR_FAILED : DOOR_OPEN);
    wait_while_open(LIFETIME_MILLISECONDS);

    // Frida's calls end in a fault, at which the kernel stops ignoring SIGSEGV.
    if (on_fault.sa_handler == SIG_IGN)
        SYSTEM_CALL(__NR_rt_sigaction, SIGSEGV, &on_fault, NULL, MASK_SIZE);
    door.finalize(&door);
    return unused;
}

bool take_door_fault(struct ucontext *context)
{
    (void)context;
    return false;
}

// Runs on a thread that the host has borrowed.
long open_door(void)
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
    return 0;
}
