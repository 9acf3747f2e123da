// odd_parent CLOSED PATH ARGUMENT...
// Becomes a program, in a state that differs from the usual in every way. CLOSED has the digits of streams to close.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void set_soft_limit(int resource, rlim_t soft)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = soft;
    setrlimit(resource, &limit);
}

int main(int argc, char **argv)
{
    int ignored[] = {SIGHUP, SIGINT, SIGPIPE, SIGCHLD, SIGUSR1, 64}, blocked[] = {SIGUSR2, SIGTERM, SIGALRM, 40};
    sigset_t mask;
    sigemptyset(&mask);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        signal(ignored[i], SIG_IGN);
    for (size_t i = 0; i < sizeof blocked / sizeof *blocked; i++)
        sigaddset(&mask, blocked[i]);
    sigprocmask(SIG_SETMASK, &mask, NULL);

    int ends[2];
    closefrom(3);
    eventfd(0, 0);
    epoll_create1(0);
    dup2(open("/dev/null", O_RDONLY | O_NONBLOCK), 700);
    if (pipe(ends))
        return 1;
    fcntl(1, F_SETFL, O_NONBLOCK);
    for (char *digit = argv[1]; *digit; digit++)
        close(*digit - '0');

    set_soft_limit(RLIMIT_NOFILE, 600);
    set_soft_limit(RLIMIT_STACK, 3 << 20);
    umask(027);
    personality(ADDR_COMPAT_LAYOUT);

    char *path;
    if (argc < 3 || asprintf(&path, "PATH=%s", getenv("PATH")) < 0)
        return 1;
    char *cache = "XDG_CACHE_HOME=/dev/null";
    char *environment[] = {"Z=last",     "TWICE=1",         "no equals sign", "",   "=nameless", "TWICE=2",
                           "LATIN=\351", "NODE_UNIQUE_ID=", "7=seven",        path, cache,       NULL};
    return execve(argv[2], argv + 2, environment);
}
