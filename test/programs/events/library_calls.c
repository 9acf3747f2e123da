// Calls library.c and libc in each way that a compiler may.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct point {
    long x, y, z;
};
long weigh(const char *item, int count);
double spread(int a, int b, int c, int d, int e, int f, long seventh, struct point at);
int refuse(int code);

const char *volatile word = "pear";

__attribute__((noinline)) int by_tail_call(int code)
{
    return refuse(code + 1);
}

int main(int argc, char **argv)
{
    long total = 0;
    for (int count = 0; count < 2 + argc; count++)
        total += weigh(word, count);
    total += spread(1, 2, 3, 4, 5, 6, 70, (struct point){7, 8, 900});
    total += by_tail_call(4);
    total += strcmp(word, argv[0]) > 0;
    printf("%ld\n", total);
    exit(0);
}
