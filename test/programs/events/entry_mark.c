// Preloaded, to show strace where the program's entry point is: it makes a system call that nothing else makes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef int start_main(void *, int, char **, void *, void *, void *, void *);

int __libc_start_main(void *main, int argc, char **argv, void *init, void *fini, void *loader_fini, void *stack)
{
    syscall(SYS_tuxcall);
    return ((start_main *)dlsym(RTLD_NEXT, "__libc_start_main"))(main, argc, argv, init, fini, loader_fini, stack);
}
