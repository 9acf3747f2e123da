// Its only thread waits for a line in a signal handler that has interrupted malloc, whose lock it therefore holds.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    BLOCK = 8 * PAGE
};

static char *page;

__attribute__((noipa)) void say(const char *line, size_t size)
{
    if (write(STDOUT_FILENO, line, size) < 0)
        _exit(1);
}

static void on_fault(int signal)
{
    char byte;
    say("ready\n", 6);
    if (read(STDIN_FILENO, &byte, 1) < 0 || mprotect(page, PAGE, PROT_READ | PROT_WRITE) != 0)
        _exit(1);
}

static void *nothing(void *unused)
{
    return unused;
}

int main(void)
{
    // malloc takes no lock until there has been a second thread.
    pthread_t thread;
    pthread_create(&thread, NULL, nothing, NULL);
    pthread_join(thread, NULL);
    signal(SIGSEGV, on_fault);
    // The header of the next block follows this one.
    char *volatile block = malloc(BLOCK);
    page = (char *)((size_t)(block + BLOCK) & -(size_t)PAGE);
    mprotect(page, PAGE, PROT_READ);
    block = malloc(BLOCK);
    say("ok\n", 3);
}
