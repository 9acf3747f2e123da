// Memory whose length is in a variable.
#include <stddef.h>

volatile long sink;

__attribute__((noipa)) void lookup(const char *key, const char *other, size_t length) { sink = key[0] + other[length]; }

__attribute__((noipa)) void matrix(int rows, int columns)
{
    volatile int cells[rows][columns];
    for (int i = 0; i < rows * columns; i++) cells[i / columns][i % columns] = i;
    sink = cells[rows - 1][0]; // filled
}

int main(void)
{
    lookup("ab", "ab\0one", 2);
    lookup("ab\0one", "ab\0one!", 6);
    lookup("ab\0two", "ab\0one", 6);
    matrix(2, 3);
    return 0;
}
