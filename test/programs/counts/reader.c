// Reads two bytes, one at a time. Given an argument, it has a second thread, so that its reads can be cancelled.
#include <pthread.h>
#include <unistd.h>

static void *idle(void *unused)
{
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    pthread_t thread;
    char byte;
    if (argc > 1)
        pthread_create(&thread, NULL, idle, NULL);
    return write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 1 || read(0, &byte, 1) != 1;
}
