// Values of every kind, and strings that mean something to SQL, a spreadsheet or a terminal.
#include <stdbool.h>
#include <stdint.h>
#include <stddef.h>

#define TRACED __attribute__((noipa))

enum state { OPEN, PAID = 5 };

struct order {
    int64_t id;
    enum state state;
    struct {
        double price;
        float rate;
    } cost;
    short sizes[3];
    char sku[8];
};

TRACED int place(struct order *order, uint64_t big, int64_t least, bool rush, const char *file)
{
    return order && rush ? -order->sizes[0] : (int)(big + least) + !file;
}

TRACED int sized_narrow(int8_t value) { return value; }
TRACED int sized_wide(uint32_t value) { return value; }
TRACED int huge(__int128 host, int n, int N) { return host + n + N; }

static const char *const NOTES[] = {
    "=cmd|' /C calc'!A0", "'); DROP TABLE tp1; --", "\033[2J\"q\",\nü", "-2+3", NULL,
};

int main(void)
{
    for (int n = 0; n < 5; n++) {
        struct order order = {-n, n % 2 ? PAID : OPEN, {n - 1.5, 0.1f}, {n, 2, 3}, "@sku"};
        place(n < 4 ? &order : NULL, UINT64_MAX - n, INT64_MIN + n, n == 1, NOTES[n]);
    }
    sized_narrow(-3);
    sized_wide(UINT32_MAX);
    huge(-((__int128)1 << 100), 1, 2);
    return 0;
}
