/* Calls with known arguments, for scripts to ask about. With an argument it waits for a line first,
 * and with two at the end too. */
#define _SDT_HAS_SEMAPHORES 1
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

#define TRACED __attribute__((noinline, noipa))

unsigned short shop_order__placed_semaphore __attribute__((section(".probes")));

volatile int takings;

enum state {
    NEW,
    PAID
};

struct order {
    char mark;
    int id;
    const char *customer;
    double price;
    enum state state;
    short items[3];
};

TRACED int charge(struct order *order, int tip)
{
    return order->id * 10 + tip;
}

TRACED long fill(char *buffer, int number)
{
    return sprintf(buffer, "filled %d", number);
}

TRACED void greet(const char *text)
{
    __asm__ volatile("" : : "r"(text) : "memory");
}

TRACED long work(long number)
{
    return number * 1000003;
}

/* Each level writes its own buffer, after the deeper ones have returned. */
TRACED void descend(char *buffer, int depth)
{
    char inner[16];
    if (depth > 0)
        descend(inner, depth - 1);
    buffer[0] = '0' + depth;
    buffer[1] = 0;
}

TRACED static void *worker(void *first)
{
    char buffer[32];
    for (int i = 0; i < 500; i++) {
        work(i);
        fill(buffer, (int)(long)first);
    }
    return NULL;
}

static void wait_after(const char *word)
{
    char line[8];
    puts(word);
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin))
        _exit(1);
}

int main(int argc, char **argv)
{
    char buffer[32];
    if (argc > 1)
        wait_after("ready");
    struct order orders[] = {{'a', 1, "ann", 1.5, NEW, {1, 2, 3}}, {'b', 2, "bob", 2.25, PAID, {4, 5, 6}}};
    for (int i = 0; i < 2; i++) {
        takings += charge(&orders[i], -i - 20);
        if (shop_order__placed_semaphore)
            STAP_PROBE2(shop, order__placed, orders[i].id, orders[i].customer);
    }
    greet("h\303\251llo \033[2J\377");
    greet(NULL);
    greet((char *)16);
    descend(buffer, 2);
    pthread_t threads[2];
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, worker, (void *)(i + 7));
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    close(open("/dev/null", O_RDONLY));
    open("/no/such/file", O_RDONLY);
    if (argc > 2)
        wait_after("finished");
    return 3;
}
