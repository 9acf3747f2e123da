// handlers CASE [PLUGIN]: signal handlers that look closely at what they are given.
#include "harm.h"
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#define BIT(signal) (1UL << ((signal)-1))

static char **words;

TRACED long hot(const long *pointer, long n)
{
    return n * 1000 + 1;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags, uint64_t mask)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    memcpy(&action.sa_mask, &mask, sizeof mask);
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

// Faults. Each function's fault is within its first five bytes, which a jump displaces. No label marks the place,
// since a pointer to it would keep it from being displaced with the others.

#define FUNCTION(name, code)                                                                                           \
    ".p2align 4\n .type " #name ", @function\n" #name ":\n" code "\n .size " #name ", . - " #name "\n"

typedef long faulting(long argument);
faulting fault_first, fault_later, fault_call, fault_division, fault_global, recover;
long enter(long argument, faulting *function);
long entry_sp;
long guarded[PAGE / sizeof(long)] __attribute__((aligned(PAGE))) = {41};

// clang-format off
__asm__(".text\n"
        FUNCTION(enter, "mov %rsp, entry_sp(%rip)\n jmp *%rsi")
        FUNCTION(fault_first, "mov (%rdi), %rax\n inc %rax\n ret")
        FUNCTION(fault_later, "xor %eax, %eax\n mov (%rdi), %eax\n inc %rax\n ret")
        FUNCTION(fault_call, "push %rbx\n xor %eax, %eax\n call *(%rdi)\n pop %rbx\n inc %rax\n ret")
        FUNCTION(fault_division, "push $82\n pop %rax\n cltd\n idiv %edi\n inc %rax\n ret")
        FUNCTION(fault_global, "xor %eax, %eax\n mov guarded(%rip), %rax\n inc %rax\n ret")
        FUNCTION(recover, "mov $-1, %rax\n ret"));
// clang-format on

static long forty_one(void)
{
    return 41;
}

static const long good_number = 41;
static long (*const good_function)(void) = forty_one;

static const struct fault {
    const char *name;
    faulting *function;
    // Of the instruction that faults.
    int length;
    long good_argument;
} faults[] = {
    {"first", fault_first, 3, (long)&good_number},
    {"later", fault_later, 2, (long)&good_number},
    {"call", fault_call, 2, (long)&good_function},
    {"division", fault_division, 2, 2},
    {"global", fault_global, 7, 0},
};

static enum {
    RETRY,
    SKIP,
    REDIRECT,
    REMEDIES
} remedy;
static const struct fault *fault;
static volatile long seen_pc, seen_sp, seen_address, times_handled;

static void mend(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    REQUIRE(times_handled++ == 0);
    seen_pc = registers[REG_RIP];
    seen_sp = registers[REG_RSP];
    seen_address = (long)info->si_addr;
    if (remedy == RETRY) {
        registers[REG_RDI] = fault->good_argument;
        mprotect(guarded, PAGE, PROT_READ);
    } else if (remedy == SKIP) {
        registers[REG_RAX] = 6;
        registers[REG_RIP] += fault->length;
    } else {
        registers[REG_RSP] = entry_sp;
        registers[REG_RIP] = (greg_t)recover;
    }
}

static void prepare_faults(void)
{
    handle(SIGSEGV, mend, 0, 0);
    handle(SIGFPE, mend, 0, 0);
}

static void make_faults(void)
{
    for (fault = faults; fault < faults + COUNT(faults); fault++) {
        for (remedy = 0; remedy < REMEDIES; remedy++) {
            times_handled = 0;
            mprotect(guarded, PAGE, PROT_NONE);
            long result = enter(0, fault->function);
            long address = fault->function == fault_division ? seen_pc
                           : fault->function == fault_global ? (long)guarded
                                                             : 0;
            printf("%s: pc +%ld, sp -%ld, %s address, result %ld\n", fault->name, seen_pc - (long)fault->function,
                   entry_sp - seen_sp, seen_address == address ? "true" : "false", result);
        }
    }
}

// Asynchronous signals.

enum {
    SAMPLES = 1000,
    SAMPLE_MICROSECONDS = 200,
    MOST_SEGMENTS = 32,
    MOST_FRAMES = 32
};

static struct extent {
    uintptr_t start, size;
} code[MOST_SEGMENTS], stack;
static int segments;
static void *volatile spin_caller;
static volatile long samples, foreign_pcs, foreign_sps, broken_backtraces;

static bool holds(struct extent extent, uintptr_t address)
{
    return address - extent.start < extent.size;
}

static int note_code(struct dl_phdr_info *module, size_t size, void *unused)
{
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            code[segments++] = (struct extent){module->dlpi_addr + part->p_vaddr, part->p_memsz};
    return 0;
}

static void sample(int number, siginfo_t *info, void *context)
{
    if (!spin_caller || samples == SAMPLES)
        return;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    void *frames[MOST_FRAMES];
    bool is_in_module = false, reaches_caller = false;
    for (int index = 0; index < segments; index++)
        is_in_module |= holds(code[index], registers[REG_RIP]);
    for (int index = backtrace(frames, MOST_FRAMES); index-- > 0;)
        reaches_caller |= frames[index] == spin_caller;
    foreign_pcs += !is_in_module;
    foreign_sps += !holds(stack, registers[REG_RSP]) || !holds(stack, (uintptr_t)frames);
    broken_backtraces += !reaches_caller;
    samples++;
}

TRACED static long spin(void)
{
    long calls = 0;
    spin_caller = __builtin_return_address(0);
    for (; samples < SAMPLES; calls++)
        REQUIRE(hot(BAD_POINTER, calls) == calls * 1000 + 1);
    spin_caller = NULL;
    return calls;
}

static void prepare_samples(void)
{
    // The first backtrace loads the unwinder, which a handler must not do.
    void *frame;
    backtrace(&frame, 1);
    dl_iterate_phdr(note_code, NULL);
    pthread_attr_t attributes;
    REQUIRE(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_getstack(&attributes, (void **)&stack.start, &stack.size);
    handle(SIGALRM, sample, SA_RESTART, 0);
}

static void take_samples(void)
{
    struct timeval often = {.tv_usec = SAMPLE_MICROSECONDS};
    setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL);
    long calls = spin();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%ld foreign pcs, %ld foreign sps, %ld broken backtraces\n", foreign_pcs, foreign_sps, broken_backtraces);
    printf("%ld calls\n", calls);
}

// Masks.

static volatile uint64_t mask_inside, mask_saved;

static sigset_t *set_of(uint64_t mask)
{
    static sigset_t set;
    return memcpy(&set, &mask, sizeof mask);
}

static uint64_t current_mask(void)
{
    sigset_t set;
    uint64_t mask;
    sigprocmask(SIG_BLOCK, NULL, &set);
    memcpy(&mask, &set, sizeof mask);
    return mask;
}

static void note_masks(int number, siginfo_t *info, void *context)
{
    hot(BAD_POINTER, 0);
    mask_inside = current_mask();
    uint64_t saved;
    memcpy(&saved, &((ucontext_t *)context)->uc_sigmask, sizeof saved);
    mask_saved = saved;
}

static void raise_under(int number, uint64_t mask)
{
    sigprocmask(SIG_SETMASK, set_of(mask), NULL);
    raise(number);
}

static void report_masks(const char *how)
{
    printf("%s: inside %lx, saved %lx, after %lx\n", how, mask_inside, mask_saved, current_mask());
}

static void prepare_masks(void)
{
    handle(SIGUSR1, note_masks, 0, BIT(SIGTRAP) | BIT(SIGSEGV));
    handle(SIGUSR2, note_masks, SA_NODEFER, 0);
}

static void compare_masks(void)
{
    raise_under(SIGUSR1, BIT(SIGHUP));
    report_masks("raise");
    raise_under(SIGUSR2, BIT(SIGHUP));
    report_masks("nodefer");
    raise_under(SIGUSR1, BIT(SIGHUP) | BIT(SIGUSR1));
    sigsuspend(set_of(BIT(SIGINT)));
    report_masks("sigsuspend");
    raise_under(SIGUSR2, BIT(SIGUSR2));
    sigsuspend(set_of(BIT(SIGTRAP) | BIT(SIGSEGV)));
    report_masks("sigsuspend that blocks");
    raise_under(SIGUSR2, BIT(SIGUSR2) | BIT(SIGTRAP) | BIT(SIGSEGV));
    ppoll(NULL, 0, NULL, set_of(0));
    report_masks("ppoll that unblocks");
}

// Handlers that libc never hears of.

enum {
    KERNEL_SA_RESTORER = 0x04000000
};

struct kernel_action {
    void (*handler)(int);
    long flags;
    void (*restorer)(void);
    uint64_t mask;
};

typedef long installer(long number, const struct kernel_action *action, void *old, long mask_size);

static sigjmp_buf recovery;
static volatile bool expects_fault;

static void catch_own_fault(int number)
{
    REQUIRE(expects_fault);
    siglongjmp(recovery, 1);
}

static void install_by(installer *install)
{
    struct kernel_action action = {catch_own_fault, KERNEL_SA_RESTORER, abort};
    REQUIRE(install(SIGSEGV, &action, NULL, sizeof action.mask) == 0);
    REQUIRE(install(SIGTRAP, &action, NULL, sizeof action.mask) == 0);
    printf("%ld\n", hot(BAD_POINTER, 1));
    expects_fault = true;
    if (!sigsetjmp(recovery, true))
        enter(0, fault_first);
    expects_fault = false;
    printf("caught its own fault\n%ld\n", hot(BAD_POINTER, 2));
}

static void install_from_library(void)
{
    void *plugin = dlopen(words[2], RTLD_NOW);
    REQUIRE(plugin);
    install_by(dlsym(plugin, "raw_sigaction"));
}

static void install_from_generated_code(void)
{
    // mov r10, rcx; mov eax, SYS_rt_sigaction; syscall; ret
    static const uint8_t generated[] = {0x49, 0x89, 0xca, 0xb8, SYS_rt_sigaction, 0, 0, 0, 0x0f, 0x05, 0xc3};
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t index = 0; index < sizeof generated; index++)
        ((uint8_t *)page)[index] = ((const volatile uint8_t *)generated)[index];
    REQUIRE(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
    install_by(page);
}

// What a new program inherits.

static const int fault_signals[] = {SIGTRAP, SIGBUS, SIGSEGV};

static void ignore_faults(void)
{
    for (size_t index = 0; index < COUNT(fault_signals); index++)
        signal(fault_signals[index], SIG_IGN);
}

static void block_faults(void)
{
    sigprocmask(SIG_SETMASK, set_of(BIT(SIGTRAP) | BIT(SIGBUS) | BIT(SIGSEGV)), NULL);
}

static void report_inheritance(const char *how)
{
    uint64_t ignored = 0;
    for (size_t index = 0; index < COUNT(fault_signals); index++)
        if (signal(fault_signals[index], SIG_DFL) == SIG_IGN)
            ignored |= BIT(fault_signals[index]);
    printf("%s: ignored %lx, blocked %lx\n", how, ignored, current_mask());
}

static void start_programs(void)
{
    hot(BAD_POINTER, 1);
    pid_t child = fork();
    if (child == 0)
        execl(words[0], words[0], "heir", "fork", NULL);
    REQUIRE(waitpid(child, NULL, 0) == child);
    REQUIRE(posix_spawn(&child, words[0], NULL, NULL, (char *[]){words[0], "heir", "spawn", NULL}, environ) == 0);
    REQUIRE(waitpid(child, NULL, 0) == child);
    REQUIRE(execl("/", "/", NULL) < 0);
    hot(BAD_POINTER, 2);
    execl(words[0], words[0], "heir", "exec", NULL);
}

static const struct {
    const char *name;
    void (*prepare)(void), (*round)(void);
} cases[] = {
    {"faults", prepare_faults, make_faults},          {"samples", prepare_samples, take_samples},
    {"masks", prepare_masks, compare_masks},          {"library", NULL, install_from_library},
    {"generated", NULL, install_from_generated_code}, {"ignored", ignore_faults, start_programs},
    {"blocked", block_faults, start_programs},
};

int main(int count, char **arguments)
{
    words = arguments;
    if (is(words[1], "heir")) {
        report_inheritance(words[2]);
        return 0;
    }
    size_t index = 0;
    while (!is(words[1], cases[index].name))
        REQUIRE(++index < COUNT(cases));
    if (cases[index].prepare)
        cases[index].prepare();
    say_ready();
    if (next_round())
        cases[index].round();
}
