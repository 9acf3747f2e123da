// Giving the process the shared buffer's file.
#include "guardian.h"

#include <asm/stat.h>
#include <linux/capability.h>
#include <linux/prctl.h>
#include <linux/wait.h>

static long offered;

// Runs again and again while the runtime waits in `map_buffer_from_channel`.
static void answer_channel(void)
{
    uint64_t address = call_scratch();
    struct channel channel;
    if (!READ(channel, address) || channel.socket == NO_SOCKET || channel.is_answered)
        return;
    uint64_t size = offsetof(struct passed_descriptor, descriptor) + sizeof(int32_t);
    struct passed_descriptor rights = {size, SOL_SOCKET, SCM_RIGHTS, (int32_t)offered};
    struct message_header message = {.control = (uint64_t)&rights, .control_size = sizeof rights};
    long handle = SYSTEM_CALL(__NR_pidfd_open, process.pid, 0);
    long socket = SYSTEM_CALL(__NR_pidfd_getfd, handle, channel.socket, 0);
    // If the runtime has given up meanwhile, that number may be a socket of the program's.
    if (READ(channel, address) && channel.socket != NO_SOCKET)
        SYSTEM_CALL(__NR_sendmsg, socket, &message, 0);
    SYSTEM_CALL(__NR_close, socket);
    SYSTEM_CALL(__NR_close, handle);
    channel.is_answered = true;
    WRITE(address + offsetof(struct channel, is_answered), channel.is_answered);
}

static void offer_by_socket(struct held *thread, long descriptor, long *result)
{
    struct channel channel = {.socket = NO_SOCKET};
    offered = descriptor;
    if (WRITE(call_scratch(), channel))
        call_attended(thread, process.runtime.map_buffer_from_channel, call_scratch(), answer_channel, result);
}

// The process may have another /proc, or none.
static bool sees_same_file(const struct held *thread, const char *own_path, long descriptor)
{
    char path[2 * PATH_SIZE];
    char *end = (char *)format_path(path, "/proc/%/root", thread->tid, 0);
    while (*end)
        end++;
    format_path(end, own_path, 0, 0);
    struct stat ours = {0};
    struct stat theirs = {0};
    return SYSTEM_CALL(__NR_fstat, descriptor, &ours) == 0 && SYSTEM_CALL(__NR_stat, path, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

// The kernel lets a process open another's descriptors only if it has all of that one's capabilities. So they are
// offered by a child that has none, and that stops until it is killed.
static long start_powerless_child(void)
{
    long child = SYSTEM_CALL(__NR_clone, 0, 0, 0, 0, 0);
    if (child == 0) {
        struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
        struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
        SYSTEM_CALL(__NR_prctl, PR_SET_PDEATHSIG, SIGKILL);
        SYSTEM_CALL(__NR_capset, &header, none);
        SYSTEM_CALL(__NR_kill, SYSTEM_CALL(__NR_getpid), SIGSTOP);
        SYSTEM_CALL(__NR_exit_group, 0);
    }
    if (child > 0)
        SYSTEM_CALL(__NR_wait4, child, NULL, WUNTRACED | __WALL, NULL);
    return child;
}

static void offer_by_path(struct held *thread, long owner, long descriptor, long *result)
{
    char path[PATH_SIZE] = {0};
    format_path(path, "/proc/%/fd/%", owner, descriptor);
    if (sees_same_file(thread, path, descriptor) && WRITE(call_scratch(), path))
        call_runtime(thread, process.runtime.map_buffer_by_path, call_scratch(), result);
}

// Over a socket, since the process may have no right to open the file by name. Containers often forbid pidfd_getfd,
// and there it mostly has.
bool share_buffer(struct held *thread, long descriptor)
{
    long result = descriptor;
    if (descriptor >= 0)
        offer_by_socket(thread, descriptor, &result);
    if (result < 0 && descriptor >= 0)
        offer_by_path(thread, SYSTEM_CALL(__NR_getpid), descriptor, &result);
    long child = result == -EACCES ? start_powerless_child() : 0;
    if (child > 0) {
        offer_by_path(thread, child, descriptor, &result);
        SYSTEM_CALL(__NR_kill, child, SIGKILL);
        SYSTEM_CALL(__NR_wait4, child, NULL, __WALL, NULL);
    }
    return result == 0 ? !reply.failure : fail(FAILURE_BUFFER, thread->tid, result);
}
