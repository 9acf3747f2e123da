// With FRAME_SIZE, a library whose one function calls back from a frame of that size. Without, a program that loads the
// two libraries that it is given at one address, in turn, and waits for a line of input before it uses the first.
#include "keep.h"

#include <dlfcn.h>
#include <stdio.h>

#ifdef FRAME_SIZE
void call_back(void (*back)(void))
{
    char text[FRAME_SIZE];
    snprintf(text, sizeof text, "%0*d", FRAME_SIZE - 1, 0);
    back();
    puts(text + FRAME_SIZE - 2);
}
#else
CALLED void probe(void)
{
    KEEP(0);
}

CALLED void *use(void *library)
{
    void (*call_back)(void (*)(void)) = dlsym(library, "call_back");
    call_back(probe);
    dlclose(library);
    return call_back;
}

int main(int count, char **arguments)
{
    void *library = dlopen(arguments[count - 2], RTLD_NOW);
    puts("ready");
    fflush(stdout);
    getchar();
    void *first = use(library);
    return first != use(dlopen(arguments[count - 1], RTLD_NOW));
}
#endif
