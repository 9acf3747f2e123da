// A library for the other programs to load.
#include <sys/syscall.h>

long plugin_work(long n)
{
    return n * 2;
}

long raw_sigaction(long number, const void *action, void *old, long mask_size)
{
    register long r10 __asm__("r10") = mask_size;
    long result = SYS_rt_sigaction;
    __asm__ volatile("syscall" : "+a"(result) : "D"(number), "S"(action), "d"(old), "r"(r10) : "rcx", "r11", "memory");
    return result;
}
