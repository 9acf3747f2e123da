// What the kernel's headers leave to the C library, whose own clash with them.
#pragma once

#include "system.h"

#include <asm/socket.h>
#include <linux/fcntl.h>

enum {
    AF_UNIX = 1,
    SOCK_STREAM = 1,
    SOCK_DGRAM = 2,
    SOCK_CLOEXEC = O_CLOEXEC,
    SCM_RIGHTS = 1,
    MSG_PEEK = 0x2,
    MSG_DONTWAIT = 0x40,
    MSG_WAITFORONE = 0x10000,
    MSG_WAITALL = 0x100,
    MSG_CMSG_CLOEXEC = 0x40000000,
};

// `struct msghdr`.
struct message_header {
    uint64_t name;
    uint32_t name_size;
    uint64_t parts;
    uint64_t part_count;
    uint64_t control;
    uint64_t control_size;
    uint32_t flags;
};

// `struct mmsghdr`.
struct counted_message {
    struct message_header header;
    uint32_t length;
};

// How the runtime and the guardian take turns while the buffer's file is passed, within one remote call.
struct channel {
    // Where the guardian is to send the file, for as long as the runtime has that open. Otherwise NO_SOCKET.
    int32_t socket;
    uint32_t is_answered;
};

enum {
    NO_SOCKET = -1
};

// A `struct cmsghdr` that passes one descriptor.
struct passed_descriptor {
    uint64_t size;
    int32_t level;
    int32_t kind;
    int32_t descriptor;
};
