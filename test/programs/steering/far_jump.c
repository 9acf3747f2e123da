// A call is abandoned far down the stack. A later one returns, and the program then waits for the end of its input.
#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

static jmp_buf escape;

__attribute__((noipa)) int handle(int id)
{
    if (id == 0)
        longjmp(escape, 1);
    return id;
}

__attribute__((noipa)) int from_far_down(void)
{
    volatile char room[1 << 16];
    room[0] = handle(0);
    return room[0];
}

static void *serve(void *unused)
{
    char byte;
    if (!setjmp(escape))
        from_far_down();
    handle(1);
    return read(STDIN_FILENO, &byte, 1) == 0 ? unused : escape;
}

// With an argument, all that happens on a second thread.
int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc == 1)
        return serve(NULL) != NULL;
    pthread_create(&thread, NULL, serve, NULL);
    return pthread_join(thread, NULL);
}
