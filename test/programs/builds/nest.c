// Three nested calls. The innermost allocates, and sleeps.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *volatile kept;

static __attribute__((noinline)) int inner(int depth, int amount)
{
    kept = malloc(amount);
    usleep(30000);
    return getpgid(0) > 0 ? depth + amount : 0;
}

__attribute__((noinline)) int middle(int depth, int amount)
{
    volatile int spilled = 3 * amount;
    int result = inner(depth + 1, amount);
    return result + spilled; // unwound
}

__attribute__((noinline)) int outer(int depth, int amount)
{
    return 1 + middle(depth + 1, amount);
}

int main(int argc, char **argv)
{
    if (argv[1]) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    printf("%d\n", outer(argc, 40 + argc));
}
