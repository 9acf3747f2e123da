// Calls `pair` with texts from a fixed seed, and prints what the C library makes of each pair.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAIRS = 400, PAGE = 4096, VAST = 3 << 20 };

struct tag {
    char name[8];
};

struct old_style {
    int length;
    char tail[0];
};

#define TRACED __attribute__((noipa))

TRACED void pair(int id, const char *a, const char *b, size_t n) {}
TRACED void held(int id, struct tag tag) { __asm__ volatile("" : : "r"(*(long *)tag.name)); }
TRACED void edge(const char *last, const char *unended, const char *null, const char *vast, struct old_style *old) {}
TRACED void address(unsigned short port, unsigned host, unsigned long wide) {}
TRACED void rename_to_z(char *name) { name[0] = 'z'; }
TRACED void show(int id, long big, unsigned char *bytes, double ratio, const char *name, struct tag *tag) {}

static int sign(int n) { return (n > 0) - (n < 0); }

static void fill(char *text, int length)
{
    for (int i = 0; i < length; i++)
        text[i] = "aaaaabA\xe9"[rand() % 8];
    text[length] = 0;
}

static int ends_with(const char *a, const char *b)
{
    return strlen(a) >= strlen(b) && strcmp(a + strlen(a) - strlen(b), b) == 0;
}

int main(void)
{
    for (int id = 0; id < PAIRS; id++) {
        char a[256], b[256];
        int length = rand() % (id % 4 ? 12 : 200);
        fill(a, length);
        int start = id % 3 ? rand() % (length + 1) : 0;
        strcpy(b, a + start);
        if (id % 2)
            b[rand() % (length - start + 1)] = 0;
        if (id % 5 == 0 && *b)
            b[rand() % strlen(b)] ^= ' ';
        size_t n = rand() % 14;
        pair(id, a, b, n);
        char *found = strstr(a, b);
        printf("pair [%zu,%zu,%d,%d,%d,%d,%d,%d,%d,%d,%ld]\n", strlen(a), strnlen(a, n), sign(strcmp(a, b)),
               sign(strncmp(a, b, n)), sign(strncmp(a, "aaba", n)), sign(strcasecmp(a, b)), sign(strncasecmp(a, b, n)),
               strncmp(a, b, strlen(b)) == 0, ends_with(a, b), found != NULL, found ? found - a : -1);

        struct tag tag = {"aaaaaaa"};
        fill(tag.name, rand() % 8);
        held(id, tag);
        printf("held [%zu,%d,%d,%d,%d]\n", strlen(tag.name), sign(strncmp(tag.name, "aab", 2)),
               strncmp(tag.name, "aa", 2) == 0, ends_with(tag.name, "ab"), strstr(tag.name, "ba") != NULL);
    }

    char *pages = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + PAGE, PAGE);
    mprotect(pages + 3 * PAGE, PAGE, PROT_NONE);
    char *vast = calloc(VAST + 1, 1);
    struct old_style *old = malloc(sizeof *old + sizeof "tail");
    memcpy((char *)(old + 1), "tail", sizeof "tail");
    edge(strcpy(pages + PAGE - 4, "end"), memcpy(pages + 3 * PAGE - 3, "abc", 3), NULL, memset(vast, 'a', VAST), old);

    address(htons(8080), inet_addr("10.1.2.3"), htobe64(0x0102030405));
    char name[] = "alice";
    rename_to_z(name);
    show(-2, 1L << 40, (unsigned char *)"raw", 2.5, "two\nlines\033[2J", &(struct tag){"box"});
    show(255, 7, NULL, -0.125, "naïve", NULL);
}
