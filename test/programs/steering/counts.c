// Calls count() with 0 to argv[1] - 1. With a second argument it then crashes.
#include <stdlib.h>

__attribute__((noipa)) long count(long index)
{
    return index * 1000003 + 1;
}

int main(int argc, char **argv)
{
    for (long index = 0, end = atol(argv[1]); index < end; index++)
        count(index);
    if (argc > 2)
        abort();
}
