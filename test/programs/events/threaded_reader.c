// Threads that each make the same system calls on every run.
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *read_zeros(void *unused)
{
    char bytes[5000];
    FILE *file = fopen("/dev/zero", "r");
    for (int turn = 0; turn < 50; turn++) {
        fread(bytes, 1, 1 + 100 * turn, file);
        getppid();
    }
    fclose(file);
    return unused;
}

int main(void)
{
#ifdef M_ARENA_MAX
    // A new arena takes one munmap or two, as its address falls.
    mallopt(M_ARENA_MAX, 1);
#endif
    for (int count = 0; count < 3; count++) {
        pthread_t thread;
        pthread_create(&thread, NULL, read_zeros, NULL);
        pthread_join(thread, NULL);
    }
    puts("done");
    return 0;
}
