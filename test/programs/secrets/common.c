// Handles values that are no secrets, though they have the bytes of one in its command.
#include <string.h>

#define KEEP __attribute__((noinline, noipa))
#define USE(x) ({ __asm__ volatile("" : : "g"(x) : "memory"); })

struct point {
    long x, y[2];
};

struct peer {
    int port;
    char url[40];
};

KEEP void query(const char *sql, int rows, long id) {
    USE(sql), USE(rows), USE(id);
}

KEEP void compile(int pass, int lines) {
    USE(pass), USE(lines);
}

KEEP void move(struct point *point, struct peer *peer) {
    USE(point), USE(peer);
}

int main(int count, char **words) {
    int rows;
    memcpy(&rows, "k7Qz", sizeof rows);
    query("SELECT 1 FROM postgres_log WHERE admin = 123456", rows, 1);
    query(words[1], 1, 123456);
    query("postgres://postgres:postgres@db:5432/x", 0, 0);
    compile(1000, 1000);
    move(&(struct point){1, {2, 3}}, &(struct peer){80, "pg://ada:PLANT-inline@db"});
}
