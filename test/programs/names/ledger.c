#include "ledger.h"

int ledger_entries = 12, ledger_sizes[] = {4, 5, 6};
const char *ledger_name = "main book";

long post(const entry_t *entry, double rate, int (*check)(int), unsigned char mark) {
  return entry->amount * rate + mark + (check != 0);
}

struct totals summed(struct range range, int a, int b, int c, int d, int e, int last) {
  return (struct totals){a + b + c + d + e, last, range.high};
}

struct range widened(float by) { return (struct range){-by, by}; }

long counted(int n) { return n + ledger_entries; }

void reset(void) { ledger_entries = 0; }
