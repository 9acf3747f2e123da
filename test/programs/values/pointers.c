// Passes good and bad pointers, and odd texts, to functions that do not read them. Prints what came of it.
#define _GNU_SOURCE
#include "keep.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    NAMES = 190
};

// Fixed, so that a test knows them.
#define UNMAPPED ((char *)0x10001000)
#define FORBIDDEN ((char *)0x20000000)
#define CUT_OFF ((char *)0x30000000)

struct pair {
    long first, second;
};

struct roster {
    const char *names[NAMES];
    const char *last;
} roster;

#define TEN(p) p##0, p##1, p##2, p##3, p##4, p##5, p##6, p##7, p##8, p##9
#define FIFTY(p) TEN(p##0), TEN(p##1), TEN(p##2), TEN(p##3), TEN(p##4)
union {
    struct {
        const char FIFTY(*a), FIFTY(*b), FIFTY(*c);
        int count;
    } table;
    const char *slots[150];
} crowded;

long cube[2][150][150][150];

CALLED void bad(const char *text, const struct pair *pair, int n)
{
    KEEP(text);
    KEEP(pair);
    KEEP(n);
}

CALLED void say(const char *text)
{
    KEEP(text);
}

CALLED void much(int n)
{
    KEEP(n);
    // Room for a jump, even where this comes last in its section and no padding follows.
    __asm__ volatile(".nops 4");
}

static char *map(char *at, int protection, int file)
{
    return mmap(at, PAGE, protection, MAP_FIXED_NOREPLACE | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), file,
                0);
}

static void pass_bad_pointers(void)
{
    int file = memfd_create("cut", 0);
    if (ftruncate(file, PAGE) || map(CUT_OFF, PROT_READ, file) != CUT_OFF || ftruncate(file, 0) ||
        map(FORBIDDEN, PROT_NONE, -1) != FORBIDDEN ||
        map(UNMAPPED - PAGE, PROT_READ | PROT_WRITE, -1) != UNMAPPED - PAGE)
        _exit(1);
    memcpy(UNMAPPED - 8, "runs out", 8);
    char *pointers[] = {0,           UNMAPPED, FORBIDDEN, CUT_OFF, (char *)0x8000000000000000, (char *)0x800000000000,
                        UNMAPPED - 8};
    for (int n = 0; n < 7; n++) {
        errno = 100 + n;
        bad(pointers[n], (struct pair *)pointers[n], n);
        printf("%d ", errno);
    }
}

static void say_repeated(const char *first, const char *unit, int times)
{
    char text[1024];
    strcpy(text, first);
    while (times--)
        strcat(text, unit);
    say(text);
}

int main(void)
{
    pass_bad_pointers();
    say_repeated("", "a", 256);
    say_repeated("", "a", 257);
    say_repeated("a", "é", 200);
    say("\xef\xbb\xbf"
        "a");
    say("a\xff\xc3");
    say("\x1b[2J\a\r\n\x7f\xc2\x9b\xe2\x80\xae\xe2\x80\xa8\"\\");
    say("");

    static char letters[2 * NAMES], others[2 * NAMES];
    for (int i = 0; i < NAMES; i++) {
        letters[2 * i] = others[2 * i] = 'x';
        roster.names[i] = &letters[2 * i], crowded.slots[i % 150] = &others[2 * i];
    }
    roster.last = "last";
    crowded.table.count = 150;
    much(5);
}
