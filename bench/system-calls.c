// usage: system-calls COUNT direct|numbered. Times a cheap system call, made by its own function or by syscall(2).
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "timing.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = atol(argv[1]);
    int is_numbered = strcmp(argv[2], "numbered") == 0;
    double start = nanoseconds();
    for (long call = 0; call < count; call++) {
        if (is_numbered)
            syscall(SYS_lseek, -1, call, SEEK_SET);
        else
            lseek(-1, call, SEEK_SET);
    }
    print_cost(start, count);
    return 0;
}
