// Posts four entries to a ledger. With an argument, two threads then take turns to audit it.
#include <pthread.h>
#include <stddef.h>

enum side {
    DEBIT,
    CREDIT = 5,
    VOIDED,
};

struct line {
    char code[8];
    int cents;
};

struct entry {
    long id;
    unsigned urgent : 3;
    struct line lines[2];
    union {
        int count;
        unsigned mask;
    };
    enum side side;
    int (*check)(int);
    struct entry *previous;
    double rate;
};

int totals[6] = {1, -2, 3, 400, 5, 6};
char motto[16] = "pay \"now\"";
double rate = 0.125;
struct entry entries[4];

int check(int cents)
{
    return cents > 0; // check
}

long post(struct entry *entry, int turn)
{
    int twice = 2 * turn;
    totals[turn] += twice;
    return entry->id + twice; // post
}

void audit(int auditor, int round)
{
    totals[5] += auditor + round; // audit
}

static pthread_barrier_t turn;

static void *auditor(void *number)
{
    for (int round = 0; round < 4; round++) {
        if (round % 2 == (size_t)number)
            audit((size_t)number, round);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    for (int i = 0; i < 4; i++) {
        entries[i] = (struct entry){100 + i, 2, {{"rent", 250}, {"fee", i / 2}}, {3}, CREDIT, NULL, NULL, 2.5};
        post(&entries[i], i); // loop
        if (i % 2 == 0)
            check(i);
    }
    if (count > 1) {
        pthread_t other;
        pthread_barrier_init(&turn, NULL, 2);
        pthread_create(&other, NULL, auditor, (void *)1);
        auditor(NULL);
        pthread_join(other, NULL);
    }
    return 0; // done
}
