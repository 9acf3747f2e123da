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

// The word at `offset` in the `runtime.g` whose stack the thread is on, or zero. Compiled code keeps that in r14.
// Assembly may have another use for r14, and Go's own linker puts a copy just under the fs base.
uint64_t read_goroutine(uint64_t r14, uint64_t stack_pointer, uint64_t offset)
{
    uint64_t goroutine = r14;
    if (!holds_stack_pointer(goroutine, stack_pointer)) {
        __asm__ volatile("rdfsbase %0" : "=r"(goroutine));
        goroutine = read_word(goroutine - WORD, WORD).value;
        if (!holds_stack_pointer(goroutine, stack_pointer))
            return 0;
    }
    return read_word(goroutine + offset, WORD).value;
}
