// The few instructions that the guardian needs in a process before it can map anything, or after it has unmapped all.
// They live in the unused end of the vDSO, which every process has, and which is no part of any file.
#include "guardian.h"

#include <linux/elf.h>

extern const char stub_start[], stub_continuation_fde[], stub_end[];

#define NEAR_JUMP 0xe9
#define DETACHED_CALL_SIZE 7
#define DW_CFA_DEF_CFA 0x0c
#define DW_CFA_OFFSET 0x80
#define CALL_RESULT 304
#define CALL_IS_DONE 312
_Static_assert(CALL_RESULT + WORD == offsetof(struct signal_frame, info), "sigreturn does not read the frame's info");

// clang-format off
__asm__(".intel_syntax noprefix\n"
        ".section .rodata\n"
        ".globl stub_start, stub_system_call, stub_call_return, stub_detour, stub_detour_stop, stub_detour_target\n"
        ".globl stub_signalling_detour, stub_detour_signalled, stub_continued_call, stub_end\n"
        ".globl stub_continuation_fde\n"
        ".hidden stub_start, stub_continuation_fde, stub_end\n"
        ".balign 8\n"
        "stub_start:\n"
        "stub_system_call:\n"
        "    syscall\n"
        "    ret\n"

        // A remote call returns here, under a signal frame that holds the thread's whole state. The thread says so and
        // waits to be stopped, making the harmless call in ebx. If 2^31 ticks pass first, it restores itself. Then
        // it also unmaps r13 bytes, at r12 or else at the call's result.
        "stub_call_return:\n"
        "    mov [rsp + " AS_TEXT(CALL_RESULT) "], rax\n"
        "    inc dword ptr [rsp + " AS_TEXT(CALL_IS_DONE) "]\n"
        "    rdtsc\n"
        "    mov ebp, eax\n"
        "1:  mov eax, ebx\n"
        "    syscall\n"
        "    rdtsc\n"
        "    sub eax, ebp\n"
        "    jns 1b\n"
        "    mov rdi, r12\n"
        "    test rdi, rdi\n"
        "    cmovz rdi, [rsp + " AS_TEXT(CALL_RESULT) "]\n"
        "    mov rsi, r13\n"
        "    mov eax, " AS_TEXT(__NR_munmap) "\n"
        "    syscall\n"
        "    mov eax, " AS_TEXT(__NR_rt_sigreturn) "\n"
        "    syscall\n"

        // A breakpoint would kill a new program if nobody were there. So it raises a signal that is ignored by default,
        // and stops at a harmless system call. rax and rdx may be the loader's results; rsi, rdi and r10 are dead.
        "stub_signalling_detour:\n"
        "    push rax\n"
        "    push rdx\n"
        "    push 1 << (" AS_TEXT(SIGURG) " - 1)\n"
        "    mov rdx, rsp\n"
        "    mov edi, " AS_TEXT(SIG_UNBLOCK) "\n"
        "    mov rsi, rsp\n"
        "    mov r10d, 8\n"
        "    mov eax, " AS_TEXT(__NR_rt_sigprocmask) "\n"
        "    syscall\n"
        "    mov eax, " AS_TEXT(__NR_gettid) "\n"
        "    syscall\n"
        "    mov edi, eax\n"
        "    mov esi, " AS_TEXT(SIGURG) "\n"
        "    mov eax, " AS_TEXT(__NR_tkill) "\n"
        "    syscall\n"
        "stub_detour_signalled:\n"
        "    mov edi, " AS_TEXT(SIG_SETMASK) "\n"
        "    mov rsi, rsp\n"
        "    mov eax, " AS_TEXT(__NR_rt_sigprocmask) "\n"
        "    syscall\n"
        "    pop rdx\n"
        "    pop rdx\n"
        "    pop rax\n"
        "stub_detour:\n"
        "    mov rsi, rax\n"
        "    mov eax, " AS_TEXT(__NR_getpid) "\n"
        "    syscall\n"
        "stub_detour_stop:\n"
        "    mov rax, rsi\n"
        "    jmp [rip + stub_detour_target]\n"

        // Runs the steps of a `struct continuation`, whose `total` is at rbx: see restart.c.
        "1:\n"
        ".irp loaded, rax, rdi, rsi, rdx, r10, r8, r9\n"
        "    pop \\loaded\n"
        ".endr\n"
        // To the `struct detached_call`, and back. The displacement is filled in for each vDSO.
        "    .byte " AS_TEXT(NEAR_JUMP) ", 0, 0, 0, 0\n"
        "stub_continued_call:\n"
        "    pop rcx\n"
        "    test rax, rax\n"
        "    cmovz rax, rcx\n"
        "    jle 2f\n"
        "    pop rcx\n"
        "    add [rcx], rax\n"
        "    pop rcx\n"
        "    cmp rax, rcx\n"
        "    je 1b\n"
        "2:  mov rsp, rbx\n"
        "    pop rcx\n"
        "    test rcx, rcx\n"
        "    cmovnz rax, rcx\n"
        ".irp saved, rdi, rsi, rdx, r10, r8, r9, rbx\n"
        "    pop \\saved\n"
        ".endr\n"
        "    popfq\n"
        "    ret 128\n"

        // The unwind data of that call. The CIE: version 1, "zR", factors 1 and -8, the return address in 16, pc-relative addresses.
        // The FDE: the program's rsp is rbx + 208, and its rip and rbx lie 17 and 19 words under that.
        ".balign 4\n"
        "3:  .long 4f - . - 4, 0\n"
        "    .byte 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b\n"
        ".balign 4, 0\n"
        "4:\n"
        "stub_continuation_fde:\n"
        "    .long 5f - . - 4, . - 3b, 0, " AS_TEXT(DETACHED_CALL_SIZE) "\n"
        "    .byte 0\n"
        "    .byte " AS_TEXT(DW_CFA_DEF_CFA) ", 3\n"
        "    .uleb128 208\n"
        "    .byte " AS_TEXT(DW_CFA_OFFSET) " + 16, 17, " AS_TEXT(DW_CFA_OFFSET) " + 3, 19\n"
        ".balign 8, 0\n"
        "5:\n"

        "stub_detour_target:\n"
        "    .quad 0\n"
        "stub_end:\n"
        ".text\n"
        ".att_syntax\n");
// clang-format on

enum {
    LARGEST_STUB = 320,
    IDENT_PADDING = EI_NIDENT - DETACHED_CALL_SIZE,
    FDE_START_FIELD = 8,
    MOST_VDSO_FUNCTIONS = 128,
    // In an .eh_frame_hdr: a count of four bytes, and entries that are relative to the header.
    DW_EH_PE_UDATA4 = 0x03,
    DW_EH_PE_DATAREL_SDATA4 = 0x3b,
};

// Where the vDSO nearly fills its pages, its section headers make way. Only debuggers read those.
static bool make_room(uint64_t start, uint64_t size)
{
    Elf64_Ehdr header;
    if (!READ(header, process.vdso.start))
        return false;
    uint64_t offset = start - process.vdso.start;
    if (offset >= header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize)
        return true;
    header.e_shnum = header.e_shstrndx = 0;
    return offset >= header.e_shoff && size <= LARGEST_STUB && WRITE(process.vdso.start, header);
}

// Unwinders look for a function only within a loaded segment, and the stub lies after the vDSO's. So a continuation's
// `syscall` goes in the padding of the ELF header, and a thread that is cancelled there can run its destructors.
struct __attribute__((packed)) detached_call {
    uint16_t system_call;
    uint8_t jump;
    int32_t displacement;
};

_Static_assert(sizeof(struct detached_call) == DETACHED_CALL_SIZE, "it fits");

struct unwind_index {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
    struct {
        int32_t function, description;
    } entries[MOST_VDSO_FUNCTIONS];
};

// The index has no room for another entry, so its last function, a helper that never blocks, loses its own.
static void add_to_unwind_index(uint64_t function, uint64_t description)
{
    Elf64_Ehdr header = {0};
    Elf64_Phdr segment = {0};
    READ(header, process.vdso.start);
    for (uint32_t index = 0; index < header.e_phnum && segment.p_type != PT_GNU_EH_FRAME; index++)
        READ(segment, process.vdso.start + header.e_phoff + index * sizeof segment);
    uint64_t address = process.vdso.start + segment.p_offset;
    struct unwind_index index = {0};
    if (segment.p_type != PT_GNU_EH_FRAME || segment.p_filesz > sizeof index ||
        !read_memory(&index, address, segment.p_filesz) || index.count - 1 >= MOST_VDSO_FUNCTIONS ||
        index.count_encoding != DW_EH_PE_UDATA4 || index.table_encoding != DW_EH_PE_DATAREL_SDATA4)
        return;
    bool is_listed = index.entries[0].function == (int32_t)(function - address);
    for (uint32_t at = index.count - 1; !is_listed && at > 0; at--)
        index.entries[at] = index.entries[at - 1];
    index.entries[0].function = (int32_t)(function - address);
    index.entries[0].description = (int32_t)(description - address);
    write_memory(address, &index, segment.p_filesz);
}

static uint64_t place_of(const char *label)
{
    return process.vdso.end - (stub_end - label);
}

// Makes four bytes of the stub's copy lead to the detached call. `field` and `origin` count from `label`.
static void aim_at_detached_call(uint8_t *copy, const char *label, int field, int origin)
{
    int32_t displacement = (int32_t)(process.vdso.start + IDENT_PADDING - place_of(label) - origin);
    copy_bytes(copy + (label - stub_start) + field, &displacement, sizeof displacement);
}

uint64_t stub_address(const char *label)
{
    uint64_t code_size = stub_detour_target - stub_start;
    uint8_t wanted[LARGEST_STUB];
    uint8_t found[LARGEST_STUB];
    if (!process.vdso.end)
        read_mappings();
    uint64_t start = place_of(stub_start);
    if (!process.has_stub && process.vdso.end && read_memory(found, start, code_size)) {
        copy_bytes(wanted, stub_start, code_size);
        aim_at_detached_call(wanted, stub_continued_call, -(int)sizeof(int32_t), 0);
        aim_at_detached_call(wanted, stub_continuation_fde, FDE_START_FIELD, FDE_START_FIELD);
        process.has_stub = same_bytes(found, wanted, code_size) ||
                           (make_room(start, stub_end - stub_start) && write_memory(start, wanted, code_size));
    }
    return process.has_stub ? place_of(label) : 0;
}

uint64_t after_detached_call(void)
{
    return process.vdso.start + IDENT_PADDING + SYSCALL_SIZE;
}

bool write_detached_call(void)
{
    uint64_t back = stub_address(stub_continued_call);
    struct detached_call call = {SYSCALL_OPCODE, NEAR_JUMP, (int32_t)(back - process.vdso.start - EI_NIDENT)};
    if (!back || !WRITE(process.vdso.start + IDENT_PADDING, call))
        return false;
    add_to_unwind_index(process.vdso.start + IDENT_PADDING, place_of(stub_continuation_fde));
    return true;
}
