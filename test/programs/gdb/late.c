// Loads the library that it is given, twice, and fires a probe that a semaphore guards.
#define _SDT_HAS_SEMAPHORES 1
#include <dlfcn.h>
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short shop_sale_semaphore;

__attribute__((noipa)) void done(void)
{
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    for (int round = 1; round <= 2; round++) {
        void *library = dlopen(argv[argc - 1], RTLD_NOW);
        int (*tax)(int, int) = (int (*)(int, int))dlsym(library, "tax");
        tax(100 * round, 20);
        dlclose(library);
        if (shop_sale_semaphore)
            STAP_PROBE1(shop, sale, round);
    }
    done();
    return 0;
}
