// Two functions call one leaf, 100 times and 10 times.
// usage: [attach] ROUNDS. With `attach` it starts on a line of input.
#include <stdio.h>
#include <stdlib.h>

#define KEPT __attribute__((noipa))

static volatile unsigned sink;

KEPT void leaf(void)
{
    for (int n = 0; n < 1000; n++)
        sink += n;
}

KEPT void often(void)
{
    for (int n = 0; n < 100; n++)
        leaf();
}

KEPT void seldom(void)
{
    for (int n = 0; n < 10; n++)
        leaf();
}

int main(int count, char **words)
{
    if (count > 2) {
        fputs("ready\n", stderr);
        getchar();
    }
    for (int round = atoi(words[count - 1]); round > 0; round--) {
        often();
        seldom();
    }
    return 0;
}
