// usage: soak_server PLUGIN
//
// Does at once all that a tracer could disturb, and checks every step. It reports the first harm and exits with 1.
// Prints "ready" and its number of lasting threads. Each byte of input has it call the hot functions and print
// "answer N": after 'e' a short transfer or EINTR is excused, until an 's'. At the end of its input it prints "ok".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HOT __attribute__((noipa))

enum {
    PATIENCE_MS = 10000,
    // Longer than a run, so a timeout that starts again at each run never ends.
    LONG_TIMEOUT_MS = 2000,
    SHORT_TIMEOUT_MS = 20,
    TRANSFER_BYTES = 256 << 10,
    PIECE_BYTES = 32 << 10,
    PATTERN_PERIOD = 251,
    ALTERNATE_STACK_BYTES = 64 << 10,
    SIGNALS_A_BURST = 8,
    CHILD_STATUS = 42,
};

__attribute__((noreturn, format(printf, 1, 2))) static void harm(const char *format, ...)
{
    static _Atomic bool is_reported;
    static char text[200] = "harm: ";
    // No stream is used, since a handler or a forked child may come here.
    while (__atomic_exchange_n(&is_reported, true, __ATOMIC_SEQ_CST))
        pause();
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + strlen(text), sizeof text - strlen(text) - 1, format, arguments);
    va_end(arguments);
    strcat(text, "\n");
    _exit(write(STDERR_FILENO, text, strlen(text)) > 0 ? 1 : 2);
}

#define MUST(holds) ((holds) ? (void)0 : harm("%s is false (errno %d)", #holds, errno))

// dprintf would list a stream, which a child that is forked meanwhile would flush again.
static void say(const char *format, int number)
{
    char text[64];
    int length = snprintf(text, sizeof text, format, number);
    MUST(write(STDOUT_FILENO, text, length) == length);
}

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// Odd while interruptions are excused.
static _Atomic unsigned era;

// A call is excused if any part of it fell in such a time, however late its thread runs again.
static bool is_excused(unsigned era_at_call)
{
    return era_at_call % 2 == 1 || era_at_call != era;
}

static void nap(int ms)
{
    unsigned era_at_call = era;
    if (usleep(ms * 1000) != 0 && !(errno == EINTR && is_excused(era_at_call)))
        harm("a sleep failed with %s", strerrorname_np(errno));
}

// The traced functions.

struct order {
    long quantity;
    const char *name;
};

HOT unsigned long hot_twice(unsigned long x)
{
    return 2 * x;
}

HOT unsigned long hot_mix(unsigned long x, const struct order *order)
{
    for (int round = 0; round < 3; round++)
        x = (x ^ x >> 7) * order->quantity + order->name[round];
    return hot_twice(x) + 1;
}

HOT double hot_scale(double x)
{
    return x * 1.25 + 1;
}

static unsigned long checksum(const char *name)
{
    struct order order = {31, name};
    unsigned long sum = 1;
    double scaled = 0;
    for (int i = 0; i < 20; i++) {
        sum = hot_mix(sum, &order);
        scaled = hot_scale(scaled);
    }
    return sum + (unsigned long)scaled;
}

static unsigned long untraced_checksum;

static void compute(const char *who, const char *name)
{
    errno = EDOM;
    if (checksum(name) != untraced_checksum)
        harm("%s got a wrong result", who);
    if (*(volatile int *)&errno != EDOM)
        harm("errno changed under %s", who);
}

static void compute_on_heap(const char *who)
{
    char *name = strdup("name");
    MUST(name);
    compute(who, name);
    free(name);
}

// Signals.

static struct {
    uintptr_t start, size;
} code[32];
static size_t code_count;

static int note_code(struct dl_phdr_info *module, size_t size, void *unused)
{
    for (const Elf64_Phdr *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            MUST(code_count < COUNT(code));
            code[code_count].start = module->dlpi_addr + segment->p_vaddr;
            code[code_count++].size = segment->p_memsz;
        }
    return 0;
}

static void check_in_handler(const ucontext_t *context)
{
    uintptr_t pc = context->uc_mcontext.gregs[REG_RIP];
    bool is_known = false;
    for (size_t i = 0; i < code_count; i++)
        is_known |= pc - code[i].start < code[i].size;
    if (!is_known)
        harm("a handler saw the pc %#lx, which is in no module", pc);
    int saved = errno;
    compute("a handler", "name");
    errno = saved;
}

struct receiver {
    pthread_t thread;
    char *alternate_stack;
    int sent, received;
    sem_t arrivals;
};

static char alternate_stack[ALTERNATE_STACK_BYTES];
static struct receiver receivers[2] = {{.alternate_stack = alternate_stack}};
static __thread struct receiver *own_receiver;
static timer_t timer;
static sem_t ticks;

static void on_tick(int signal, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &timer)
        harm("a timer signal came with the code %d, or without its value", info->si_code);
    check_in_handler(context);
    sem_post(&ticks);
}

static void on_queued(int signal, siginfo_t *info, void *context)
{
    struct receiver *self = own_receiver;
    if (info->si_code != SI_QUEUE || info->si_value.sival_int != self->received)
        harm("queued signal %d came, with the code %d, where %d was due", info->si_value.sival_int, info->si_code,
             self->received);
    if (self->alternate_stack && (uintptr_t)&self - (uintptr_t)self->alternate_stack >= ALTERNATE_STACK_BYTES)
        harm("a handler ran off its alternate stack");
    check_in_handler(context);
    self->received++;
    sem_post(&self->arrivals);
}

static void await(sem_t *semaphore)
{
    unsigned era_at_call = era;
    while (sem_wait(semaphore) != 0)
        if (!is_excused(era_at_call))
            harm("sem_wait failed with %s", strerrorname_np(errno));
}

// The timer fires once for each setting, so a lost signal cannot hide behind the next one.
static void tick(void *unused)
{
    MUST(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 500000}, NULL) == 0);
    await(&ticks);
}

static void send_burst(void *argument)
{
    struct receiver *to = argument;
    nap(2);
    for (int i = 0; i < SIGNALS_A_BURST; i++)
        MUST(pthread_sigqueue(to->thread, SIGRTMIN, (union sigval){.sival_int = to->sent++}) == 0);
    for (int i = 0; i < SIGNALS_A_BURST; i++)
        await(&to->arrivals);
}

static void mask_handled_signals(int how)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGALRM);
    sigaddset(&handled, SIGRTMIN);
    pthread_sigmask(how, &handled, NULL);
}

// Threads that run hot. They yield to the tracer and to other tests, and so are often preempted inside a hit.

static void spin(void)
{
    MUST(setpriority(PRIO_PROCESS, gettid(), 10) == 0);
    for (int i = 0; i < 100; i++)
        compute_on_heap("a hot thread");
}

static void work_under_signals(void *receiver)
{
    if (!own_receiver) {
        own_receiver = receiver;
        stack_t stack = {.ss_sp = own_receiver->alternate_stack, .ss_size = ALTERNATE_STACK_BYTES};
        MUST(!stack.ss_sp || sigaltstack(&stack, NULL) == 0);
        mask_handled_signals(SIG_UNBLOCK);
    }
    spin();
}

static void work_with_all_blocked(void *unused)
{
    static bool has_blocked;
    sigset_t all, found;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &found);
    if (has_blocked && !(sigismember(&found, SIGSEGV) && sigismember(&found, SIGTRAP) && sigismember(&found, SIGINT)))
        harm("a thread's signal mask changed");
    has_blocked = true;
    spin();
}

// Threads and children that come and go.

static void *visit(void *argument)
{
    compute("a new thread", "name");
    return argument;
}

static void start_and_join(void *unused)
{
    pthread_t visitor;
    void *result;
    MUST(pthread_create(&visitor, NULL, visit, &result) == 0);
    MUST(pthread_join(visitor, &result) == 0 && result == &result);
    nap(5);
}

static const char *plugin_path;
static sem_t *fork_returned;

static void be_child(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    compute_on_heap("a child");
    void *plugin = dlopen(plugin_path, RTLD_NOW);
    MUST(plugin);
    int (*scale)(int, const char *) = dlsym(plugin, "plugin_scale");
    MUST(scale && scale(2, "m") == 2 * 1000003 + 'm');
    // A newer glibc blocks signals inside fork. A SIGCHLD would then be queued, and could interrupt another thread.
    await(fork_returned);
    exit(CHILD_STATUS);
}

static void fork_and_wait(void *unused)
{
    int status;
    pid_t child = fork();
    MUST(child >= 0);
    if (child == 0)
        be_child();
    sem_post(fork_returned);
    for (unsigned era_at_call = era; waitpid(child, &status, 0) != child;)
        if (!(errno == EINTR && is_excused(era_at_call)))
            harm("waitpid failed with %s", strerrorname_np(errno));
    if (WIFSIGNALED(status))
        harm("a child died of SIG%s", sigabbrev_np(WTERMSIG(status)));
    if (WEXITSTATUS(status) != CHILD_STATUS)
        harm("a child exited with %d", WEXITSTATUS(status));
    nap(5);
}

// Blocking calls. One end of each stream moves small pieces slowly, so the other is nearly always part of the way
// through.

struct end {
    const char *call;
    int descriptor;
    size_t bytes, position;
};

static struct end pipe_writer = {"a write to a pipe", .bytes = TRANSFER_BYTES};
static struct end pipe_reader = {"a read from a pipe", .bytes = PIECE_BYTES};
static struct end socket_writer = {"a write to a socket", .bytes = PIECE_BYTES};
static struct end socket_reader = {"a read with MSG_WAITALL", .bytes = TRANSFER_BYTES};
static char pattern[TRANSFER_BYTES + PATTERN_PERIOD];

static const char *due_at(const struct end *end)
{
    return pattern + end->position % PATTERN_PERIOD;
}

static void advance(struct end *end, ssize_t moved, size_t least, unsigned era_at_call)
{
    if (moved < 0 && !(errno == EINTR && is_excused(era_at_call)))
        harm("%s failed with %s", end->call, strerrorname_np(errno));
    if (moved < 0)
        return;
    if (moved == 0 || (size_t)moved > end->bytes || ((size_t)moved < least && !is_excused(era_at_call)))
        harm("%s moved %zd bytes of %zu", end->call, moved, end->bytes);
    end->position += moved;
    if (end->bytes == PIECE_BYTES)
        nap(10);
}

static void write_stream(void *argument)
{
    struct end *end = argument;
    unsigned era_at_call = era;
    advance(end, write(end->descriptor, due_at(end), end->bytes), end->bytes, era_at_call);
}

static void read_stream(void *argument)
{
    struct end *end = argument;
    char bytes[TRANSFER_BYTES];
    bool waits_for_all = end == &socket_reader;
    unsigned era_at_call = era;
    ssize_t moved = waits_for_all ? recv(end->descriptor, bytes, end->bytes, MSG_WAITALL)
                                  : read(end->descriptor, bytes, end->bytes);
    if (moved > 0 && memcmp(bytes, due_at(end), moved) != 0)
        harm("%s gave the wrong bytes", end->call);
    advance(end, moved, waits_for_all ? end->bytes : 1, era_at_call);
}

static int empty_epoll;

static void time_out(void *argument)
{
    int timeout_ms = (intptr_t)argument;
    struct epoll_event event;
    unsigned era_at_call = era;
    long began = now_us();
    int result = epoll_wait(empty_epoll, &event, 1, timeout_ms);
    if (result < 0 && errno == EINTR && is_excused(era_at_call))
        return;
    if (result != 0)
        harm("epoll_wait gave %d, with %s", result, strerrorname_np(errno));
    long waited = now_us() - began;
    if (waited < timeout_ms * 1000L)
        harm("a timeout of %d ms ended after %ld us", timeout_ms, waited);
}

// Each activity has a thread, which repeats its step.

static struct activity {
    const char *when_stuck;
    void (*step)(void *);
    void *argument;
    _Atomic long steps;
} activities[] = {
    {"a hot thread with an alternate stack is stuck", work_under_signals, &receivers[0]},
    {"a hot thread is stuck", work_under_signals, &receivers[1]},
    {"a hot thread that blocks signals is stuck", work_with_all_blocked},
    {"a queued signal never reached the alternate stack", send_burst, &receivers[0]},
    {"a queued signal never came", send_burst, &receivers[1]},
    {"a timer signal never came", tick},
    {"a new thread never ended", start_and_join},
    {"a fork or its child hung", fork_and_wait},
    {"the pipe's writer is stuck", write_stream, &pipe_writer},
    {"the pipe's reader is stuck", read_stream, &pipe_reader},
    {"the socket's writer is stuck", write_stream, &socket_writer},
    {"the socket's reader is stuck", read_stream, &socket_reader},
    {"a short timeout never ended", time_out, (void *)SHORT_TIMEOUT_MS},
    {"a long timeout never ended", time_out, (void *)LONG_TIMEOUT_MS},
};

static void *repeat(void *argument)
{
    for (struct activity *activity = argument;; activity->steps++)
        activity->step(activity->argument);
    return NULL;
}

// Returns once every activity has finished the step that it is in.
static void await_steps(void)
{
    long before[COUNT(activities)], began = now_us();
    for (size_t i = 0; i < COUNT(activities); i++)
        before[i] = activities[i].steps;
    for (size_t i = 0; i < COUNT(activities); i++)
        while (activities[i].steps == before[i]) {
            if (now_us() - began > PATIENCE_MS * 1000L)
                harm("%s", activities[i].when_stuck);
            nap(20);
        }
}

static void *watch(void *unused)
{
    for (;;)
        await_steps();
    return NULL;
}

static void set_up(void)
{
    int ends[2];
    untraced_checksum = checksum("name");
    dl_iterate_phdr(note_code, NULL);
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = i % PATTERN_PERIOD;
    MUST(pipe(ends) == 0);
    pipe_reader.descriptor = ends[0], pipe_writer.descriptor = ends[1];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    socket_reader.descriptor = ends[0], socket_writer.descriptor = ends[1];
    MUST((empty_epoll = epoll_create1(0)) >= 0);

    fork_returned = mmap(NULL, sizeof(sem_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(fork_returned, true, 0);
    sem_init(&ticks, false, 0);
    for (size_t i = 0; i < COUNT(receivers); i++)
        sem_init(&receivers[i].arrivals, false, 0);

    // Only the receivers unblock these, so nothing of the server's own interrupts a blocking call.
    mask_handled_signals(SIG_BLOCK);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_queued, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    struct sigevent alarm = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM, .sigev_value.sival_ptr = &timer};
    MUST(timer_create(CLOCK_MONOTONIC, &alarm, &timer) == 0);
}

static void serve(void)
{
    for (int answers = 1;;) {
        char command;
        unsigned era_at_call = era;
        ssize_t count = read(STDIN_FILENO, &command, 1);
        if (count == 0)
            return;
        if (count < 0 && errno == EINTR && is_excused(era_at_call))
            continue;
        MUST(count == 1);
        if (command == (era % 2 ? 's' : 'e'))
            era++;
        compute_on_heap("the main thread");
        say("answer %d\n", answers++);
    }
}

int main(int argc, char **argv)
{
    pthread_t thread;
    MUST(argc == 2);
    plugin_path = argv[1];
    set_up();
    for (struct activity *activity = activities; activity < activities + COUNT(activities); activity++) {
        MUST(pthread_create(&thread, NULL, repeat, activity) == 0);
        if (activity->step == work_under_signals)
            ((struct receiver *)activity->argument)->thread = thread;
    }
    MUST(pthread_create(&thread, NULL, watch, NULL) == 0);
    // The watcher may have taken the stack that glibc kept for visitors. After a whole step, glibc has mapped another.
    await_steps();
    await_steps();
    say("ready with %d threads\n", COUNT(activities) + 2);

    serve();

    await_steps();
    struct sigaction found;
    sigaction(SIGRTMIN, NULL, &found);
    if (found.sa_sigaction != on_queued)
        harm("a handler was replaced");
    say("ok\n", 0);
    _exit(0);
}
