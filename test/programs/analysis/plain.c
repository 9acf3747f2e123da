// Values that SQL takes straight from the records, with a few among them that it cannot; and a deep stack that is left
// by longjmp.
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#define TRACED __attribute__((noipa))

enum color { RED, GREEN, DARK = -4 };

struct item {
    char name[8];
    const char *note;
    void *link;
    struct {
        short number;
        enum color color;
    } inner;
    bool is_odd;
};

TRACED void show(struct item *item, const char *first, const char *second) {}

static jmp_buf top;

TRACED int dive(int levels)
{
    if (levels == 0)
        longjmp(top, 1);
    volatile int below = dive(levels - 1);
    return below;
}

TRACED int surface(void) { return 0; }

int main(void)
{
    static char too_long[300];
    memset(too_long, 'x', sizeof too_long - 1);
    const char *texts[] = {"", "twelve bytes", "thirteen bytes", "grüße aus Köln", NULL, too_long, "\xff", (char *)8};
    for (int n = 0; n < 2100; n++) {
        int kinds = n < 2048 ? 6 : 8;
        struct item item = {"abc", texts[n % 5], (void *)(n % 3 - 1L), {-n, n % 7 ? n % 3 : DARK}, n % 2};
        if (n % 4 == 0)
            memcpy(item.name, "12345678", sizeof item.name);
        show(&item, n % 9 ? texts[n % kinds] : NULL, texts[n / 3 % 6]);
    }
    if (!setjmp(top))
        dive(2999);
    return surface();
}
