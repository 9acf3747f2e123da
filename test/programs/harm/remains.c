// A handler returns to a call that tracepin hooks. What is left of its frame then lies in a buffer that is never written.
#include "harm.h"

#include <signal.h>
#include <sys/syscall.h>

enum { LARGER_THAN_A_FRAME = 32 * KB, DELAY_US = 20000 };

static int ends[2];

static void wake(int signal)
{
    REQUIRE(write(ends[1], "", 1) == 1);
}

TRACED void wait_for_alarm(void)
{
    char byte;
    ualarm(DELAY_US, 0);
    REQUIRE(syscall(SYS_read, ends[0], &byte, 1) == 1);
    puts("end of round");
}

TRACED static bool wait_for_line(void)
{
    char line[LARGER_THAN_A_FRAME];
    return read(STDIN_FILENO, line, sizeof line) > 0;
}

int main(void)
{
    REQUIRE(pipe(ends) == 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake, .sa_flags = SA_RESTART}, NULL);
    for (say_ready(); wait_for_line();)
        wait_for_alarm();
}
