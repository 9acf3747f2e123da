// A 32-bit program without libc. It prints "ready" and waits.
enum {
    WRITE = 4,
    PAUSE = 29,
};

void _start(void)
{
    int result;
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(WRITE), "b"(1), "c"("ready\n"), "d"(6));
    for (;;)
        __asm__ volatile("int $0x80" : "=a"(result) : "a"(PAUSE));
}
