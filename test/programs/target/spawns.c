// usage: spawns LIBRARY. One thread starts programs while another loads the library. Then a fault is handled.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void on_fault(int signal)
{
    _exit(signal == SIGSEGV ? 0 : 1);
}

__attribute__((noipa)) int run(const char *command)
{
    return system(command);
}

static void *spawn(void *unused)
{
    for (int count = 0; count < 3; count++)
        run("exit");
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    signal(SIGSEGV, on_fault);
    pthread_create(&thread, NULL, spawn, NULL);
    for (int count = 0; count < 3 && argc > 1; count++)
        dlclose(dlopen(argv[1], RTLD_NOW));
    pthread_join(thread, NULL);
    return *(volatile int *)8;
}
