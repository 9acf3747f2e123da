// Allocates and works by known amounts.
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))

void *volatile kept;

KEEP void leak(void) {
    kept = malloc(1000);
}

KEEP void borrow(void) {
    kept = malloc(50000);
    free(kept);
}

static inline __attribute__((always_inline)) void spin(void) {
    for (volatile long turn = 0; turn < 50000000; turn++) {
    }
}

KEEP void work(void) {
    spin();
}

int main(void) {
    for (int turn = 0; turn < 3; turn++) leak();
    for (int turn = 0; turn < 2; turn++) borrow();
    work();
    usleep(20000);
}
