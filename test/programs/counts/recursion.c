// Functions whose first statement is in a loop, of which only one calls itself.
volatile unsigned seen;

__attribute__((noinline)) unsigned divisor(unsigned a, unsigned b)
{
    if (b == 0)
        return a;
    return divisor(b, a % b);
}

__attribute__((noinline)) unsigned declaring(unsigned a)
{
    unsigned half;
    unsigned next;
    for (;;) {
        if (a + seen == 1) // declaring(1)
            return seen;
        half = a / 2;
        next = a % 2 ? 3 * a + 1 : half;
        a = next;
    }
}

__attribute__((noinline)) unsigned jumping(unsigned a)
{
again:
    seen = a;
    a /= 2;
    if (a > 1)
        goto again;
    return a;
}

int main(int argc, char **argv)
{
    unsigned sum = declaring(26 + argc);
    return sum + jumping(99 + argc) + divisor(1070 + argc, 461 + argc) == 0;
}
