#include <string.h>

struct point {
    long x, y, z;
};

long weigh(const char *item, int count)
{
    return (long)strlen(item) * count;
}

double spread(int a, int b, int c, int d, int e, int f, long seventh, struct point at)
{
    return a + b + c + d + e + f + seventh + at.z + 0.5;
}

int refuse(int code)
{
    return -code;
}
