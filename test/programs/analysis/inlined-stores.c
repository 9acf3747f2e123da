// One function stores to a variable twice, inlined each time through another caller.
#define INLINED static inline __attribute__((always_inline))

volatile int counter;

INLINED void store(int value)
{
    counter = value;
}

INLINED void first(void)
{
    store(1);
}

INLINED void second(void)
{
    store(2);
}

int main(void)
{
    first();
    second();
}
