// The frames of handle() are as far apart as the stacks of two coroutines, and the inner call never returns.
#include <setjmp.h>

static jmp_buf outer;
static volatile int total;

__attribute__((noipa)) void work(int id)
{
    total += id;
}

__attribute__((noipa)) int handle(int id)
{
    volatile char buffer[1 << 16];
    buffer[id] = 0;
    work(id);
    if (id == 0)
        longjmp(outer, 1);
    if (!setjmp(outer))
        handle(id - 1);
    return buffer[id];
}

int main(void)
{
    for (int round = 0; round < 2; round++) {
        handle(1);
        work(-1);
    }
    return 0;
}
