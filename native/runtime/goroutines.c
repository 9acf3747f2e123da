// Finds the goroutine that a hit in Go code belongs to.
#include "runtime.h"

static bool holds_stack_pointer(uint64_t goroutine, uint64_t stack_pointer)
{
    uint64_t start[GOROUTINE_SELF / WORD + 1];
    if (read_bytes(start, goroutine, sizeof start) != sizeof start)
        return false;
    return start[GOROUTINE_SELF / WORD] == goroutine && start[GOROUTINE_STACK_LOW / WORD] <= stack_pointer &&
           stack_pointer < start[GOROUTINE_STACK_HIGH / WORD];
}

// The word at `offset` in the `runtime.g` whose stack the thread is on, or zero. Compiled code keeps that in r14, for
// which assembly may have another use. Go's own linker puts a copy just under the fs base, and others may not.
uint64_t read_goroutine(uint64_t r14, uint64_t stack_pointer, uint64_t offset)
{
    const uint64_t *block;
    __asm__ volatile("rdfsbase %0" : "=r"(block));
    uint64_t copy = block ? block[-1] : 0;
    if (r14 == copy || holds_stack_pointer(r14, stack_pointer))
        return r14 ? read_word(r14 + offset, WORD).value : 0;
    return holds_stack_pointer(copy, stack_pointer) ? read_word(copy + offset, WORD).value : 0;
}
