#include <stdint.h>
#include <stdio.h>

#define LEDGER_LARGE 150
#define IS_LARGE(entry) ((entry)->amount > LEDGER_LARGE)

enum kind { CREDIT, DEBIT = 4 };
typedef struct entry {
  uint32_t id;
  enum kind kind;
  long amount;
  const char *memo;
} entry_t;
struct totals {
  long sum, count, largest;
};
struct range {
  double low, high;
};
typedef long counter_t(int);

extern int ledger_entries, ledger_sizes[];
extern const char *ledger_name;
extern long (*ledger_hook)(long amount);

static const int LEDGER_VERSION = 3;
static inline int twice(int n) { return 2 * n; }

long post(const entry_t *entry, double rate, int (*check)(int unused), unsigned char);
struct totals summed(struct range range, int a, int b, int c, int d, int e, int last) __attribute__((noinline));
struct range widened(float by) __asm__("widened_v2");
counter_t counted;
void reset(void);
