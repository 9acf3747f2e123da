// Prints a line for each set of operands: the value of each expression in expressions.inc.
#include <limits.h>
#include <math.h>
#include <stdio.h>

struct operands {
    __int128 i128;
    unsigned __int128 u128;
    long double f80;
    double f64;
    long i64;
    unsigned long u64;
    float f32;
    int i32;
    unsigned u32;
    short i16;
    unsigned short u16;
    signed char i8;
    unsigned char u8;
    _Bool flag;
    int bits3 : 3;
    unsigned ubits7 : 7;
    unsigned ubits32 : 32;
};

#define BIG ((__int128)1 << 100)

static struct operands rounds[] = {
    {0},
    {5, 6, 0.1L, 0.1, 9, 10, 0.1f, 11, 12, 13, 14, 15, 16, 1, 3, 17, 18},
    {-1, -1, -1.5L, -1.5, -1, ULONG_MAX, -1.5f, -1, UINT_MAX, -1, USHRT_MAX, -1, UCHAR_MAX, 1, -1, 127, UINT_MAX},
    {-BIG, BIG, 1e19L, 1e19, LONG_MIN, 0x8000008000000001, 1e19f, INT_MIN, 1u << 31, SHRT_MIN, 1 << 15, -128, 128, 0,
     -4, 64, 1u << 31},
    {BIG + 7, 7, 16777217.000000000002L, 2.5e-310, LONG_MAX, 0x8000000000000401, 1e-40f, INT_MAX, 16777217, SHRT_MAX,
     255, 127, 1, 1, 2, 1, 7},
    {255, BIG + 7, NAN, -INFINITY, 0x20000020000001, 2147483648, NAN, -7, 7, -300, 300, -7, 97, 0, 0, 97, 1},
    {-7, 0, -INFINITY, -0.0, -2147483649, 1, INFINITY, 255, 255, 255, 0, 97, 7, 1, 1, 7, 255},
};

// The value of each expression that is a float, by its position.
double answers[1000];
static int position;

static void show_float(double value)
{
    answers[position] = value;
    printf(" f");
    for (size_t i = 0; i < sizeof value; i++)
        printf("%02x", ((const unsigned char *)&value)[i]);
}

static void show_signed(long value)
{
    printf(" %ld", value);
}
static void show_unsigned(unsigned long value)
{
    printf(" %lu", value);
}

#define SHOW(x)                                                                                                        \
    _Generic((x), float                                                                                                \
             : show_float, double                                                                                      \
             : show_float, unsigned long                                                                               \
             : show_unsigned, unsigned long long                                                                       \
             : show_unsigned, default                                                                                  \
             : show_signed)(x),                                                                                        \
        position++

void evaluated(const struct operands *o)
{
    putchar('\n');
}

static void evaluate(const struct operands *o)
{
    position = 0;
#include "expressions.inc"
    evaluated(o);
}

int main(void)
{
    for (size_t i = 0; i < sizeof rounds / sizeof *rounds; i++)
        evaluate(&rounds[i]);
}
