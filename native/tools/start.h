// What the two programs without libc share: their start, and the process state that one records and the other restores.
#pragma once

#include "../common/system.h"

#include <asm/signal.h>
#include <linux/resource.h>

enum {
    LAST_SIGNAL = 64,
    DECIMAL = 10
};

struct start_of_stack {
    long argument_count;
    char *strings[]; // The arguments and then the environment. Each list ends in NULL.
};

__asm__(".globl _start\n"
        "_start: mov %rsp, %rdi\n"
        "        call start\n");

static inline char **environment_of(struct start_of_stack *stack)
{
    return stack->strings + stack->argument_count + 1;
}

static inline uint64_t signal_bit(int signal)
{
    return 1UL << (signal - 1);
}

static inline uint64_t parse_decimal(const char *digits)
{
    uint64_t value = 0;
    for (; *digits; digits++)
        value = value * DECIMAL + (*digits - '0');
    return value;
}

static inline void set_ignored(int signal, bool is_ignored)
{
    struct sigaction action = {.sa_handler = is_ignored ? SIG_IGN : SIG_DFL};
    SYSTEM_CALL(__NR_rt_sigaction, signal, &action, NULL, sizeof(sigset_t));
}

static inline struct rlimit limit_on(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYSTEM_CALL(__NR_getrlimit, resource, &limit);
    return limit;
}
