#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

extern int shared_level;
int touch(int amount), sum(int value), convert(int value);

__thread short own_counter = 3;
static void (*visit)(void);

__attribute__((noipa)) void ready(void) {}

static void *work(void *amount)
{
    own_counter += (long)amount;
    errno = 20 + (long)amount;
    touch((long)amount);
    touch(0);
    visit();
    visit();
    return 0;
}

int main(int count, char **arguments)
{
    visit = dlsym(dlopen(arguments[count - 1], RTLD_NOW), "visit");
    shared_level = 42;
    sum(0);
    ready();
    sum(10);
    convert(11);
    work((void *)1);
    pthread_t thread;
    pthread_create(&thread, 0, work, (void *)2);
    return pthread_join(thread, 0);
}
