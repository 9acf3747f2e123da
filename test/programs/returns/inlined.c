// Inlined calls in many shapes. Each lies between two calls of `mark`, and calls `inside` as its first and last work.
#include <setjmp.h>
#include <stdio.h>

#define INLINE static inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

static volatile int sink;
static jmp_buf escape;

CALLED void mark(int id) { sink = id; }
CALLED void inside(int id) { sink = -id; }
CALLED void leave(int id)
{
    if (id % 3 == 0)
        longjmp(escape, 1);
}

INLINE int branchy(int id)
{
    inside(id);
    if (__builtin_expect(id % 5 == 0, 0)) {
        inside(id);
        return sink * 3;
    }
    for (int turn = 0; turn < id % 4; turn++)
        inside(id);
    return sink + 1;
}

INLINE void outer(int id)
{
    inside(id);
    sink = branchy(id);
    inside(id);
    sink = 1;
}

INLINE void abandoned(int id)
{
    inside(id);
    leave(id);
    sink = 2;
}

CALLED void in_loop(int count)
{
    for (int id = 1; id <= count; id++) {
        mark(id);
        if (id % 7)
            sink = branchy(id);
    }
}

CALLED void back_to_back(int count)
{
    int id = 100;
    do
        outer(id);
    while (++id < 100 + count);
}

CALLED int recursive(int id)
{
    if (id == 200)
        return 0;
    int below = recursive(id - 1);
    mark(id);
    return below + branchy(id);
}

CALLED void escaping(int id)
{
    if (setjmp(escape) == 0)
        abandoned(id);
    mark(id);
}

INLINE void last(int id)
{
    sink = 3;
    inside(id);
}

CALLED void ends_in_call(int id) { last(id); }

int main(int count, char **words)
{
    in_loop(19 + count);
    back_to_back(5 + count);
    recursive(204 + count);
    for (int id = 300; id < 306; id++)
        escaping(id);
    ends_in_call(399 + count);
}
