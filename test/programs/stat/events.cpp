// Page faults, sleeps and moves between processors, in numbers that the tests know.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fcntl.h>
#include <sched.h>
#include <string_view>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define TRACED extern "C" __attribute__((noipa))

enum {
    PAGE = 4096,
    PAGES = 60000
};

static char *fresh_pages;

TRACED void touch(int pages)
{
    char *start = __atomic_fetch_add(&fresh_pages, pages * PAGE, __ATOMIC_RELAXED);
    for (int page = 0; page < pages; page++)
        ((volatile char *)start)[page * PAGE] = 1;
}

static long cpu_time()
{
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long sleeps()
{
    rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void nap(int times)
{
    for (long until = sleeps() + times; sleeps() < until;)
        usleep(1000);
}

static cpu_set_t allowed;

// To the first or the second of the processors that it may use.
static void move_to(int index)
{
    int cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || index-- > 0)
        cpu++;
    cpu_set_t set = {};
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

enum Exit {
    RETURN,
    THROW,
    JUMP
};

static thread_local jmp_buf escape;

// Touches 2 pages at each level that returns.
TRACED int work(int levels, Exit exit)
{
    touch(1);
    if (levels > 1)
        work(levels - 1, exit);
    touch(1);
    if (exit == THROW)
        throw levels;
    if (exit == JUMP)
        longjmp(escape, 1);
    return levels;
}

struct Toucher {
    ~Toucher() { touch(7); }
};

// The first throw and the first jump have faults of their own.
TRACED void warm_up(Exit exit)
{
    if (exit == JUMP)
        longjmp(escape, 1);
    throw 0;
}

// 100 * 6 + 10 * 2 pages by calls that return, 4 by those that throw and 4 by those that jump.
static void call_work()
{
    try {
        Toucher outside;
        if (!setjmp(escape))
            warm_up(JUMP);
        warm_up(THROW);
    } catch (int) {
    }
    for (int call = 0; call < 110; call++) {
        work(call < 100 ? 3 : 1, RETURN);
        touch(1);
    }
    try {
        Toucher outside;
        work(3, THROW);
    } catch (int) {
        touch(7);
    }
    if (!setjmp(escape))
        work(3, JUMP);
    touch(7);
}

TRACED void rest()
{
    nap(20);
    for (int move = 1; move <= 10; move++)
        move_to(move % 2);
    for (long until = cpu_time() + 30000000; cpu_time() < until;) {
    }
}

TRACED void opened() {}
TRACED void closed() {}

static void in_threads(int count, void (*body)())
{
    std::vector<std::thread> threads;
    while (count--)
        threads.emplace_back(body);
    for (auto &thread : threads)
        thread.join();
}

// Each thread starts the next and ends. Once a line has come, 300 of them touch 10 pages each.
static void relay()
{
    static int legs;
    static bool is_counted;
    if (is_counted)
        touch(10);
    if (is_counted && ++legs == 300)
        exit(0);
    char line;
    is_counted = is_counted || read(STDIN_FILENO, &line, 1) == 1;
    usleep(300);
    std::thread(relay).detach();
}

// MODE [wait]
int main(int count, char **words)
{
    fresh_pages = (char *)mmap(nullptr, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(fresh_pages, PAGES * PAGE, MADV_NOHUGEPAGE);
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::string_view mode = words[1];
    if (mode == "relay") {
        fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
        std::thread(relay).detach();
    }
    if (count > 2) {
        puts("ready");
        fflush(stdout);
        mode == "relay" ? pause() : getchar();
    }

    if (mode == "family") {
        in_threads(4, [] { touch(1000), nap(25); });
        if (fork() == 0)
            return touch(3000), 0;
        wait(nullptr);
    } else if (mode == "calls") {
        in_threads(3, call_work);
    } else if (mode == "burst") {
        for (int pass = 0; pass < 1000000; pass++)
            opened(), closed();
        touch(1000);
    } else if (mode == "rest") {
        move_to(0);
        nap(5);
        opened();
        touch(50);
        in_threads(1, [] { touch(1000); });
        closed();
        touch(500);
        rest();
        nap(5);
    }
    return 3;
}
