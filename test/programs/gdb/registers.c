// Parameters that fill a part of a register, and a variable right under its function's frame pointer.
typedef double pair_t __attribute__((vector_size(16)));
typedef double quad_t __attribute__((vector_size(32)));

struct point {
    long x, y, z;
};

volatile double result;

__attribute__((noinline)) void scale(double factor, int pin)
{
    result = factor * pin;
}

__attribute__((noinline)) void add_lanes(pair_t pair)
{
    result = pair[0] + pair[1];
}

__attribute__((noinline)) void sum(struct point *point, long extra)
{
    result = point->x + point->y + point->z + extra;
}

__attribute__((noinline, target("avx"))) void spread(quad_t quad, pair_t pair)
{
    result = quad[3] + pair[1];
}

__attribute__((target("avx"))) static void spread_some(void)
{
    spread((quad_t){1, 2, 3, 4}, (pair_t){5, 6});
}

static void measure(void)
{
    struct point point = {1, 2, 3};
    sum(&point, 77);
}

int main(void)
{
    scale(0.25, 4321);
    add_lanes((pair_t){1.5, 2.5});
    spread_some();
    measure();
    return 0;
}
