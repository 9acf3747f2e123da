#include "_cgo_export.h"
#include <pthread.h>

__attribute__((noipa)) long inner(long n)
{
    return n * 100;
}

// Its call is a tail call.
__attribute__((noipa)) long middle(long n)
{
    return inner(n + 1);
}

__attribute__((noipa)) long outer(long n)
{
    return middle(n) + 1;
}

static void *call_back(void *n)
{
    return (void *)back((long)n);
}

long on_c_thread(long n)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, call_back, (void *)n);
    pthread_join(thread, &result);
    return (long)result;
}
