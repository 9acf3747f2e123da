// Reading through the program's pointers, any of which may be bad.
#include "runtime.h"

#include <linux/uio.h>

enum {
    ADDRESS_BITS = 56,
    // How far past a string's end a direct read may go, within the page.
    TEXT_STEP = 64,
};

// These give zeros if they fault. They keep nothing on the stack, so the guard can resume them at another label, which
// returns what r11 holds.
bool faulting_copy(void *to, uint64_t from, uint64_t size);
// The size is 1, 2, 4 or 8.
struct outcome faulting_load(uint64_t from, uint64_t size);
// As `read_word` and `capture_bytes`, and quicker where the lowest bit of `may_fault` is set. To ask `guard_may_fault`
// takes longer than most reads, so a hit that makes several asks once.
struct outcome read_word_directly(uint64_t from, uint64_t size, uint64_t may_fault);
uint64_t capture_bytes_directly(uint8_t *to, uint64_t from, uint64_t size, uint64_t may_fault);
// For a size that is a whole number of words, and not zero.
uint64_t capture_words_directly(uint8_t *to, uint64_t from, uint64_t size, uint64_t may_fault);
__attribute__((used)) static const uint64_t high_bits = 0x8080808080808080;
_Static_assert(PAGE_SIZE == 4096 && ADDRESS_BITS == 56, "the assembly tests addresses as `is_plausible` does");
_Static_assert(STATUS_SHORT == 1 << 29, "the assembly gives this status for a fault");
__asm__(".intel_syntax noprefix\n"
        ".text\n"
        ".globl faulting_copy, faulting_load, faulting_match\n"
        ".globl faulting_copy_start, faulting_copy_failed, read_word_directly\n"
        ".globl capture_bytes_directly, capture_words_directly, capture_text_directly\n"
        "faulting_copy:\n"
        "faulting_copy_start:\n"
        "    xor r11d, r11d\n"
        "    cmp rdx, 8\n"
        "    jb 2f\n"
        "1:  mov rax, [rsi + rdx - 8]\n"
        "    mov [rdi + rdx - 8], rax\n"
        "    sub rdx, 8\n"
        "    cmp rdx, 8\n"
        "    jae 1b\n"
        // One load for each scalar, so that a value that another thread is storing is never torn.
        "2:  test dl, 4\n"
        "    jz 3f\n"
        "    mov eax, [rsi + rdx - 4]\n"
        "    mov [rdi + rdx - 4], eax\n"
        "    sub edx, 4\n"
        "3:  test dl, 2\n"
        "    jz 4f\n"
        "    movzx eax, word ptr [rsi + rdx - 2]\n"
        "    mov [rdi + rdx - 2], ax\n"
        "4:  test dl, 1\n"
        "    jz 5f\n"
        "    movzx eax, byte ptr [rsi]\n"
        "    mov [rdi], al\n"
        "5:  mov eax, 1\n"
        "    ret\n"

        "faulting_load:\n"
        "    xor r11d, r11d\n"
        "    mov edx, 1\n"
        "    cmp esi, 4\n"
        "    ja 8f\n"
        "    je 4f\n"
        "    cmp esi, 2\n"
        "    je 2f\n"
        "    movzx eax, byte ptr [rdi]\n"
        "    ret\n"
        "2:  movzx eax, word ptr [rdi]\n"
        "    ret\n"
        "4:  mov eax, [rdi]\n"
        "    ret\n"
        "8:  mov rax, [rdi]\n"
        "    ret\n"

        "faulting_match:\n"
        "    xor r11d, r11d\n"
        "    mov rax, [rdi]\n"
        "    mov rax, [rax]\n"
        "    cmp rax, [rdi + 8]\n"
        "    jne faulting_copy_failed\n"
        "    mov [rdx], rax\n"
        "    add rdx, rcx\n"
        "    add rdi, 16\n"
        "    sub rsi, 1\n"
        "    jnz faulting_match\n"
        "    mov eax, 1\n"
        "    ret\n"

        "read_word_directly:\n"
        "    test dl, 1\n"
        "    jz read_word\n"
        "    lea rax, [rdi - 4096]\n"
        "    shr rax, 56\n"
        "    jnz read_word\n"
        "    cmp esi, 8\n"
        "    jne faulting_load\n"
        "    xor r11d, r11d\n"
        "    mov rax, [rdi]\n"
        "    mov edx, 1\n"
        "    ret\n"

        // Both leave zero in rax.
        ".macro unless_direct slowly\n"
        "    test cl, 1\n"
        "    jz \\slowly\n"
        "    lea rax, [rsi - 4096]\n"
        "    shr rax, 56\n"
        "    jnz \\slowly\n"
        "    mov r11d, 1 << 29\n"
        ".endm\n"
        // Whole words are read, so the last must lie in the page of the first.
        ".macro unless_in_one_page\n"
        "    unless_direct capture_bytes\n"
        "    lea rax, [rsi + rdx + 6]\n"
        "    xor rax, rsi\n"
        "    shr rax, 12\n"
        "    jnz capture_bytes\n"
        ".endm\n"

        ".macro copy_word place:vararg\n"
        "    mov r8, [rsi + \\place]\n"
        "    mov [rdi + \\place], r8\n"
        ".endm\n"
        // Most values have a few words. They are copied from both ends with no loop, the middle one perhaps twice.
        ".p2align 6\n"
        "capture_words_directly:\n"
        "    unless_in_one_page\n"
        "    mov eax, edx\n"
        "    copy_word 0\n"
        "    copy_word rdx - 8\n"
        "    cmp edx, 16\n"
        "    jbe 2f\n"
        "    copy_word 8\n"
        "    copy_word rdx - 16\n"
        "    cmp edx, 32\n"
        "    jbe 2f\n"
        "1:  copy_word rdx - 24\n"
        "    copy_word rdx - 32\n"
        "    sub edx, 16\n"
        "    cmp edx, 32\n"
        "    ja 1b\n"
        "2:  ret\n"

        ".p2align 6\n"
        "capture_bytes_directly:\n"
        "    unless_in_one_page\n"
        "    test edx, edx\n"
        "    jz 2f\n"
        "1:  copy_word rax\n"
        "    add eax, 8\n"
        "    cmp eax, edx\n"
        "    jb 1b\n"
        // The bytes past the end are shifted out of the last word.
        "    mov ecx, eax\n"
        "    sub ecx, edx\n"
        "    shl ecx, 3\n"
        "    shl r8, cl\n"
        "    shr r8, cl\n"
        "    mov [rdi + rax - 8], r8\n"
        "    mov eax, edx\n"
        "2:  ret\n"

        // Copies whole words up to a zero byte, within the limit and the page, and pads the last.
        "capture_text_directly:\n"
        "    unless_direct capture_text\n"
        "    mov rcx, rsi\n"
        "    or rcx, -4096\n"
        "    neg rcx\n"
        "    cmp rcx, rdx\n"
        "    cmova rcx, rdx\n"
        "    mov r8, -0x0101010101010101\n"
        "1:  add eax, 8\n"
        "    cmp eax, ecx\n"
        "    ja capture_text_by_steps\n"
        "    mov r10, [rsi + rax - 8]\n"
        "    mov [rdi + rax - 8], r10\n"
        // The lowest bit that this leaves in r9 is the top one of the first zero byte.
        "    lea r9, [r10 + r8]\n"
        "    not r10\n"
        "    and r9, r10\n"
        "    and r9, [rip + high_bits]\n"
        "    jz 1b\n"
        "    lea rdx, [r9 - 1]\n"
        "    xor rdx, r9\n"
        "    not r10\n"
        "    and r10, rdx\n"
        "    mov [rdi + rax - 8], r10\n"
        "    rep bsf r9, r9\n"
        "    shr r9d, 3\n"
        "    lea rax, [rax + r9 - 7]\n"
        "    ret\n"

        "faulting_copy_failed:\n"
        "    mov rax, r11\n"
        "    xor edx, edx\n"
        "    ret\n"
        ".att_syntax\n");

bool copy_by_kernel(void *to, uint64_t from, uint64_t size)
{
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size};
    return SYSTEM_CALL(__NR_process_vm_readv, kernel_tid(), &local, 1, &remote, 1) == (long)size;
}

// Most bad pointers are null or garbage, and need no fault to be told.
static bool is_plausible(uint64_t address)
{
    return address >= PAGE_SIZE && address >> ADDRESS_BITS == 0;
}

static bool copy_within_page(void *to, uint64_t from, uint64_t size, bool may_fault)
{
    return is_plausible(from) && (may_fault ? faulting_copy(to, from, size) : copy_by_kernel(to, from, size));
}

static uint64_t rest_of_page(uint64_t address)
{
    return PAGE_SIZE - address % PAGE_SIZE;
}

// Gives a status.
uint64_t read_bytes(void *to, uint64_t from, uint64_t size)
{
    bool may_fault = guard_may_fault();
    for (uint64_t done = 0, step; done < size; done += step) {
        step = min(size - done, rest_of_page(from + done));
        if (!copy_within_page((uint8_t *)to + done, from + done, step, may_fault))
            return done | STATUS_SHORT;
    }
    return size;
}

static OUT_OF_LINE struct outcome read_word_by_kernel(uint64_t from, uint64_t size)
{
    uint64_t value = 0;
    bool ok = copy_by_kernel(&value, from, size);
    return (struct outcome){ok ? value : 0, ok};
}

// The size is 1, 2, 4 or 8.
struct outcome read_word(uint64_t from, uint64_t size)
{
    if (!is_plausible(from))
        return (struct outcome){0, false};
    return guard_may_fault() ? faulting_load(from, size) : read_word_by_kernel(from, size);
}

// Stale bytes in the padding would make equal records differ, and carry memory that nobody asked for.
static uint64_t pad_to_word(uint8_t *bytes, uint64_t status)
{
    for (uint64_t end = status & ~STATUS_SHORT; end % WORD; end++)
        bytes[end] = 0;
    return status;
}

uint64_t capture_bytes(uint8_t *to, uint64_t from, uint64_t size)
{
    if (size > rest_of_page(from))
        return pad_to_word(to, read_bytes(to, from, size));
    if (size % WORD)
        *(uint64_t *)(to + size - size % WORD) = 0;
    return size == 0 || copy_within_page(to, from, size, guard_may_fault()) ? size : STATUS_SHORT;
}

// Gives `size` where there is no zero byte.
static uint64_t find_zero(const uint8_t *bytes, uint64_t size)
{
    const uint64_t low_bits = 0x0101010101010101;
    uint64_t at = 0;
    for (; at + WORD <= size; at += WORD) {
        uint64_t word = *(const any_word *)(bytes + at);
        uint64_t zeros = (word - low_bits) & ~word & high_bits;
        if (zeros)
            return at + (uint64_t)__builtin_ctzll(zeros) / __CHAR_BIT__;
    }
    while (at < size && bytes[at])
        at++;
    return at;
}

__attribute__((used)) static uint64_t capture_text_by_steps(uint8_t *to, uint64_t from, uint64_t limit)
{
    bool may_fault = guard_may_fault();
    for (uint64_t done = 0, step; done < limit; done += step) {
        step = min(min(limit - done, rest_of_page(from + done)), may_fault ? TEXT_STEP : PAGE_SIZE);
        if (!copy_within_page(to + done, from + done, step, may_fault))
            return pad_to_word(to, done | STATUS_SHORT);
        uint64_t zero = find_zero(to + done, step);
        if (zero < step)
            return pad_to_word(to, done + zero + 1);
    }
    return pad_to_word(to, limit);
}

uint64_t capture_text(uint8_t *to, uint64_t from, uint64_t limit)
{
    return is_plausible(from) && guard_may_fault() ? capture_text_directly(to, from, limit, true)
                                                   : capture_text_by_steps(to, from, limit);
}
