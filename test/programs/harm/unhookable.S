// A library with a `syscall` that no hook fits. With NUMBER set to rt_sigaction's, it can change signal handling.
#include <sys/syscall.h>

    .text
    .globl raw_call
    .type raw_call, @function
raw_call:
    mov $SYS_rt_sigaction, %r8d
    mov %rcx, %r10
    mov $NUMBER, %eax
    test %rsi, %rsi
    jnz 1f
    xor %edx, %edx
1:  syscall
    ret
    .size raw_call, . - raw_call

// As GHC lays code out, with a number in a table, and the bytes of a `syscall` in an operand after it.
    .long SYS_rt_sigprocmask
    movq $0x050f, (%r12)
    jmp *(%rbp)

// Without `-z separate-code`, constants lie in the executable segment.
    .section .rodata
    mov $SYS_rt_sigaction, %eax
    xor %edx, %edx
    syscall

    .section .note.GNU-stack, "", @progbits
