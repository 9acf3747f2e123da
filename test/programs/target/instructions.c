// gauntlet() holds every kind of instruction that is hard to move. A label marks each, so that a test can find them,
// and `runs` in its name says how often it runs in one call.
#include <stdio.h>

long gauntlet(long seed);
long tally = 5;

__attribute__((noipa, used)) static long return_address_offset(void)
{
    return (char *)__builtin_return_address(0) - (char *)gauntlet;
}

long (*pointer)(void) = return_address_offset;

#define AS_TEXT(macro) QUOTED(macro)
#define QUOTED(text) #text
#define AT(runs, instruction) "runs_" #runs "_" AS_TEXT(__COUNTER__) " = . - gauntlet\n" instruction "\n"

// clang-format off
__asm__(".intel_syntax noprefix\n"
        ".text\n"
        ".p2align 4\n"
        ".globl gauntlet\n"
        ".type gauntlet, @function\n"
        "gauntlet:\n"
        ".cfi_startproc\n"
        AT(1, "endbr64")
        AT(1, "push rbx")
        AT(1, "mov rbx, rdi")
        AT(1, "add qword ptr [rip + tally], 1000")
        AT(1, "add rbx, [rip + tally]")
        AT(1, "call return_address_offset")
        AT(1, "add rbx, rax")
        AT(1, "call [rip + pointer]")
        AT(1, "add rbx, rax")
        AT(1, "mov rax, [rip + pointer]")
        AT(1, "push rax")
        AT(1, "push rax")
        AT(1, "call [rsp + 8]")
        AT(1, "add rbx, rax")
        AT(1, "pop rax")
        AT(1, "pop rax")
        AT(1, "call rax")
        AT(1, "add rbx, rax")
        AT(1, "mov ecx, 3")
        "1:\n"
        AT(3, "lea rbx, [rbx + rbx * 2]")
        AT(3, "loop 1b")
        AT(1, "jrcxz 2f")
        AT(0, "xor ebx, ebx")
        "2:\n"
        AT(1, "mov al, 0x7f")
        AT(1, "add al, 1")
        AT(1, "stc")
        AT(1, "seto al")
        AT(1, "movzx eax, al")
        AT(1, "adc rbx, rax")
        AT(1, "std")
        AT(1, "pushfq")
        AT(1, "cld")
        AT(1, "pop rax")
        AT(1, "and eax, 0x400")
        AT(1, "add rbx, rax")
        AT(1, "mov [rsp - 128], rbx")
        AT(1, "cmp rbx, rbx")
        AT(1, "je 3f + 1")
        "3:\n"
        AT(0, "lock inc qword ptr [rip + tally]")
        AT(1, "mov eax, 24")
        AT(1, "syscall")
        AT(1, "add rax, [rsp - 128]")
        AT(1, "add rax, [rip + tally]")
        AT(1, "pop rbx")
        AT(1, "ret")
        ".cfi_endproc\n"
        ".size gauntlet, . - gauntlet\n"

        // Its loop leads back to its very first byte.
        ".p2align 4\n"
        ".globl count_down\n"
        ".type count_down, @function\n"
        "count_down:\n"
        ".cfi_startproc\n"
        "    add rsi, rdi\n"
        "    dec rdi\n"
        "    jnz count_down\n"
        "    mov rax, rsi\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size count_down, . - count_down\n"
        ".att_syntax\n");
// clang-format on

long count_down(long from, long sum);

int main(void)
{
    printf("%ld\n", gauntlet(1));
    printf("%ld\n", gauntlet(2));
    printf("%ld\n", count_down(4, 0));
    printf("%ld\n", count_down(100, 1));
    return 0;
}
