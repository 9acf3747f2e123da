// Pointers to functions of the program, of libc, and of libraries that take turns at one address.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef void (*handler)(void *);
struct connection { long id; handler on_close, unset; handler chain[2]; };

#define SITE(declaration) __attribute__((noinline)) void declaration { asm volatile("" : : "r"(it) : "memory"); }
SITE(on_close(void *it))
__attribute__((noinline)) static void on_read(void *it) { puts(it); }
SITE(serve(struct connection *it))
SITE(plug(handler it))

int main(int count, char **libraries) {
    struct connection connection = {1, on_close, NULL, {on_read, free}};
    printf("%p\n", (void *)on_close);
    serve(&connection);
    // Within a function, so no symbol stands for it.
    plug((handler)((char *)on_read + 1));
    for (int at = 1; at + 1 < count; at += 2) {
        void *library = dlopen(libraries[at], RTLD_NOW);
        plug((handler)dlsym(library, libraries[at + 1]));
        dlclose(library);
    }
}
