// Two threads pass a byte back and forth, and then one of them sleeps.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];

static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1;)
        write(back[1], &byte, 1);
    return unused;
}

__attribute__((noipa)) void rest(void)
{
    usleep(300000);
    __asm__ volatile("");
}

int main(int count, char **words)
{
    pthread_t thread;
    char byte = 0;
    pipe(there);
    pipe(back);
    pthread_create(&thread, NULL, echo, NULL);
    for (int round = atoi(words[1]); round > 0; round--) {
        write(there[1], &byte, 1);
        read(back[0], &byte, 1);
    }
    if (count > 2)
        rest();
    return 0;
}
