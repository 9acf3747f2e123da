// `leaf` is reached again and again with one stack pointer, by way of `left` and of `right`.
// The sizes of their frames and of `middle`'s vary, with the same sum.
#include <alloca.h>

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

__attribute__((noipa)) long leaf(long turn)
{
    return turn * 1000003;
}

__attribute__((noipa)) long middle(long turn, long size)
{
    KEEP(alloca(size));
    return leaf(turn) + 1;
}

__attribute__((noipa)) long left(long turn, long size)
{
    KEEP(alloca(size));
    return middle(turn, 1024 - size) + 1;
}

__attribute__((noipa)) long right(long turn, long size)
{
    KEEP(alloca(size));
    return middle(turn, 1024 - size) + 2;
}

int main(void)
{
    // The frames of an earlier turn are still there, in the untouched room of a later one.
    for (long turn = 0; turn < 12; turn++)
        (turn / 2 % 2 ? right : left)(turn, turn < 8 ? 256 : turn < 10 ? 512 : 768);
}
