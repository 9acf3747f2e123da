#include "guard.h"

#include <linux/mman.h>

enum {
    STACK_ALIGNMENT = 1 << STACK_ALIGNMENT_BITS,
    // No program's has this size, so it tells ours.
    ALTERNATE_STACK_SIZE = (64 << 10) - 48,
    ALTERNATE_STACK_OFFSET = 12 << 10,
    THREAD_SLOTS = 1 << THREAD_SLOT_BITS,
    KEY_BITS = 32,
    JUMP_SIZE = 5,
};

_Static_assert(sizeof(struct thread) <= ALTERNATE_STACK_OFFSET, "a thread's record lies under its alternate stack");
_Static_assert(HIT_STACK_SIZE + STACK_ALIGNMENT + STACK_TOP_OFFSET + ALTERNATE_STACK_OFFSET + ALTERNATE_STACK_SIZE <=
                   THREAD_MEMORY_SIZE,
               "all of it fits one mapping, wherever that is");

#define SPARE_STACKS 16
#define SPARE_STACK_SIZE 32768

uint64_t stack_cache[1 << STACK_CACHE_BITS] LARGE_TABLE;
struct thread_slot thread_slots[THREAD_SLOTS] LARGE_TABLE;
// For a thread that is looking for its own. Each is large enough for a signal's frame.
uint8_t spare_stacks[SPARE_STACKS][SPARE_STACK_SIZE] LARGE_TABLE;
// Stands in for a thread control block until a static program has made its first. The id in it is zero.
uint64_t first_thread_block[THREAD_BLOCK_SIZE / WORD];

struct thread_slot *slot_for(uint64_t base)
{
    for (uint32_t probe = 0; probe < THREAD_SLOTS; probe++) {
        struct thread_slot *slot = &thread_slots[(first_thread_slot(base) + probe) % THREAD_SLOTS];
        uint64_t found = LOAD(slot->fs_base);
        if (found == base || (found == 0 && (SWAP_IF(slot->fs_base, 0, base) || LOAD(slot->fs_base) == base)))
            return slot;
    }
    return NULL;
}

static void map_thread(struct thread_slot *slot)
{
    raise_limits(THREAD_MEMORY_SIZE);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    long start = SYSTEM_CALL(__NR_mmap, NULL, THREAD_MEMORY_SIZE, PROT_READ | PROT_WRITE, flags, -1);
    if (start < 0)
        return;
    uint64_t aligned = (start + HIT_STACK_SIZE + STACK_ALIGNMENT - 1) & -(uint64_t)STACK_ALIGNMENT;
    struct thread *thread = (struct thread *)(aligned + STACK_TOP_OFFSET);
    thread->stack.signature = thread->stack.goroutine = (uint64_t)thread;
    thread->mapping_start = start;
    // A signal may have come meanwhile, and its handler been first.
    if (!SWAP_IF(slot->thread, NULL, thread))
        SYSTEM_CALL(__NR_munmap, start, THREAD_MEMORY_SIZE);
}

struct thread *this_thread(void)
{
    uint64_t base = settings.has_thread_stacks ? fs_base() : 0;
    struct thread_slot *slot = base ? slot_for(base) : NULL;
    if (slot && !LOAD(slot->thread))
        map_thread(slot);
    return slot ? LOAD(slot->thread) : NULL;
}

void unmap_threads(void)
{
    for (struct thread_slot *slot = thread_slots; settings.has_thread_stacks && slot < thread_slots + THREAD_SLOTS;
         slot++)
        if (slot->thread)
            SYSTEM_CALL(__NR_munmap, slot->thread->mapping_start, THREAD_MEMORY_SIZE);
    settings.has_thread_stacks = false;
}

// ---- Alternate stacks. A trap's frame goes on ours, and the guard copies the frames of the program's handlers away.

stack_t program_alternate_stack(stack_t real)
{
    if (real.ss_size != ALTERNATE_STACK_SIZE)
        return real;
    return ((struct thread *)((uint8_t *)real.ss_sp - ALTERNATE_STACK_OFFSET))->program_alternate_stack;
}

// One that disarms itself is safe from the frames of a thread that has left it for a hit, and sigreturn must rearm it.
bool disarms_itself(stack_t stack)
{
    return stack.ss_flags & SS_AUTODISARM;
}

// The kernel lets no thread replace the alternate stack that it is on. Only the guard's handler comes here on that
// stack, and it has every signal blocked, so the stack pointer can stand elsewhere for the call.
static long replace_alternate_stack(const stack_t *wanted, stack_t real)
{
    if (!(real.ss_flags & SS_ONSTACK))
        return SYSTEM_CALL(__NR_sigaltstack, wanted, NULL);
    long result = __NR_sigaltstack;
    void *elsewhere = wanted->ss_sp;
    __asm__ volatile("xchg %1, %%rsp; syscall; xchg %1, %%rsp"
                     : "+a"(result), "+d"(elsewhere)
                     : "D"(wanted), "S"(0L)
                     : "rcx", "r11", "memory");
    return result;
}

long adopt_thread(void)
{
    struct thread *thread = guard_is_in() ? this_thread() : NULL;
    stack_t real = {0};
    if (!thread || SYSTEM_CALL(__NR_sigaltstack, NULL, &real) != 0 || disarms_itself(real))
        return 0;
    stack_t own = {.ss_sp = (uint8_t *)thread + ALTERNATE_STACK_OFFSET, .ss_size = ALTERNATE_STACK_SIZE};
    if (real.ss_sp != own.ss_sp) {
        thread->program_alternate_stack = program_alternate_stack(real);
        thread->program_alternate_stack.ss_flags &= ~SS_ONSTACK;
    }
    if (real.ss_sp == own.ss_sp || replace_alternate_stack(&own, real) == 0)
        thread->adopted_tid = calling_tid();
    return 0;
}

long release_thread(void)
{
    stack_t real = {0};
    SYSTEM_CALL(__NR_sigaltstack, NULL, &real);
    stack_t program = program_alternate_stack(real);
    return program.ss_sp != real.ss_sp && SYSTEM_CALL(__NR_sigaltstack, &program, NULL) == 0;
}

// ---- A trampoline that does not find its thread in the cache comes here.

// Gives where to go on: at the jump by which the trampoline looks again, or at the next, which skips the hit.
uint64_t cache_hit_stack(uint64_t from, uint64_t *program_stack)
{
    uint64_t look_again = from & ~(1UL << RESUMPTION_BIT);
    uint64_t base = fs_base();
    uint64_t *self = (uint64_t *)base;
    if (settings.has_go_threads)
        *self = base;
    uint32_t key = base >> __CHAR_BIT__ * STACK_KEY_OFFSET;
    struct thread *thread = *self == base ? this_thread() : NULL;
    if (!thread) {
        // A hit may be skipped, but a goroutine must not resume inside a jump.
        if (from != look_again)
            notice_resumption(program_stack);
        else if (LOAD(gate.writers))
            INCREMENT(settings.control->stackless);
        return look_again + JUMP_SIZE;
    }
    if (!thread->adopted_tid)
        adopt_thread();
    uint64_t entry = (uint64_t)thread >> STACK_ALIGNMENT_BITS << KEY_BITS | key;
    STORE(stack_cache[key * STACK_KEY_SPREAD >> (KEY_BITS - STACK_CACHE_BITS)], entry);
    return look_again;
}

// An entry that is all zeros would pass for that of a Go thread which has not been seen yet.
void prepare_threads(void)
{
    stack_cache[0] = 1;
    first_thread_block[0] = (uint64_t)first_thread_block;
}

#define SPARE_STACK_LOCKS 24
_Static_assert(offsetof(struct gate, spare_stack_locks) == SPARE_STACK_LOCKS, "the assembly below names it by number");

// Only rax and the flags are free, and there is no stack. rax is the parameter and the result of `cache_hit_stack`.
// clang-format off
__asm__(".intel_syntax noprefix\n"
        ".text\n"
        ".globl find_hit_stack\n"
        "find_hit_stack:\n"
        ".set spare, 0\n"
        ".rept " AS_TEXT(SPARE_STACKS) "\n"
        "    lock bts dword ptr [rip + gate + " AS_TEXT(SPARE_STACK_LOCKS) "], spare\n"
        "    jc 1f\n"
        "    mov [rip + spare_stacks + (spare + 1) * " AS_TEXT(SPARE_STACK_SIZE) " - 8], rsp\n"
        "    lea rsp, [rip + spare_stacks + (spare + 1) * " AS_TEXT(SPARE_STACK_SIZE) " - 8]\n"
        "    call on_spare_stack\n"
        "    pop rsp\n"
        "    lock btr dword ptr [rip + gate + " AS_TEXT(SPARE_STACK_LOCKS) "], spare\n"
        "    jmp rax\n"
        "1:\n"
        ".set spare, spare + 1\n"
        ".endr\n"
        "    pause\n"
        "    jmp find_hit_stack\n"
        "on_spare_stack:\n"
        ".irp saved, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
        "    push \\saved\n"
        ".endr\n"
        "    mov rdi, rax\n"
        // Above the eight registers and the return address.
        "    mov rsi, [rsp + 9 * 8]\n"
        "    call cache_hit_stack\n"
        ".irp saved, r11, r10, r9, r8, rdi, rsi, rdx, rcx\n"
        "    pop \\saved\n"
        ".endr\n"
        "    ret\n"
        ".att_syntax\n");
// clang-format on
