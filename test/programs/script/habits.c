/* Allocates, sleeps, reads and writes in known amounts, for the example scripts. It prints what it timed itself. */
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noipa))
#define NAP_US 20000

void *volatile kept;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

KEPT void allocate(size_t size, int times)
{
    while (times-- > 0)
        kept = malloc(size);
}

KEPT void careless(void)
{
    allocate(0, 3);
    kept = NULL;
}

KEPT void nap(void)
{
    usleep(NAP_US);
    kept = NULL;
}

static void use_files(void)
{
    char block[100] = {0};
    int file = creat("notes", 0600);
    for (int i = 0; i < 3; i++)
        write(file, block, 100);
    close(file);
    file = open("notes", O_RDONLY);
    int twin = dup(file);
    read(file, block, 70);
    pread(twin, block, 50, 0);
}

int main(void)
{
    allocate(24, 10);
    allocate(5000, 4);
    careless();
    allocate(0, 1);
    use_files();

    long start = now();
    for (int i = 0; i < 3; i++) {
        STAP_PROBE(habits, nap__start);
        gpointer memory = g_malloc(40);
        nap();
        g_free(memory);
        STAP_PROBE(habits, nap__done);
    }
    long mean = (now() - start) / 3;
    kept = g_malloc(40);

    /* printf would allocate a buffer. */
    char line[64];
    write(2, line, snprintf(line, sizeof line, "mean nap %20ld\n", mean));
    return 0;
}
