// Blocks halfway through a write, with as little stack to spare as a goroutine may have, and then lets the write end.
#include "harm.h"
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum {
    // Go keeps 800 bytes for the calls that make a system call, and they take 176.
    SPARE = 624,
};

static char bytes[MB];
static int ends[2];
static struct {
    char neighbour[PAGE];
    char spare[SPARE];
} stack;

static void *write_all(void *unused)
{
    long result = SYS_write;
    char *top = stack.spare + SPARE;
    __asm__ volatile("xchg %1, %%rsp\n syscall\n xchg %1, %%rsp"
                     : "+a"(result), "+b"(top)
                     : "D"(ends[1]), "S"(bytes), "d"(sizeof bytes)
                     : "rcx", "r11", "memory");
    close(ends[1]);
    return (void *)result;
}

int main(void)
{
    pthread_t writer;
    REQUIRE(pipe(ends) == 0 && pthread_create(&writer, NULL, write_all, NULL) == 0);
    for (int waiting = 0; !waiting; sched_yield())
        ioctl(ends[0], FIONREAD, &waiting);
    say_ready();
    REQUIRE(next_round());
    static char drained[MB];
    while (read(ends[0], drained, sizeof drained) > 0)
        continue;
    void *written;
    pthread_join(writer, &written);
    printf("%ld written, neighbour %s\n", (long)written, memcmp(stack.neighbour, bytes, PAGE) ? "changed" : "intact");
}
