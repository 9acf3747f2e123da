#include <arpa/inet.h>
#include <errno.h>
#include <float.h>
#include <stddef.h>
#include <sys/stat.h>

volatile int sink;
#include "macros.h"

struct order {
  long m_id;
  int m_count;
  struct stat status;
};

int total = 5, depth = 8;
#define total (order->m_count * 2)
#define depth (depth + 1)
#define ORDER struct order
#define CALLS getpid()

__attribute__((noinline)) int weigh(struct order *order, int *count) {
  __asm__ volatile("" : : "r"(order) : "memory");
  sink = *count; // early
#undef LIMIT
#define LIMIT 200
#define LATE 7
  sink = stepped(order->m_count); // late
  return total;
}

#undef LATE
#define AFTER 1

int main(void) {
  for (int i = 1; i <= 3; i++) {
    struct order order = {.m_id = i, .m_count = 70 * i, .status.st_mtime = 1234, .status.st_mode = S_IFDIR};
    errno = ENOENT;
    sink = weigh(&order, &order.m_count);
  }
}
