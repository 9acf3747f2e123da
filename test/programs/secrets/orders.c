// Serves as many orders as it is told on each line of its input, on two threads.
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#define KEEP __attribute__((noinline, noipa))

struct order {
    int id;
    double amount;
    bool rush;
    unsigned long big;
    const char *customer;
    const char *session_token;
    int sizes[2];
};

KEEP int charge(int cents, const char *password) {
    __asm__ volatile("" : : "g"(password) : "memory");
    return cents + 1;
}

KEEP void note(const char *text) {
    __asm__ volatile("" : : "g"(text) : "memory");
}

KEEP int serve(struct order *order) {
    note("GET /cart?page=2&token=PLANT-query HTTP/1.1\r\nCookie: PLANT-cookie\r\nHost: shop\r\n");
    int total = charge(order->id, "PLANT-one") + charge(100, "PLANT-two");
    order->id = -order->id;
    return total;
}

static void *work(void *count) {
    for (int id = 1; id <= *(int *)count; id++)
        serve(&(struct order){id, 2.5, true, -1UL, id % 2 ? "a\"d\\a\n" : "zoë", "PLANT-member", {3, 4}});
    return NULL;
}

int main(void) {
    setlinebuf(stdout);
    puts("ready");
    for (int count; scanf("%d", &count) == 1 && count > 0; printf("served %d\n", count)) {
        pthread_t other;
        pthread_create(&other, NULL, work, &count);
        work(&count);
        pthread_join(other, NULL);
    }
}
