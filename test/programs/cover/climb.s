# 2,000 lines over several pages, for threads to race through; then a prefix that has a line of its own.
        .file 1 "climb.s"
        .text
        .globl climb
        .type climb, @function
climb:
        .altmacro
        .macro step line
        .loc 1 \line
        addq $1, -8(%rsp)
        .endm
        .loc 1 100
        movq %rdi, -8(%rsp)
        .set line, 101
        .rept 2000
        step %line
        .set line, line + 1
        .endr
        .loc 1 3000
        lock
        .loc 1 3001
        incq -8(%rsp)
        .loc 1 3002
        movq -8(%rsp), %rax
        ret
        .size climb, . - climb
        .section .note.GNU-stack, "", @progbits
