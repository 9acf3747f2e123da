// Finds the goroutine that a hit in Go code belongs to, and leads a preempted one round the patches.
#include "points.h"
#include "threads.h"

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
    if (holds_stack_pointer(r14, stack_pointer)) {
        struct thread *thread = this_thread();
        if (thread)
            thread->stack.goroutine = r14;
        return *(const uint64_t *)(r14 + offset);
    }
    const uint64_t *block = (const uint64_t *)fs_base();
    uint64_t copy = block ? block[-1] : 0;
    return r14 == copy || holds_stack_pointer(copy, stack_pointer) ? read_word(copy + offset, WORD).value : 0;
}

// Runs just before the `ret` of `runtime.asyncPreempt`, by which every goroutine resumes that a signal has preempted. A
// jump may have come over its instruction meanwhile. Go sees only its own address, since it neither scans nor moves the
// stack of a goroutine that is running, and preempts none in assembly.
void notice_resumption(uint64_t *resumes_at)
{
    *resumes_at = entrance_of(*resumes_at, 1U << POINT_INSIDE) ?: *resumes_at;
}
