#include <string.h>

#include "ledger.h"

int main(void) {
  for (int i = 1; i <= 2; i++) post(&(entry_t){i, DEBIT, 100 * i, "rent"}, 1.5, 0, 7);
  summed((struct range){1, 9}, 1, 2, 3, 4, 5, 6);
  widened(2.5);
  counted(3);
  reset();
  return strlen(ledger_name) != 9;
}
