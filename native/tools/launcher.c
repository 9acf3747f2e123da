// launcher DESCRIPTOR PATH ARGV0 ARGUMENT...
//
// Waits for a byte on DESCRIPTOR, so that the host can seize this process, then becomes the program. It has no libc, so
// LD_PRELOAD and the rest of the environment reach the program alone. If the exec fails, it exits with the error.
#include "../runtime/system.h"

#include <linux/prctl.h>

enum argument {
    DESCRIPTOR = 1,
    PATH,
    PROGRAM_ARGUMENTS
};

__asm__(".globl _start\n"
        "_start: mov %rsp, %rdi\n"
        "        call launch\n");

struct start_of_stack {
    long argument_count;
    char *strings[];
};

static long parse_decimal(const char *digits)
{
    long value = 0;
    for (; *digits; digits++)
        value = value * 10 + (*digits - '0');
    return value;
}

void launch(struct start_of_stack *stack)
{
    char **arguments = stack->strings;
    char **environment = arguments + stack->argument_count + 1;
    long descriptor = parse_decimal(arguments[DESCRIPTOR]);
    char go;

    // Under Yama, this lets the engine attach: it is the host's child too.
    SYSTEM_CALL(__NR_prctl, PR_SET_PTRACER, SYSTEM_CALL(__NR_getppid));
    SYSTEM_CALL(__NR_read, descriptor, &go, sizeof go);
    SYSTEM_CALL(__NR_close, descriptor);
    SYSTEM_CALL(__NR_exit, -SYSTEM_CALL(__NR_execve, arguments[PATH], arguments + PROGRAM_ARGUMENTS, environment));
}
