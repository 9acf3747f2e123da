#include "runtime.h"

#include <linux/futex.h>
#include <linux/mman.h>

enum {
    THREAD_BLOCK_SIZE = 2048
};

__attribute__((section(".bss.gate"))) struct gate gate;
struct settings settings;
uint32_t tid_offset;

static void find_tid_offset(void)
{
    uint64_t block;
    __asm__ volatile("rdfsbase %0" : "=r"(block));
    for (uint32_t offset = WORD, word; block && offset < THREAD_BLOCK_SIZE && !tid_offset; offset += WORD)
        if (copy_by_kernel(&word, block + offset, sizeof word) && word == kernel_tid())
            tid_offset = offset;
}

// `has_thread_block` says that every thread's fs base is a C library's description of it.
long prepare_runtime(bool has_thread_block)
{
    if (has_thread_block)
        find_tid_offset();
    owning_process();
    return SYSTEM_CALL(__NR_madvise, &gate, PAGE_SIZE, MADV_WIPEONFORK);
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
