// Spends a known time in each kind of place. It starts on a line of input where it is told to `attach`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define STAY() __asm__ volatile("")

enum {
    SPELL_MS = 40,
    PAGES = 2000
};

static double used_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

#define FOR_A_SPELL for (double end = used_ms() + SPELL_MS; used_ms() < end;)

static inline __attribute__((always_inline)) void count_up(void)
{
    for (volatile int n = 0; n < 100000; n++) {} // The hot line.
}

KEPT void spin(void)
{
    FOR_A_SPELL count_up();
}

KEPT void on_signal(int number)
{
    spin();
    STAY();
}

KEPT void signalled(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    STAY();
}

KEPT void in_vdso(void)
{
    struct timespec time;
    FOR_A_SPELL for (int n = 0; n < 5000; n++) clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
}

KEPT void in_kernel(void)
{
    static char bytes[1 << 16];
    int zeros = open("/dev/urandom", O_RDONLY);
    FOR_A_SPELL read(zeros, bytes, sizeof bytes);
}

KEPT void in_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void (*work)(void) = dlsym(plugin, "plugin_work");
    FOR_A_SPELL work();
    dlclose(plugin);
}

KEPT void in_twin(const char *path)
{
    in_plugin(path);
    STAY();
}

KEPT void touch(void)
{
    char *pages = mmap(NULL, PAGES * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, PAGES * 4096, MADV_NOHUGEPAGE);
    for (int page = 0; page < PAGES; page++)
        pages[page * 4096] = 1;
}

KEPT void nap(int milliseconds)
{
    // The kernel's copy of the stack ends at the pages of this that were never touched.
    char unused[20 << 10];
    usleep(1000 * milliseconds);
    __asm__ volatile("" : : "r"(unused));
}

KEPT void *worker(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    spin();
    nap(150);
    nap(150);
    return unused;
}

KEPT void after_exec(void)
{
    spin();
    STAY();
}

KEPT void in_child(char *program)
{
    if (fork() == 0) {
        spin();
        execl(program, program, "again", NULL);
    }
    wait(NULL);
    STAY();
}

KEPT void await_line(void)
{
    char line;
    write(STDOUT_FILENO, "ready\n", 6);
    read(STDIN_FILENO, &line, 1);
    STAY();
}

int main(int count, char **words)
{
    if (strcmp(words[1], "again") == 0) {
        after_exec();
        return 0;
    }
    if (count > 3)
        await_line();
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    signalled();
    in_vdso();
    in_kernel();
    in_plugin(words[1]);
    in_twin(words[2]);
    touch();
    in_child(words[0]);
    pthread_join(thread, NULL);
    return 7;
}
