// Each line of input says how many requests to serve. Request N has a size of 3 N, and the total is printed after each line.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct request {
    long id;
    const char *path;
    long (*handler)(struct request *);
};

long total;
void *volatile kept;

static __attribute__((noipa)) long measure(struct request *request)
{
    long size = 3 * request->id;
    total += size; // MEASURED
    kept = malloc(1000);
    return size;
}

static __attribute__((noipa)) void serve(long id)
{
    struct request request = {id, id % 2 ? "/odd" : "/even", measure};
    if (request.handler(&request) < 0)
        puts("never"); // NEVER
}

static __attribute__((noipa)) void spin(void)
{
    for (volatile long turn = 0; turn < 200000000; turn++) {
    }
}

int main(void)
{
    char line[32];
    long id = 0;
    setlinebuf(stdout);
    puts("ready");
    while (fgets(line, sizeof line, stdin)) {
        if (strcmp(line, "spin\n") == 0)
            spin();
        for (long left = atol(line); left > 0; left--)
            serve(++id);
        printf("total %ld\n", total);
    }
    fputs("closing\n", stderr);
    return 7;
}
