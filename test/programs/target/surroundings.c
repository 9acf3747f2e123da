// Prints what it was started with, copies its input, and ends as its first argument says: a status, or minus a signal.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noipa)) void finish(int how)
{
    fflush(stdout);
    if (how < 0)
        raise(-how);
    exit(how);
}

int main(int argc, char **argv)
{
    sigset_t mask;
    for (int i = 0; i < argc; i++)
        printf("[%s]", argv[i]);
    printf("\nGREETING=%s TMPDIR=%s\n", getenv("GREETING"), getenv("TMPDIR"));
    for (int descriptor = 0; descriptor < 64; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf("descriptor %d: terminal %d, non-blocking %d\n", descriptor, isatty(descriptor),
                   (fcntl(descriptor, F_GETFL) & O_NONBLOCK) != 0);
    printf("in the foreground %d\n", tcgetpgrp(0) == getpgrp());
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        if (action.sa_handler != SIG_DFL || sigismember(&mask, signal))
            printf("signal %d is not as by default\n", signal);
    }
    for (int c; !isatty(0) && (c = getchar()) != EOF;)
        putchar(c);
    finish(argc > 1 ? atoi(argv[1]) : 0);
}
