// Preloaded, this holds a program before its main until a byte comes on its input.
#include <unistd.h>

__attribute__((constructor)) static void wait_at_start(void)
{
    char byte;
    if (write(STDERR_FILENO, "waiting\n", 8) != 8 || read(STDIN_FILENO, &byte, 1) != 1)
        _exit(99);
}
