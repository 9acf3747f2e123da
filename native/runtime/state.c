#include "threads.h"

#include <linux/futex.h>
#include <linux/mman.h>

enum {
    // A smaller id, as in a container, could be any flag or count.
    LEAST_TELLING_TID = 300,
    HOLD_STEP = 200 * MICROSECOND,
    PROCESSOR_SEGMENT = 0x7b,
    PROCESSOR_MASK = 0xfff,
};

__attribute__((section(".bss.gate"))) struct gate gate;
struct settings settings;
uint32_t tid_offset;
struct denied_calls denied_calls;

static bool holds_own_tid(uint64_t address)
{
    uint32_t word = 0;
    return copy_by_kernel(&word, address, sizeof word) && word == kernel_tid();
}

// The word that the kernel clears at a thread's exit is no guide: it is a lock in musl, and a state from glibc 2.43.
static uint32_t find_tid_offset(uint32_t expected)
{
    uint64_t block = fs_base();
    // A static program that has not started has no block to check.
    if (expected && (!block || holds_own_tid(block + expected)))
        return expected;

    uint32_t found = 0;
    unsigned matches = 0;
    for (uint32_t offset = WORD; offset < THREAD_BLOCK_SIZE; offset += WORD) {
        if (holds_own_tid(block + offset) && matches++ == 0)
            found = offset;
    }
    return matches == 1 && kernel_tid() >= LEAST_TELLING_TID ? found : 0;
}

// `has_thread_block` says that every thread's fs base is a C library's description of it. Otherwise it is Go's, and the
// offset is that of a spare word.
long prepare_runtime(bool has_thread_block, uint32_t expected_tid_offset)
{
    tid_offset = has_thread_block ? find_tid_offset(expected_tid_offset) : expected_tid_offset;
    prepare_threads();
    owning_process();
    return SYSTEM_CALL(__NR_madvise, &gate, PAGE_SIZE, MADV_WIPEONFORK);
}

void replace_cached_tid(uint32_t tid)
{
    if (settings.has_go_threads && tid_offset)
        *(uint32_t *)(fs_base() + tid_offset) = tid;
}

// Go starts each thread on a zeroed block. A vfork child has its parent's block, and in a new pid namespace it may have
// its parent's pid too, so the parent stores its own id first.
void cache_tid(uint32_t tid)
{
    if (settings.has_go_threads && tid_offset && cached_tid() == 0 && gate.pid == SYSTEM_CALL(__NR_getpid))
        replace_cached_tid(tid);
}

int32_t owning_process(void)
{
    if (gate.pid == 0)
        gate.pid = (int32_t)SYSTEM_CALL(__NR_getpid);
    return gate.pid;
}

bool host_is_alive(void)
{
    return (LOAD(settings.control->host_mutex[0]) & FUTEX_TID_MASK) != 0;
}

bool run_goes_on(void)
{
    return host_is_alive() && !LOAD(settings.control->ended);
}

bool host_will_answer(void)
{
    return run_goes_on() && !LOAD(settings.control->is_host_stalled);
}

uint64_t read_thread_time(void)
{
    return (uint64_t)clock_reading(THREAD_TIME_CLOCK);
}

// The kernel keeps the number where the vDSO's getcpu finds it: in the limit of a segment.
uint64_t read_processor(void)
{
    uint32_t limit = 0;
    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(PROCESSOR_SEGMENT) : "cc");
    return limit & PROCESSOR_MASK;
}

// A breakpoint of GDB's. The host lets one thread go by storing its id, which the thread replaces with -1 as it leaves.
// Like every wait, it ends with the run or the host.
void hold_thread(int64_t *is_held)
{
    while (LOAD(*is_held) && !SWAP_IF(*is_held, (int64_t)calling_tid(), -1) && run_goes_on())
        nap(HOLD_STEP);
}
