// Reading through the program's pointers, any of which may be bad.
#include "runtime.h"

#include <linux/uio.h>

enum {
    ADDRESS_BITS = 56,
    // How far past a string's end a direct read may go, within the page.
    TEXT_STEP = 64,
    COMPARED_AT_ONCE = 32,
};

// Gives false if it faulted. It keeps nothing on the stack, so the guard can resume it at another label.
bool faulting_copy(void *to, uint64_t from, uint64_t size);
__asm__(".intel_syntax noprefix\n"
        ".text\n"
        ".globl faulting_copy, faulting_copy_start, faulting_copy_failed\n"
        "faulting_copy:\n"
        "faulting_copy_start:\n"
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
        "faulting_copy_failed:\n"
        "    xor eax, eax\n"
        "    ret\n"
        ".att_syntax\n");

bool copy_by_kernel(void *to, uint64_t from, uint64_t size)
{
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size};
    return SYSTEM_CALL(__NR_process_vm_readv, kernel_tid(), &local, 1, &remote, 1) == (long)size;
}

static bool copy_within_page(void *to, uint64_t from, uint64_t size, bool may_fault)
{
    // Most bad pointers are null or garbage, and need no fault to be told.
    if (from < PAGE_SIZE || from >> ADDRESS_BITS)
        return false;
    return may_fault ? faulting_copy(to, from, size) : copy_by_kernel(to, from, size);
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

struct outcome read_word(uint64_t from, uint64_t size)
{
    uint64_t value = 0;
    bool ok = read_bytes(&value, from, size) == size;
    return (struct outcome){value, ok};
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
    return pad_to_word(to, read_bytes(to, from, size));
}

// Gives `size` where there is no zero byte.
static uint64_t find_zero(const uint8_t *bytes, uint64_t size)
{
    const uint64_t low_bits = 0x0101010101010101;
    const uint64_t high_bits = 0x8080808080808080;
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

uint64_t capture_text(uint8_t *to, uint64_t from, uint64_t limit)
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

struct text {
    uint64_t address;
    uint64_t length;
    uint64_t flags;
    uint64_t position;
    uint64_t buffered;
    uint8_t buffer[COMPARED_AT_ONCE];
};

enum {
    TEXT_ENDED = -1,
    TEXT_UNREADABLE = -2
};

static int next_byte(struct text *text)
{
    uint64_t position = text->position++;
    if (position >= text->length)
        return TEXT_ENDED;
    if (text->flags & TEXT_LITERAL)
        return ((const uint8_t *)text->address)[position];
    if (position % COMPARED_AT_ONCE == 0) {
        uint64_t wanted = min(COMPARED_AT_ONCE, text->length - position);
        text->buffered = read_bytes(text->buffer, text->address + position, wanted) & ~STATUS_SHORT;
    }
    if (position % COMPARED_AT_ONCE >= text->buffered)
        return TEXT_UNREADABLE;
    uint8_t byte = text->buffer[position % COMPARED_AT_ONCE];
    return byte == 0 && (text->flags & TEXT_TERMINATED) ? TEXT_ENDED : byte;
}

struct outcome compare_text(uint64_t left_address, uint64_t left_length, uint64_t left_flags, uint64_t right_address,
                            uint64_t right_length, uint64_t right_flags)
{
    struct text left = {.address = left_address, .length = left_length, .flags = left_flags};
    struct text right = {.address = right_address, .length = right_length, .flags = right_flags};
    for (;;) {
        int a = next_byte(&left);
        int b = next_byte(&right);
        if (a == TEXT_UNREADABLE || b == TEXT_UNREADABLE)
            return (struct outcome){0, false};
        if (a != b || a == TEXT_ENDED)
            return (struct outcome){(uint64_t)((a > b) - (a < b)), true};
    }
}
