// usage: loads_plugin LIBRARY. Loads it, calls it and unloads it, three times, and prints the sum of the results.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    long sum = 0;
    for (int round = 1; round <= 3 && argc > 1; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        sum += ((int (*)(int, const char *))dlsym(library, "late_work"))(round, "main");
        dlclose(library);
    }
    printf("%ld\n", sum);
    return 0;
}
