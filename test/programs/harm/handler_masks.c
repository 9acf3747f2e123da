// A handler changes the mask, and leaves it to its return to put the old one back. With an argument, it waits for a line first.
#include "harm.h"

#include <signal.h>

static sigset_t in_handler;
static bool waits;

TRACED void handle(int signal)
{
    sigprocmask(SIG_SETMASK, &in_handler, NULL);
    if (waits) {
        puts("end of round");
        next_round();
    }
}

static void raise_with(int (*fill_outside)(sigset_t *), int (*fill_inside)(sigset_t *))
{
    sigset_t mask;
    fill_inside(&in_handler);
    fill_outside(&mask);
    sigdelset(&mask, SIGUSR1);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    raise(SIGUSR1);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("SIGTRAP is %s\n", sigismember(&mask, SIGTRAP) ? "blocked" : "open");
}

int main(int count, char **arguments)
{
    waits = count > 1;
    signal(SIGUSR1, handle);
    say_ready();
    next_round();
    if (!waits || is(arguments[1], "open"))
        raise_with(sigemptyset, sigfillset);
    if (!waits || is(arguments[1], "blocked"))
        raise_with(sigfillset, sigemptyset);
}
