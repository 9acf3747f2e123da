// Without an agent, the shared buffer's file comes over a socket: the process may have no right to open it by name.
// The host holds every thread from the first call here to the second, so the program never sees these descriptors.
#include "runtime.h"

#include <linux/mman.h>
#include <sys/socket.h>

static int ends[2];

// Gives the end that the host is to send on.
long open_channel(void)
{
    long error = SYSTEM_CALL(__NR_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends);
    return error ? error : ends[1];
}

// Gives the buffer's address, and closes the channel whether or not a file came.
long map_from_channel(uint64_t size, int flags)
{
    union {
        struct cmsghdr header;
        uint8_t room[CMSG_SPACE(sizeof(int))];
    } rights = {.room = {0}};
    struct msghdr message = {.msg_control = &rights, .msg_controllen = sizeof rights};
    long result = SYSTEM_CALL(__NR_recvmsg, ends[0], &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (result >= 0 && rights.header.cmsg_type != SCM_RIGHTS) {
        result = -EMFILE;
    } else if (result >= 0) {
        int descriptor = *(const int *)CMSG_DATA(&rights.header);
        result = SYSTEM_CALL(__NR_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, descriptor);
        SYSTEM_CALL(__NR_close, descriptor);
    }
    SYSTEM_CALL(__NR_close, ends[0]);
    SYSTEM_CALL(__NR_close, ends[1]);
    return result;
}
