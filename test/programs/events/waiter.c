// Waits in read, with a handler that restarts it. For each byte, calls a library that it loads only then.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void note(int signal)
{
    (void)!write(1, "signal\n", 7);
}

int main(int argc, char **argv)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note, .sa_flags = SA_RESTART}, NULL);
    dprintf(1, "ready\n");
    for (char byte; read(0, &byte, 1) == 1;) {
        long (*greet)(char) = dlsym(dlopen(argv[1], RTLD_LAZY), "greet");
        dprintf(1, "got %c %ld\n", byte, greet(byte));
    }
    return 0;
}
