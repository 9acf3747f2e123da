// usage: loader LIBRARY. Loads parcels.c as a library, and runs it.
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void (*send_all)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "send_all");
    send_all();
}
