// Loops that an optimiser unrolls, vectorises or deletes, and a function that opens with one.
#include <stdlib.h>
#include <string.h>

unsigned char bytes[1003];
unsigned words[1003], sums[1003];
volatile int seen;

__attribute__((noinline)) void note(int value)
{
    seen = value;
}

__attribute__((noinline)) unsigned long hash(int count)
{
    unsigned long sum = 5;
    for (int i = 0; i < count; i++)
        sum = sum * 1099511628211 ^ bytes[i]; // unrolled
    for (int turn = 0; turn < 4; turn++)
        note(turn); // unrolled whole
    return sum;
}

__attribute__((noinline)) void add(int count)
{
    for (int i = 0; i < count; i++)
        sums[i] += words[i] * 3; // vectorised
}

__attribute__((noinline)) void clear(int count)
{
    for (int i = 0; i < count; i++)
        sums[i] = 0; // replaced
    memset(bytes, 1, count); // written
}

static inline __attribute__((always_inline)) const volatile char *skip_word(const volatile char *text, char end)
{
    while (*text++ != end)
        continue;
    return text;
}

__attribute__((noinline)) long second_word(const char *text, char end)
{
    note(0);
    return skip_word(text, end) - text;
}

static inline __attribute__((always_inline)) void step(void)
{
    if (seen % 2 == 0)
        note(seen + 1);
    else if (seen++ == 5)
        exit(0);
}

int main(int argc, char **argv)
{
    seen = hash(1002 + argc);
    add(1002 + argc);
    clear(1002 + argc);
    seen = second_word("several letters", ' ' + argc - 1) + second_word(argv[0] + strlen(argv[0]) - 5, argc - 1);
    seen = 0;
    for (;;)
        step();
}
