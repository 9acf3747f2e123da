// usage: server PLUGIN
// After a line of input it releases an older block, loads a plugin, forks a child, and starts itself again in another.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART static __attribute__((noipa))

enum { MEGABYTE = 1 << 20 };

static void *volatile kept;

APART void in_parent(void) { kept = malloc(111); }
APART void in_child(void) { kept = malloc(MEGABYTE); }
APART void after_exec(void) { kept = malloc(MEGABYTE + 1); }
APART void grow(void *older) { kept = realloc(older, 5000); }

int main(int argc, char **argv)
{
    if (argc == 1)
        return after_exec(), 0;
    void *volatile older[] = {malloc(10), malloc(20)};
    puts("ready");
    fflush(stdout);
    char line;
    if (read(STDIN_FILENO, &line, 1) != 1)
        return 1;
    free(older[0]);
    grow(older[1]);
    ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "plugin_work"))();
    in_parent();
    if (fork() == 0) {
        // The parent still has its own.
        free(kept);
        in_child();
        return 0;
    }
    wait(NULL);
    if (fork() == 0)
        execl(argv[0], argv[0], NULL);
    wait(NULL);
    puts("done");
    fflush(stdout);
    return read(STDIN_FILENO, &line, 1) != 1;
}
