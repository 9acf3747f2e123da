// launcher GATE TRACER IGNORED BLOCKED OPEN_FILES PATH ARGV0 ARGUMENT...
//
// Takes on the program's ignored signals, signal mask and soft limit on open files; an empty OPEN_FILES keeps the
// limit. Then it waits for a byte on the descriptor GATE, so that the guardian can seize this process, and becomes the
// program. It has no libc, so LD_PRELOAD and the rest of the environment reach the program alone. If the exec fails, it
// exits with the error.
#include "start.h"

#include <linux/prctl.h>

enum argument {
    GATE = 1,
    TRACER,
    IGNORED,
    BLOCKED,
    OPEN_FILES,
    PATH,
    PROGRAM_ARGUMENTS
};

// The host has blocked every signal, so none arrives before its action is the program's.
static void restore_signals(uint64_t ignored, uint64_t blocked)
{
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        set_ignored(signal, ignored & signal_bit(signal));
    SYSTEM_CALL(__NR_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
}

static void restore_open_files(uint64_t soft_limit)
{
    struct rlimit limit = limit_on(RLIMIT_NOFILE);
    limit.rlim_cur = soft_limit;
    SYSTEM_CALL(__NR_setrlimit, RLIMIT_NOFILE, &limit);
}

void start(struct start_of_stack *stack)
{
    char **arguments = stack->strings;
    uint64_t gate = parse_decimal(arguments[GATE]);
    char go;

    restore_signals(parse_decimal(arguments[IGNORED]), parse_decimal(arguments[BLOCKED]));
    if (*arguments[OPEN_FILES])
        restore_open_files(parse_decimal(arguments[OPEN_FILES]));
    // Under Yama, only its ancestors could attach otherwise.
    SYSTEM_CALL(__NR_prctl, PR_SET_PTRACER, parse_decimal(arguments[TRACER]));
    SYSTEM_CALL(__NR_read, gate, &go, sizeof go);
    SYSTEM_CALL(__NR_close, gate);
    long error = -SYSTEM_CALL(__NR_execve, arguments[PATH], arguments + PROGRAM_ARGUMENTS, environment_of(stack));
    SYSTEM_CALL(__NR_exit, error);
}
