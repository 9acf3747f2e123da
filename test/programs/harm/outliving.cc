// outliving CASE: prints "ready", makes a round for each line of its input, and then prints how the case ended. What each
// case sets up is under way as a run begins, and is still under way when the run has gone.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <termios.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

extern "C" __attribute__((noipa)) int work(int number)
{
    return number * 1000003;
}

static void make_rounds()
{
    puts("ready");
    for (fflush(stdout); getchar() != EOF; fflush(stdout))
        puts(work(1) ? "end of round" : "");
}

static int ends[2];

struct Witness {
    ~Witness() { puts("destroyed"); }
};

static void cancel(void *(*blocked)(void *))
{
    pthread_t thread;
    pthread_create(&thread, nullptr, blocked, nullptr);
    make_rounds();
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
}

static void *write_too_much(void *)
{
    static char bytes[1 << 22];
    Witness witness;
    return (void *)write(ends[0], bytes, sizeof bytes);
}

static void *receive_with_timeout(void *)
{
    timeval timeout = {600, 0};
    Witness witness;
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    return (void *)recv(ends[0], &timeout, 1, 0);
}

// The reader is given one half before the run, and the other after it.
static void read_halves(long (*read_whole)())
{
    write(ends[1], "half", 4);
    std::thread reader([&] { printf("got %ld\n", read_whole()); });
    make_rounds();
    write(ends[1], "half", 4);
    reader.join();
}

static long read_bytes()
{
    char bytes[8];
    return read(ends[0], bytes, sizeof bytes);
}

static long read_messages()
{
    mmsghdr messages[2] = {};
    return recvmmsg(ends[0], messages, 2, 0, nullptr);
}

static void open_terminal()
{
    termios modes;
    unlockpt(ends[1] = posix_openpt(O_RDWR | O_NOCTTY));
    tcgetattr(ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY), &modes);
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 8;
    tcsetattr(ends[0], TCSANOW, &modes);
}

// Coroutines that a timer's handler switches between, and that spend their time changing their masks.
static ucontext_t contexts[32];
static volatile unsigned switches, last_switch = ~0U;

static void switch_on(int)
{
    unsigned from = switches++;
    swapcontext(&contexts[from % 32], &contexts[(from + 1) % 32]);
}

static void change_masks()
{
    sigset_t faults, before, timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &timer, nullptr);
    sigemptyset(&faults);
    sigaddset(&faults, SIGBUS);
    while (switches < last_switch) {
        sigprocmask(SIG_BLOCK, &faults, &before);
        sigprocmask(SIG_SETMASK, &before, nullptr);
    }
    sigprocmask(SIG_BLOCK, &timer, nullptr);
    puts("all were resumed");
    fflush(stdout);
    _exit(0);
}

static void run_coroutines()
{
    for (ucontext_t &context : contexts) {
        getcontext(&context);
        context.uc_stack = {malloc(1 << 20), 0, 1 << 20};
        // swapcontext sets the mask before it changes stacks.
        sigaddset(&context.uc_sigmask, SIGALRM);
        makecontext(&context, change_masks, 0);
    }
    // The thread inherits this mask. If it blocked the timer itself, a tick could come first and run a coroutine there.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    std::thread([] {
        make_rounds();
        last_switch = switches + 64;
    }).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    itimerval often = {{0, 1000}, {0, 1000}};
    signal(SIGALRM, switch_on);
    setitimer(ITIMER_REAL, &often, nullptr);
    change_masks();
}

// A coroutine that a fault's handler has parked at the second instruction of a function, with most signals blocked.
extern "C" int load(const int *from);
asm(".globl load\n .type load, @function\n load: push %rbx\n mov (%rdi), %eax\n pop %rbx\n nop\n ret\n .size load, . - load");
static int *page;

static void resume_parked()
{
    ucontext_t &scheduler = contexts[0], &coroutine = contexts[1];
    page = (int *)mmap(nullptr, sizeof *page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    getcontext(&coroutine);
    coroutine.uc_stack = {malloc(1 << 20), 0, 1 << 20};
    coroutine.uc_link = &scheduler;
    sigfillset(&coroutine.uc_sigmask);
    sigdelset(&coroutine.uc_sigmask, SIGSEGV);
    makecontext(&coroutine, [] { printf("loaded %d\n", work(load(page)) / work(1)); }, 0);
    signal(SIGSEGV, [](int) { swapcontext(&contexts[1], &contexts[0]); });
    swapcontext(&scheduler, &coroutine);
    puts("ready");
    fflush(stdout);
    getchar();
    mprotect(page, sizeof *page, PROT_READ | PROT_WRITE);
    *page = 7;
    swapcontext(&scheduler, &coroutine);
}

// A handler that is blocked as the run begins, and then looks at where its fault was.
static void wait_in_handler()
{
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t *, void *context) {
        puts("ready");
        fflush(stdout);
        getchar();
        printf("at load+%lld\n", ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - (long)load);
        mprotect(page, sizeof *page, PROT_READ | PROT_WRITE);
        *page = 7;
    };
    sigaction(SIGSEGV, &action, nullptr);
    page = (int *)mmap(nullptr, sizeof *page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("loaded %d\n", work(load(page)) / work(1));
}

static void fork_without_handlers()
{
    clone_args arguments = {.flags = CLONE_CLEAR_SIGHAND, .exit_signal = SIGCHLD};
    int status;
    puts("ready");
    fflush(stdout);
    getchar();
    if (syscall(SYS_clone3, &arguments, sizeof arguments) == 0)
        _exit(work(0));
    wait(&status);
    printf("status %d\n", status);
}

int main(int, char **words)
{
    auto is = [&](const char *name) { return strcmp(words[1], name) == 0; };
    int least = 8;
    socketpair(AF_UNIX, is("messages") ? SOCK_DGRAM : SOCK_STREAM, 0, ends);
    if (is("lowat"))
        setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least);
    if (is("terminal"))
        open_terminal();
    if (is("parked"))
        resume_parked();
    else if (is("clone3"))
        fork_without_handlers();
    else if (is("waiting"))
        wait_in_handler();
    else if (is("coroutines"))
        run_coroutines();
    else if (is("write") || is("recv"))
        cancel(is("write") ? write_too_much : receive_with_timeout);
    else
        read_halves(is("messages") ? read_messages : read_bytes);
}
