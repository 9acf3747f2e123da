// The runtime is mapped into the traced program. Most of it runs on the program's own threads, at any instruction, so
// it takes no lock, uses little stack, and touches no vector register.
#pragma once

#include "layout.h"
#include "system.h"

#pragma GCC visibility push(hidden)

// Keeps a slow way from making the quick one save registers.
#define OUT_OF_LINE __attribute__((noinline))

// Keeps it from between the small variables, so that those take one page of the program's memory.
#define LARGE_TABLE __attribute__((section(".bss.large")))

// Comes back in rax and rdx.
struct outcome {
    uint64_t value;
    uint64_t ok;
};

// Multiplying by this spreads every bit of a word into the high ones.
static const uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15;

extern struct gate gate;
extern struct settings settings;
extern struct door door;

// Where libc keeps each thread's id, from its fs base. Zero where that is not known, and each hit asks the kernel.
extern uint32_t tid_offset;

static inline uint32_t kernel_tid(void)
{
    return (uint32_t)SYSTEM_CALL(__NR_gettid);
}

// A vfork child finds its parent's here.
static inline uint32_t cached_tid(void)
{
    uint32_t tid;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(tid) : "r"((uint64_t)tid_offset));
    return tid;
}

static inline uint64_t gs_base(void)
{
    uint64_t base;
    __asm__ volatile("rdgsbase %0" : "=r"(base));
    return base;
}

// A thread that has a use of its own for gs carries no marks.
static inline uint64_t thread_marks(void)
{
    uint64_t base = gs_base();
    return base > ALL_MARKS ? MARK_NEVER_FAULT : base;
}

static inline void change_marks(uint64_t added, uint64_t removed)
{
    uint64_t base = gs_base();
    if (base <= ALL_MARKS)
        __asm__ volatile("wrgsbase %0" : : "r"((base & ~removed) | added));
}

long prepare_runtime(bool has_thread_block);
bool host_is_alive(void);
bool run_goes_on(void);
int32_t owning_process(void);
void doubt_writer(void);
long go_inert(void);
long obey(uint32_t command);
void wait_for_stragglers(void);
void set_semaphores(struct part *part, bool is_raised);

void request_stop(uint32_t reason);

bool guard_takes_traps(void);
bool guard_may_fault(void);
void guard_install(void);
void guard_remove(uint64_t kept_signals);

bool copy_by_kernel(void *to, uint64_t from, uint64_t size);
uint64_t read_bytes(void *to, uint64_t from, uint64_t size);
struct outcome read_word(uint64_t from, uint64_t size);

// A fault between the first two resumes at the second.
extern const char faulting_copy_start[], faulting_copy_failed[];
