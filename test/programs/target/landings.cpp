// Control arrives in the middle of straight code here by every indirect way: a jump table, a table of labels,
// differences of labels, an exception and longjmp. Cases fall through into each other, so those places are not
// apparent.
#include <csetjmp>
#include <cstdio>

static volatile unsigned sink;

__attribute__((noinline)) static unsigned by_switch(unsigned op, unsigned x)
{
    switch (op) {
    case 0:
        x += 3;
    case 1:
        x ^= 5;
    case 2:
        x++;
    case 3:
        x *= 2;
    case 4:
        x--;
    case 5:
        x = ~x;
    case 6:
        x >>= 1;
    case 7:
        sink = x;
    }
    return x;
}

__attribute__((noinline)) static unsigned by_labels(unsigned op, unsigned x)
{
    static void *const labels[] = {&&add, &&flip, &&twice, &&done};
    goto *labels[op % 4];
add:
    x++;
flip:
    x = ~x;
twice:
    x *= 2;
done:
    return x;
}

__attribute__((noinline)) static unsigned by_differences(unsigned op, unsigned x)
{
    static const int offsets[] = {0, (int)((char *)&&flip - (char *)&&add), (int)((char *)&&twice - (char *)&&add)};
    goto *((char *)&&add + offsets[op % 3]);
add:
    x++;
flip:
    x = ~x;
twice:
    x *= 2;
    return x;
}

struct Guard {
    unsigned &x;
    ~Guard()
    {
        x += 7;
    }
};

__attribute__((noinline)) static void refuse_odd(unsigned op)
{
    if (op % 2)
        throw op;
}

__attribute__((noinline)) static unsigned by_exception(unsigned op, unsigned x)
{
    try {
        Guard guard{x};
        refuse_odd(op);
        x++;
    } catch (unsigned thrown) {
        x += thrown;
    }
    return x;
}

__attribute__((noinline)) static unsigned by_longjmp(unsigned op)
{
    static std::jmp_buf back;
    if (int value = setjmp(back))
        return value;
    std::longjmp(back, op + 1);
}

int main()
{
    unsigned sum = 1;
    for (unsigned op = 0; op < 9; op++) {
        sum = by_switch(op, sum) * 31 + by_labels(op, sum);
        sum = by_differences(op, sum) * 31 + by_exception(op, sum) + by_longjmp(op);
    }
    std::printf("%u\n", sum);
}
