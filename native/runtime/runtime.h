// The runtime is mapped into the traced program. Most of it runs on the program's own threads, at any instruction, so
// it takes no lock and touches no vector register.
#pragma once

#include "../common/layout.h"
#include "../common/system.h"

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
extern struct bootstrap bootstrap;
extern struct denied_calls denied_calls;
extern const char runtime_start[], runtime_end[], runtime_data[];

// Where each thread's id is, from its fs base: libc keeps it there, and in Go `cache_tid` does. Zero where that is not
// known, and each hit asks the kernel.
extern uint32_t tid_offset;

static inline uint32_t kernel_tid(void)
{
    return (uint32_t)SYSTEM_CALL(__NR_gettid);
}

// For the calling thread's own id.
void cache_tid(uint32_t tid);
// After a fork, which leaves the parent's.
void replace_cached_tid(uint32_t tid);

// A vfork child finds its parent's here. It is zero until it has been stored.
static inline uint32_t cached_tid(void)
{
    uint32_t tid;
    __asm__ volatile("mov %%fs:(%1), %0" : "=r"(tid) : "r"((uint64_t)tid_offset));
    return tid;
}

// The same where that costs no system call.
static inline uint32_t calling_tid(void)
{
    return (tid_offset ? cached_tid() : 0) ?: kernel_tid();
}

static inline uint64_t fs_base(void)
{
    uint64_t base;
    __asm__ volatile("rdfsbase %0" : "=r"(base));
    return base;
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

bool host_is_alive(void);
bool run_goes_on(void);
// Whether a thread should go on waiting for the host, where the user has not asked for that.
bool host_will_answer(void);
int32_t owning_process(void);
void doubt_writer(void);
// The one that the thread with this id has, or that an earlier thread with the id had.
struct writer *find_writer(uint32_t tid);
// For a writer that has a new thread.
void begin_speculation(struct writer *writer, bool is_second);
void forget_displaced_call(struct writer *writer, const struct open_call *call);
void expect_child(uint64_t thread_block);
// These clear what an earlier thread with the caller's id has left. The first does so only in an expected child, once.
void notice_if_child(void);
void forget_earlier_thread(void);
long go_inert(void);
void leave_by_itself(void);
void set_semaphores(struct patch_set *set, bool is_raised);
void request_stop(uint32_t reason);
struct writer *join_run(void);

// The program has passed CLONE_CLEAR_SIGHAND at some time.
extern bool clears_handlers;
bool guard_takes_traps(void);
bool guard_may_fault(void);
// For the rest of the run, since code that has no hooks may take the guard's faults at any moment.
void stop_faulting(void);
// Whether the call makes code executable that may change signal handling, and has no hooks.
bool exposes_signal_call(const struct system_call *call);

// Through the kernel, making the mapping writable for a moment if need be. Gives a negated error number, or zero.
long write_code(const struct code_mapping *mapping, uint64_t address, const uint8_t *bytes, uint64_t length);
long protect_code(const struct code_mapping *mapping, int extra_protection);

bool copy_by_kernel(void *to, uint64_t from, uint64_t size);
uint64_t read_bytes(void *to, uint64_t from, uint64_t size);
struct outcome read_word(uint64_t from, uint64_t size);
uint64_t capture_text(uint8_t *to, uint64_t from, uint64_t limit);
// Quicker where the lowest bit of `is_known` says that the thread may fault.
uint64_t capture_text_directly(uint8_t *to, uint64_t from, uint64_t limit, uint64_t is_known);

struct word_read {
    uint64_t address;
    uint64_t value;
};

// Whether memory still has these words, of which there are some. It copies them to `to`, `stride` bytes apart. Only
// where `guard_may_fault`.
bool faulting_match(const struct word_read *words, uint64_t count, uint64_t *to, uint64_t stride);

// A fault between the first two resumes at the second.
extern const char faulting_copy_start[], faulting_copy_failed[];

// For memory that the runtime maps by itself.
void raise_limits(uint64_t size);
// A new program would inherit the raised ones.
void restore_limits(void);
// Whether the call sets or meets a limit on memory, and the run's share of that would matter.
bool limits_memory(const struct system_call *call);
