// Prints "ready". For each line that it reads, a count, it calls step() that many times and prints the total so far.
// At the end of its input it exits with the status in its first argument.
#include <stdio.h>
#include <stdlib.h>

long total;

__attribute__((noipa)) long step(long index, const char *label)
{
    return total += index * 1000003 + label[0];
}

__attribute__((noipa)) void batch_done(long count)
{
    printf("did %ld, total %ld\n", count, total);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    long index = 0;
    puts("ready");
    fflush(stdout);
    for (long count; scanf("%ld", &count) == 1;) {
        for (long end = index + count; index < end; index++)
            step(index, index % 2 ? "odd" : "even");
        batch_done(count);
    }
    return argc > 1 ? atoi(argv[1]) : 0;
}
