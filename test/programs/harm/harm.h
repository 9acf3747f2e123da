// These programs set a case up, print "ready", and make one round of it for each line of their input.
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TRACED __attribute__((noipa))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))

enum {
    PAGE = 4096,
    KB = 1024,
    MB = 1024 * KB
};

// Nothing is mapped there, and only a fault can tell: a pointer near null may be turned away unread.
#define BAD_POINTER ((long *)0x100000000000)

static inline void fail(const char *condition)
{
    fprintf(stderr, "failed: %s (%s)\n", condition, strerror(errno));
    _exit(2);
}

// With a buffer of its own, printing never allocates.
static inline void say_ready(void)
{
    static char buffer[PAGE];
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
    puts("ready");
}

static inline bool next_round(void)
{
    char newline;
    ssize_t got = read(STDIN_FILENO, &newline, 1);
    REQUIRE(got >= 0);
    return got > 0;
}

static inline bool is(const char *name, const char *wanted)
{
    return strcmp(name, wanted) == 0;
}
