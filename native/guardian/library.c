// The guardian's work, done in the host itself. Yama may let a process trace only its own descendants.
#include "guardian.h"

#include <linux/fcntl.h>

long open_host_descriptor(int descriptor)
{
    return SYSTEM_CALL(__NR_fcntl, descriptor, F_DUPFD_CLOEXEC, 0);
}

void await_news(long nanoseconds)
{
    nap(nanoseconds);
}

void serve_in_host(const struct order *order, const uint8_t *payload, struct reply *answer)
{
    release_latecomers();
    serve(order, payload);
    *answer = reply;
}

void take_reply_payload(uint8_t *to)
{
    copy_bytes(to, reply_payload, reply.payload_size);
}
