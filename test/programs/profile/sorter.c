// Work through the C library and back, and through a recursion, for a build without frame pointers.
// usage: [attach] ROUNDS. With `attach` it starts on a line of input.
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noipa))
#define STAY() __asm__ volatile("")

static volatile unsigned sink;

KEPT void mix(int times)
{
    while (times-- > 0)
        sink = sink * 31 + 7;
}

KEPT int compare(const void *a, const void *b)
{
    mix(300);
    return *(const int *)a - *(const int *)b;
}

KEPT void sort(void)
{
    int numbers[32];
    for (int n = 0; n < 32; n++)
        numbers[n] = n * 37 % 32;
    qsort(numbers, 32, sizeof *numbers, compare);
}

KEPT void descend(int levels)
{
    if (levels > 0)
        descend(levels - 1);
    // Rounds of one length could keep step with a profiler's clock.
    for (int n = sink >> 22; n > 0; n--)
        sink = sink * 17 + 3;
    STAY();
}

int main(int count, char **words)
{
    if (count > 2) {
        fputs("ready\n", stderr);
        getchar();
    }
    for (int round = atoi(words[count - 1]); round > 0; round--) {
        sort();
        descend(10);
    }
    return 0;
}
