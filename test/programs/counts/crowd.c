// A function that is inlined at more sites than a run examines.
#define FOUR(it) it it it it

volatile int seen;

static inline __attribute__((always_inline)) void bump(void)
{
    seen++;
}

int main(void)
{
    FOUR(FOUR(FOUR(FOUR(bump(); bump();))))
}
