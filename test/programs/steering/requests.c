// Each of two threads handles the requests 0 to argv[1] - 1, and does some work between them too.
// Request 7 is slow, 8 handles request 1008 inside itself, 9 is left by longjmp, and 10 does argv[2] pieces of work.
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

static long requests, pieces;
static __thread jmp_buf escape;

__attribute__((noipa)) long work(long id, long piece)
{
    return id * 1000003 + piece;
}

__attribute__((noipa)) long handle(long id)
{
    work(id, 0);
    if (id == 7)
        usleep(200000);
    if (id == 8)
        handle(1008);
    if (id == 9)
        longjmp(escape, 1);
    for (long piece = 1; piece < (id == 10 ? pieces : 2); piece++)
        work(id, piece);
    return -id;
}

static void *serve(void *unused)
{
    for (volatile long id = 0; id < requests; id++) {
        if (!setjmp(escape))
            handle(id);
        work(-1, id);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t other;
    requests = atol(argv[1]);
    pieces = argc > 2 ? atol(argv[2]) : 2;
    pthread_create(&other, NULL, serve, NULL);
    serve(NULL);
    pthread_join(other, NULL);
}
