// usage: events [COUNT]. Two threads each report COUNT events, whose values follow from their numbers alone.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum kind { READ, WRITE, CLOSE };

struct event {
    long id;
    unsigned long big;
    int delta;
    unsigned char small;
    unsigned flags : 3;
    enum kind kind;
    double weight;
    const char *path;
    char user[8];
    struct event *parent;
};

static const char *paths[] = {"/index.html", "/api/orders", "", "/a/very/long/path/that/takes/several/words", NULL};
static long count = 50;

__attribute__((noipa)) long report(struct event *event, long number, long other)
{
    long doubled = event->id * 2;
    __asm__ volatile("nop; nop; nop; nop; nop" : "+r"(doubled) : : "memory");
    return doubled - other + number; // The result.
}

static void *work(void *first)
{
    struct event root = {.id = -1, .path = "root", .user = "root"};
    for (long id = (long)first; id < (long)first + count; id++) {
        struct event event = {id, 0xfff0000000000000 + id % 3, (int)(id % 7) - 3, id * 37, id, id % 3, id / 4.0, paths[id % 5]};
        snprintf(event.user, sizeof event.user, "%s", id % 2 ? "ada" : "bob");
        event.parent = id % 4 ? &root : NULL;
        report(&event, id * 0x2545f4914f6cdd1d >> (id % 64), id % 5 - 2);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    count = argc > 1 ? atol(argv[1]) : count;
    pthread_create(&thread, NULL, work, (void *)count);
    work(0);
    return pthread_join(thread, NULL);
}
