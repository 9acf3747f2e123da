// Asks sendfile or splice for more than the source has, into a socket that is read only after the call has come back.
#include "harm.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

// The socket takes this much, but then polls as full.
enum { SIZE = 128 * KB, PATIENCE_S = 5 };

static char bytes[SIZE];
static int file, pipe_ends[2], sockets[2];

TRACED long send_all(bool splices)
{
    off_t offset = 0;
    if (!splices)
        return sendfile(sockets[0], file, &offset, 2 * SIZE);
    REQUIRE(splice(file, &offset, pipe_ends[1], NULL, SIZE, 0) == SIZE);
    return splice(pipe_ends[0], NULL, sockets[0], NULL, 2 * SIZE, 0);
}

int main(int count, char **arguments)
{
    REQUIRE(write(file = memfd_create("source", 0), bytes, SIZE) == SIZE);
    REQUIRE(pipe(pipe_ends) == 0 && fcntl(pipe_ends[1], F_SETPIPE_SZ, SIZE) >= SIZE);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    for (say_ready(); poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) == 0;) {
        alarm(PATIENCE_S);
        REQUIRE(send_all(is(arguments[1], "splice")) == SIZE);
        REQUIRE(recv(sockets[1], bytes, SIZE, MSG_WAITALL) == SIZE);
    }
}
