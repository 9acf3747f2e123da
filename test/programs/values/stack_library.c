// A library for stacks.c to load while it is being traced.
#include "keep.h"

void call_back(void (*function)(void))
{
    char frame[100];
    function();
    KEEP(&frame[0]);
}
