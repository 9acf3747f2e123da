// What a generated program logs with. It is compiled apart, so that the optimiser cannot see into it.
#include <stdio.h>

unsigned char bytes[64];
unsigned words[64];

void start_log(void)
{
    for (int i = 0; i < 64; i++)
        words[i] = bytes[i] = i * 37 + 11;
}

void called(int function, double a, double b, double c, double d)
{
    printf("call %d %.17g %.17g %.17g %.17g\n", function, a, b, c, d);
}

long returned(int function, long result)
{
    printf("return %d %ld\n", function, result);
    return result;
}

void passed(int line, int i)
{
    printf("line %d %d\n", line, i);
}

// For a line that must make no call, so that its loop can be unrolled or vectorised.
void will_pass(int line, int turns)
{
    for (int i = 0; i < turns; i++)
        passed(line, i);
}

__attribute__((cold)) void complain(int line)
{
    passed(line, -1);
}
