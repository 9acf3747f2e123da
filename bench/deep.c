// usage: deep N
// Calls leaf() N times with a 32-byte string, ten frames deep, and prints nanoseconds a call.
#include <stdlib.h>

#include "timing.h"

// With leaf, main and the three frames of start-up.
enum {
    MIDDLE_FRAMES = 5,
};

__attribute__((noipa)) long leaf(long id, const char *text)
{
    return id * 1000003 + text[0];
}

__attribute__((noipa)) long descend(int frames, long calls)
{
    volatile long sum = frames > 1 ? descend(frames - 1, calls) : 0;
    for (long id = 0; frames == 1 && id < calls; id++)
        sum += leaf(id, "thirty-one bytes and a zero: 32");
    return sum;
}

int main(int argc, char **argv)
{
    long calls = argc > 1 ? atol(argv[1]) : 1;
    double start = nanoseconds();
    descend(MIDDLE_FRAMES, calls);
    print_cost(start, calls);
    return 0;
}
