// Preloaded, it holds any program before its own code runs, until a byte arrives.
#include <unistd.h>

__attribute__((constructor)) static void wait_at_gate(void)
{
    char byte;
    if (write(STDERR_FILENO, "at the gate\n", 12) < 0 || read(STDIN_FILENO, &byte, 1) != 1)
        _exit(1);
}
