// Inlined calls whose ends the compiler merges with other code, which runs at the same frame after one was abandoned.
#include <setjmp.h>

#define INLINE static inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

static volatile int sink;
static jmp_buf escape;

CALLED void mark(int id) { sink = id; }
CALLED void inside(int id) { sink = -id; }
CALLED void leave(int id)
{
    if (id % 4 == 1)
        longjmp(escape, 1);
}

INLINE void risky(int id)
{
    leave(id);
    inside(id);
    sink = 2;
}

// Which of two like ends is kept depends on their order.
CALLED void first(int id)
{
    if (id % 2) {
        risky(id);
    } else {
        mark(id);
        inside(id);
        sink = 2;
    }
}

CALLED void second(int id)
{
    if (id % 2 == 0) {
        mark(id);
        inside(id);
        sink = 2;
    } else {
        risky(id);
    }
}

CALLED void twice(int id)
{
    if (id % 2) {
        sink = 3;
        risky(id);
    } else {
        mark(id);
        risky(id);
    }
}

static void (*volatile const callers[])(int) = {first, second, twice};

int main(void)
{
    for (volatile int id = 0; id < 12; id++)
        if (setjmp(escape) == 0)
            callers[id / 4](id);
}
