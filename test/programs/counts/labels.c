// Statements whose code gcc moves or drops, so that each one's mark has the address of a label.
#include <stdio.h>

volatile unsigned input[8] = {3, 1, 4, 1, 5, 9, 2, 6};
int refills;

__attribute__((noipa)) unsigned long decode(unsigned bits, unsigned long hold, int count)
{
    for (int i = 0; i < count; i++) {
        if (bits < 15) {
            hold += (unsigned long)input[i % 8] << bits;
            bits += 8;
            hold += (unsigned long)input[(i + 1) % 8] << bits;
            bits += 8; // ends a block
        }
        input[7] = hold & 7; // follows a block
        hold >>= 4;
        bits -= 4;
    }
    return hold + bits;
}

__attribute__((noipa)) unsigned total(const volatile unsigned *from, unsigned sum, int count)
{
    int left = count * 3;
    int step = 2; // precedes a loop
    do {
        sum += from[left % 8] * step; // opens a loop
    } while (--left);
    return sum;
}

__attribute__((noipa)) void rewind_input(int turn, int count)
{
    int kept = count;
    if (turn % 2) {
        refills = turn / 3;
        kept = 0; // follows a store
    }
    printf("%d\n", kept);
}

int main(void)
{
    for (int turn = 0; turn < 4; turn++)
        rewind_input(turn, 5);
    return decode(16, 0, 20) + total(input, 0, 4) == 1;
}
