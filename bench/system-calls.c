// usage: system-calls COUNT direct|numbered. Times a cheap system call, made by its own function or by syscall(2).
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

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
    fprintf(stderr, "ns/call %.1f\n", (nanoseconds() - start) / (double)count);
    return 0;
}
