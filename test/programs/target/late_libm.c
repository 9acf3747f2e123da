// Opens a library that Frida loads too, and calls it once.
#include <dlfcn.h>

int main(void)
{
    double (*cube_root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
    return cube_root(27) < 2.9;
}
