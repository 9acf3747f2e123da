# `halve` has no size and no unwind data. `extended` is never run: it holds `setzul %r16b`, of APX.
    .text
    .globl main, halve, extended
    .type halve, @function
halve:
    mov %rdi, %rax
    test %rdi, %rdi
    js 1f
    shr %rax
    ret
1:  mov $-1, %rax
    ret

    .type main, @function
main:
    mov $84, %edi
    call halve
    mov $-3, %rdi
    call halve
    xor %eax, %eax
    ret
    .size main, . - main

    .type extended, @function
extended:
    cmp %rsi, %rdi
    .byte 0x62, 0xfc, 0x7f, 0x18, 0x4c, 0xc0
    ret
    .size extended, . - extended
    .section .note.GNU-stack, "", @progbits
