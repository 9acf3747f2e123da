// Lines that clang -O2 duplicates, without saying so.
volatile long sink;
volatile int zero;

__attribute__((noinline)) static void note(long value) { sink = value; }

static inline void tally(long amount)
{
    sink += amount;
}

// The second test is decided by the first, so each branch gets its own copy of what lies between.
__attribute__((noinline)) void threaded(long n)
{
    int large = n > 2;
    if (large)
        note(1);
    sink ^= n; // threaded line
    tally(n);
    if (large)
        note(2);
    else
        sink = 3;
    sink++;
}

// The loop gets a version for each outcome of the test within it.
__attribute__((noinline)) void unswitched(long count, int loud)
{
#pragma clang loop unroll(disable)
    for (long i = 0; i < count; i++) {
        sink -= i; // unswitched line
        if (loud)
            note(i);
        else
            sink = 5;
    }
}

// One execution passes through several stretches of one line.
__attribute__((noinline)) void branching(long n)
{
    for (long i = 0; i < n; i++) {
        i & 1 ? note(i) : (void)(sink = zero ? n : i); // branching line
    }
}

int main(void)
{
    for (long n = 1 + zero; n <= 4 + zero; n++)
        threaded(n);
    unswitched(2 + zero, zero);
    unswitched(3 + zero, !zero);
    branching(1 + zero);
    return 0;
}
