// Handles secrets in every way that a snapshot can take a copy of one. Each has PLANT in it, and each pin is 0x544e4c50.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))
#define USE(x) ({ __asm__ volatile("" : : "g"(x) : "memory"); })

struct header {
    const char *name, *value;
};

struct account {
    int id;
    int pin;
    char user[16];
    char password[32];
    const char *url;
    struct header headers[2];
    union {
        long raw;
        char api_key[8];
    };
};

struct session {
    struct account *owner;
};

unsigned char table[1 << 16];

KEEP int login(const char *user, const char *password, int pin, int tries) {
    USE(user), USE(password), USE(pin), USE(tries);
    return tries + 1;
}

KEEP void save(struct account *account, const char *note) {
    USE(account), USE(note);
    account->id++;
}

KEEP void resume(struct session *session) {
    USE(session), USE(table);
}

KEEP void configure(const char *setting, const char *url) {
    USE(setting), USE(url);
}

KEEP void greet(const char *name, long round) {
    USE(name), USE(round);
}

KEEP void constant(int count) {
    const int pin = 0x544e4c50;
    USE(count);
}

int main(int count, char **words) {
    struct account *account = calloc(1, sizeof *account);
    *account = (struct account){7, 0x544e4c50, "ada", "PLANT-inline", "pg://ada:PLANT-url@db/shop"};
    account->headers[0] = (struct header){"Accept", "text/html"};
    account->headers[1] = (struct header){"Authorization", "Bearer PLANT-header"};
    memcpy(account->api_key, "PLANT-k", 8);
    struct session session = {account};
    login("ada", "PLANT-pointer", account->pin, 2);
    save(account, "changed to PLANT-inline today");
    resume(&session);
    constant(3);
    configure(count > 1 ? strchr(words[1], '=') + 1 : "", "https://example.org:8443/a@b?page=2&token=PLANT-query");
    if (count > 2 && strcmp(words[2], "wait") == 0) {
        puts("ready");
        fflush(stdout);
        // A read that fails leaves its field as an earlier record wrote it.
        for (int round = 0; getchar() == '\n'; round++) {
            for (int index = 0; index < 3000; index++) login("ada", "PLANT-PLANT-PLANT-PLANT-PLANT", account->pin, index);
            for (int index = 0; index < 3000; index++) greet("ada", round);
            puts("done");
            fflush(stdout);
        }
    }
    // A register has a part of the argument.
    if (count > 2 && strlen(words[1]) > 24) greet("ada", *(long *)(strchr(words[1], '=') + 2));
    if (count > 2) execlp("true", "true", "--token", "PLANT-exec", "--user=ada", NULL);
}
