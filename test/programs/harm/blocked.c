// blocked MILLISECONDS CALL...: makes calls that each block for that long, and prints how each ended, and when. One
// call is made by the only thread. Several each have a thread, while the main thread waits for them. blocked 0
// COPY...: copies until its input ends, and counts the short copies.
#include "harm.h"
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

// Far more than a pipe or a socket holds. The pattern's period is a prime, so a piece that is repeated or lost shows.
enum {
    SIZE = 2 * MB,
    PERIOD = 251,
    FIRST_PIECE = 1000,
    ZEROS = 16 * MB,
    MOST_CALLS = 32
};

static long milliseconds;
static struct timespec timeout;
static uint8_t pattern[SIZE];

// Something to trace.
TRACED long now_in_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static long or_errno(long result)
{
    return result < 0 ? -errno : result;
}

// Transfers. The peer is a child, which stays untraced, and does its part once the time is up.

static void drain(int end)
{
    static uint8_t got[SIZE + 1];
    size_t total = 0;
    for (ssize_t size; total < SIZE && (size = read(end, got + total, sizeof got - total)) > 0;)
        total += size;
    _exit(total != SIZE || memcmp(got, pattern, SIZE) != 0);
}

static void finish_sending(int end)
{
    _exit(write(end, pattern + FIRST_PIECE, SIZE - FIRST_PIECE) != SIZE - FIRST_PIECE);
}

static long transfer(bool is_pipe, long (*call)(int end), void (*peer)(int end))
{
    int ends[2], status;
    REQUIRE((is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
    if (peer == finish_sending)
        REQUIRE(write(ends[0], pattern, FIRST_PIECE) == FIRST_PIECE);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        nanosleep(&timeout, NULL);
        peer(ends[0]);
    }
    long result = or_errno(call(ends[1]));
    if (result != SIZE)
        kill(child, SIGKILL);
    REQUIRE(waitpid(child, &status, 0) == child);
    return result == SIZE && status != 0 ? -EILSEQ : result;
}

static const struct iovec pieces[] = {
    {pattern, FIRST_PIECE},
    {pattern + FIRST_PIECE, SIZE / 2 - FIRST_PIECE},
    {pattern + SIZE / 2, SIZE / 2},
};

static long by_write(int end)
{
    return write(end, pattern, SIZE);
}

static long by_writev(int end)
{
    return writev(end, pieces, COUNT(pieces));
}

static long by_send(int end)
{
    return send(end, pattern, SIZE, 0);
}

static long by_sendmsg(int end)
{
    return sendmsg(end, &(struct msghdr){.msg_iov = (struct iovec *)pieces, .msg_iovlen = COUNT(pieces)}, 0);
}

static long by_sendmmsg(int end)
{
    struct iovec quarters[4];
    for (int index = 0; index < 4; index++)
        quarters[index] = (struct iovec){pattern + index * SIZE / 4, SIZE / 4};
    struct mmsghdr messages[] = {{{.msg_iov = quarters, .msg_iovlen = 3}}, {{.msg_iov = quarters + 3, .msg_iovlen = 1}}};
    int count = sendmmsg(end, messages, COUNT(messages), 0);
    return count == COUNT(messages) ? messages[0].msg_len + messages[1].msg_len : count;
}

static long by_sendfile(int end)
{
    int file = memfd_create("pattern", 0);
    off_t offset = 0;
    REQUIRE(write(file, pattern, SIZE) == SIZE);
    long sent = sendfile(end, file, &offset, SIZE);
    REQUIRE(sent < 0 || offset == sent);
    return sent;
}

// A pipe holds only half of it.
static long by_splice(int end)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, SIZE / 2) == SIZE / 2);
    long total = 0;
    for (int half = 0; half < 2 && total == half * SIZE / 2; half++) {
        REQUIRE(write(ends[1], pattern + total, SIZE / 2) == SIZE / 2);
        total += splice(ends[0], NULL, end, NULL, SIZE, 0);
    }
    return total;
}

static long by_recv(int end)
{
    static uint8_t got[SIZE];
    long size = recv(end, got, SIZE, MSG_WAITALL);
    REQUIRE(size < 0 || memcmp(got, pattern, size) == 0);
    return size;
}

// Timeouts.

// The kernel keeps r10, so the loop loads its timeout only once. It waits twice, for half of the time.
static long wait_inline(int poller, struct epoll_event *event)
{
    register long r10 __asm__("r10") = milliseconds / 2;
    long result, rounds = 2;
    __asm__ volatile("1: mov %[number], %%eax\n syscall\n test %%rax, %%rax\n jnz 2f\n dec %[rounds]\n jnz 1b\n 2:"
                     : "=&a"(result), [rounds] "+b"(rounds), "+r"(r10)
                     : [number] "i"(SYS_epoll_wait), "D"(poller), "S"(event), "d"(1)
                     : "rcx", "r11", "memory");
    REQUIRE(r10 == milliseconds / 2);
    return result;
}

static long wait_for_semaphore(const struct timespec *limit)
{
    // In a namespace of its own, the semaphore goes with the process, however that ends.
    REQUIRE(unshare(CLONE_NEWIPC) == 0);
    return or_errno(semtimedop(semget(IPC_PRIVATE, 1, 0600), &(struct sembuf){.sem_op = -1}, 1, limit));
}

static long wait_on_socket(void)
{
    int ends[2];
    char byte;
    struct timeval limit = {timeout.tv_sec, timeout.tv_nsec / 1000}, before, after;
    socklen_t size = sizeof limit;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, size) == 0);
    getsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &before, &size);
    long result = or_errno(recv(ends[0], &byte, 1, 0));
    getsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &after, &size);
    REQUIRE(memcmp(&before, &after, size) == 0);
    return result;
}

// Each of these is broken into between two pages, though it never sleeps.
static long count_short_copies(const char *call)
{
    int zeros = open("/dev/zero", O_RDONLY), from = memfd_create("from", 0), to = memfd_create("to", 0);
    char *buffer = malloc(ZEROS);
    long short_copies = 0;
    REQUIRE(ftruncate(from, ZEROS) == 0);
    do {
        REQUIRE(lseek(from, 0, SEEK_SET) == 0 && lseek(to, 0, SEEK_SET) == 0);
        short_copies += ZEROS != (is(call, "zeros")             ? read(zeros, buffer, ZEROS)
                                  : is(call, "copy_file_range") ? copy_file_range(from, NULL, to, NULL, ZEROS, 0)
                                                                : sendfile(to, from, NULL, ZEROS));
    } while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) == 0);
    return short_copies;
}

static long make(const char *call, const struct timespec *limit)
{
    struct epoll_event event;
    sigset_t none = {0};
    int word = 0;
    // clang-format off
    if (is(call, "write")) return transfer(true, by_write, drain);
    if (is(call, "writev")) return transfer(true, by_writev, drain);
    if (is(call, "send")) return transfer(false, by_send, drain);
    if (is(call, "sendmsg")) return transfer(false, by_sendmsg, drain);
    if (is(call, "sendmmsg")) return transfer(false, by_sendmmsg, drain);
    if (is(call, "sendfile")) return transfer(false, by_sendfile, drain);
    if (is(call, "splice")) return transfer(false, by_splice, drain);
    if (is(call, "MSG_WAITALL")) return transfer(false, by_recv, finish_sending);
    if (is(call, "epoll_wait")) return or_errno(epoll_wait(epoll_create1(0), &event, 1, milliseconds));
    if (is(call, "inline_epoll_wait")) return wait_inline(epoll_create1(0), &event);
    if (is(call, "epoll_pwait2")) return or_errno(syscall(SYS_epoll_pwait2, epoll_create1(0), &event, 1, limit, NULL, 0));
    if (is(call, "sigtimedwait")) return or_errno(sigtimedwait(&none, NULL, limit));
    if (is(call, "semtimedop")) return wait_for_semaphore(limit);
    if (is(call, "SO_RCVTIMEO")) return wait_on_socket();
    if (is(call, "nanosleep")) return or_errno(nanosleep(limit, NULL));
    if (is(call, "poll")) return or_errno(poll(NULL, 0, milliseconds));
    if (is(call, "futex")) return or_errno(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, limit));
    // clang-format on
    REQUIRE(is(call, "zeros") || is(call, "copy_file_range") || is(call, "sendfile_to_file"));
    return count_short_copies(call);
}

static void *make_and_report(void *call)
{
    struct timespec limit = timeout;
    long start = now_in_milliseconds();
    long result = make(call, &limit);
    REQUIRE(memcmp(&limit, &timeout, sizeof limit) == 0);
    printf("%s %ld %ld\n", (char *)call, result, now_in_milliseconds() - start);
    return NULL;
}

static void make_side_by_side(char **calls)
{
    pthread_t threads[MOST_CALLS];
    for (int index = 0; calls[index]; index++)
        REQUIRE(pthread_create(&threads[index], NULL, make_and_report, calls[index]) == 0);
    for (int index = 0; calls[index]; index++)
        pthread_join(threads[index], NULL);
}

int main(int count, char **words)
{
    milliseconds = atol(words[1]);
    timeout = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
    for (size_t index = 0; index < SIZE; index++)
        pattern[index] = index % PERIOD;
    char **calls = words + 2;
    say_ready();
    REQUIRE(next_round());
    if (calls[1])
        make_side_by_side(calls);
    else
        make_and_report(calls[0]);
    REQUIRE(!next_round());
}
