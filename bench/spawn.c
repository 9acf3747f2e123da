// usage: spawn COUNT
// Runs itself that many times, one after another, and prints the milliseconds that each took. The first is not timed.
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "timing.h"

__attribute__((noipa)) int child(int number)
{
    return (number - 1) * 1000003;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return child(argc);
    long count = atol(argv[1]);
    double start = 0;
    for (long index = 0; index <= count; index++) {
        int status = 1;
        if (fork() == 0)
            _exit(execl(argv[0], argv[0], NULL));
        if (wait(&status) < 0 || status != 0)
            return 1;
        start = index == 0 ? nanoseconds() : start;
    }
    printf("%.2f\n", (nanoseconds() - start) / 1e6 / (double)count);
    return 0;
}
