// Short instructions, which share a patch, and a system call, which stays in place.
#include <sys/syscall.h>

__attribute__((noipa)) long count(void)
{
    long result;
    __asm__ volatile(".globl first, third\n"
                     "first: xor %%ecx, %%ecx\n"
                     "inc %%ecx\n"
                     "third: inc %%ecx\n"
                     "mov %1, %%eax\n"
                     "syscall\n"
                     : "=a"(result)
                     : "i"(SYS_sched_yield)
                     : "rcx", "r11");
    return result;
}

int main(void)
{
    return (int)count();
}
