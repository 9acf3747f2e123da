// usage: hazards NAME. Each does something that a tracer's threads or patches could get in the way of.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <filesystem>
#include <fstream>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" __attribute__((noipa)) int work(int n, const char *name)
{
    return n * 1000003 + name[0];
}

extern "C" __attribute__((noipa)) int first_word(const int *pointer)
{
    return *pointer + 1;
}

static void main_thread_exit()
{
    pthread_t thread;
    pthread_create(
        &thread, nullptr, [](void *) -> void * { return printf("%d\n", work(1, "a")), nullptr; }, nullptr);
    pthread_exit(nullptr);
}

static void user_namespace()
{
    printf("%d\n", unshare(CLONE_NEWUSER));
    work(1, "a");
}

static void seccomp()
{
    sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    sock_fprog filter = {5, rules};
    printf("%d\n", work(1, "a"));
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter);
    printf("%d\n", work(2, "b"));
}

static void seccomp_in_child()
{
    int status;
    if (fork() == 0) {
        seccomp();
        _exit(0);
    }
    wait(&status);
    printf("%d %d\n", status, work(1, "a"));
}

static void throw_from_fault()
{
    signal(SIGSEGV, [](int) { throw 7; });
    try {
        first_word(nullptr);
    } catch (int thrown) {
        printf("%d\n", thrown);
    }
    work(1, "a");
}

static void throw_on_unblocking()
{
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    signal(SIGUSR1, [](int) { pthread_exit(nullptr); });
    auto body = [](void *set) -> void * {
        struct Goodbye {
            ~Goodbye()
            {
                puts("unwound");
            }
        } goodbye;
        work(1, "a");
        raise(SIGUSR1);
        // Through a pointer, since the function is declared never to unwind.
        int (*volatile change_mask)(int, const sigset_t *, sigset_t *) = pthread_sigmask;
        change_mask(SIG_UNBLOCK, (sigset_t *)set, nullptr);
        return nullptr;
    };
    pthread_t thread;
    pthread_sigmask(SIG_BLOCK, &user, nullptr);
    pthread_create(&thread, nullptr, body, &user);
    pthread_join(thread, nullptr);
}

static bool another_thread_runs()
{
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string stat;
        std::getline(std::ifstream(task.path() / "stat"), stat);
        if (atoi(stat.c_str()) != gettid() && stat.find(") R ") != std::string::npos)
            return true;
    }
    return false;
}

static void wait_for_sent_fault()
{
    sigset_t bus;
    int taken;
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    sigprocmask(SIG_BLOCK, &bus, nullptr);
    work(1, "a");
    kill(getpid(), SIGBUS);
    // A thread that the signal has woken takes it before it sleeps again.
    while (another_thread_runs())
        sched_yield();
    sigwait(&bus, &taken);
    printf("%d\n", taken);
}

static void longjmp_out_of_hits()
{
    static sigjmp_buf back;
    static volatile int jumps;
    itimerval often = {{0, 100}, {0, 100}}, never = {};
    signal(SIGALRM, [](int) { siglongjmp(back, 1); });
    if (sigsetjmp(back, 1) == 0)
        setitimer(ITIMER_REAL, &often, nullptr);
    for (jumps = jumps + 1; jumps < 500;)
        work(0, "a");
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &never, nullptr);
    work(1, "a");
}

// Until the end of its input, forks children that load a library.
static void fork_and_load()
{
    static volatile bool stop;
    pthread_t thread;
    signal(SIGSEGV, SIG_IGN);
    pthread_create(
        &thread, nullptr, [](void *) -> void * { return getchar(), stop = true, nullptr; }, nullptr);
    puts("ready");
    fflush(stdout);
    for (int status = 0; !stop; wait(&status)) {
        if (status != 0)
            printf("a child ended with %d\n", status);
        if (fork() == 0) {
            alarm(20);
            _exit(dlopen("libresolv.so.2", RTLD_NOW) == nullptr);
        }
    }
}

int main(int, char **argv)
{
#define HAZARD(name)                                                                                                   \
    if (strcmp(argv[1], #name) == 0)                                                                                   \
    name()
    HAZARD(main_thread_exit);
    HAZARD(user_namespace);
    HAZARD(seccomp);
    HAZARD(seccomp_in_child);
    HAZARD(throw_from_fault);
    HAZARD(throw_on_unblocking);
    HAZARD(wait_for_sent_fault);
    HAZARD(longjmp_out_of_hits);
    HAZARD(fork_and_load);
}
