// Adds to a counter in restartable sequences of several shapes, from threads that share one processor and take signals.
// Labels named keep_N and kept_N enclose the code that must not change. The program itself says whether any did.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/rseq.h>
#include <sys/time.h>
#include <unistd.h>

#ifndef SECTION
#define SECTION "__rseq_cs"
#endif

enum { THREADS = 3, ROUNDS = 20000, SHAPES = 5, TIMER_MICROSECONDS = 200 };

#define DESCRIBE(name)                                                                                                 \
    ".pushsection " SECTION ", \"aw\"\n.balign 32\n" name "_cs: .long 0, 0\n"                                          \
    ".quad " name "_start, " name "_end - " name "_start, " name "_abort\n.popsection\n"
#define ADD(name) name "_start: mov (%rsi), %rdx\n inc %rdx\n pause\n mov %rdx, (%rsi)\n" name "_end:\n"
#define BEGIN(name) DESCRIBE(name) ".text\n.p2align 4\n.globl " name "\n.type " name ", @function\n" name ":\n"
#define END(name) ".size " name ", . - " name "\n"
#define KEEP(number, code) "keep_" #number ":\n" code "kept_" #number ":\n"
#define SIGNATURE ".long 0x53053053\n"

// Each takes the address of the thread's pointer to a descriptor, and that of the counter.
typedef void shape(void *slot, long *counter);
shape plain, bare, padded, winding, handed;

// clang-format off
__asm__(
    // The signature is the operand of an undefined instruction, as glibc describes it.
    BEGIN("plain") "lea plain_cs(%rip), %rax\n" KEEP(0, "mov %rax, (%rdi)\n" ADD("plain")) "ret\n"
    KEEP(1, ".byte 0x0f, 0xb9, 0x3d\n" SIGNATURE) "plain_abort: jmp plain\n" END("plain")

    // The signature is data, and the function's first instruction is too short for a jump.
    BEGIN("bare") "mov %rdi, %rcx\n 1: lea bare_cs(%rip), %rax\n" KEEP(2, "mov %rax, (%rcx)\n" ADD("bare")) "ret\n"
    KEEP(3, SIGNATURE) "bare_abort: xor %eax, %eax\n jmp 1b\n" END("bare")

    // The signature looks like padding, and the handler is a symbol that the loader looks up, as in tcmalloc.
    BEGIN("padded") "xor %eax, %eax\n 1: lea padded_cs(%rip), %rax\n" KEEP(4, "mov %rax, (%rdi)\n" ADD("padded")) "ret\n"
    END("padded") KEEP(5, ".byte 0x0f, 0x1f, 0x05\n" SIGNATURE) ".globl padded_abort\n padded_abort: jmp 1b\n"

    // More instructions follow the store, and the handler stores the address for itself.
    BEGIN("winding") "lea winding_cs(%rip), %rax\n"
    KEEP(6, "mov %rax, (%rdi)\n mov %rsi, -8(%rsp)\n mov $1, %ecx\n" ADD("winding")) "ret\n"
    KEEP(7, SIGNATURE) "winding_abort: lea winding_cs(%rip), %rcx\n"
    KEEP(8, "mov %rcx, (%rdi)\n mov $2, %ecx\n jmp winding_start\n") END("winding")

    // The address comes from memory.
    ".data\n handed_pointer: .quad handed_cs\n"
    BEGIN("handed") "mov handed_pointer(%rip), %rax\n" KEEP(9, "mov %rax, (%rdi)\n xor %ecx, %ecx\n" ADD("handed")) "ret\n"
    KEEP(10, SIGNATURE) "handed_abort: jmp handed\n" END("handed")

    ".section .data.rel.ro, \"aw\"\n.balign 8\n kept_code:\n"
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n .quad keep_\\n, kept_\\n\n.endr\n .quad 0\n.text\n");
// clang-format on

extern const struct {
    const char *start, *end;
} kept_code[] __attribute__((visibility("hidden")));

static long counter;

// A sequence that has source lines.
__attribute__((noipa)) void lined(void *slot, long *total)
{
    register void *rdi __asm__("rdi") = slot;
    register long *rsi __asm__("rsi") = total;
    __asm__ volatile(DESCRIBE("lined") "lined_retry: lea lined_cs(%%rip), %%rax" ::"r"(rdi), "r"(rsi) : "rax"); // before
    __asm__ volatile("keep_11: mov %%rax, (%%rdi)" ::: "memory");               // inside
    __asm__ volatile("lined_start: mov (%%rsi), %%rdx\n pause" ::: "rdx");      // inside
    __asm__ volatile("inc %%rdx\n mov %%rdx, (%%rsi)\n lined_end: kept_11:" ::: "memory"); // inside
    __asm__ volatile("jmp 1f\n" SIGNATURE "lined_abort: jmp lined_retry\n 1:" ::: "memory"); // after
}

// Counts the stretches of this module that differ from its file.
static int count_changes(struct dl_phdr_info *module, size_t size, void *changes)
{
    for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
        size_t first = kept_code[0].start - (char *)module->dlpi_addr - part->p_vaddr;
        if (part->p_type != PT_LOAD || first >= part->p_filesz)
            continue;
        int file = open(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", O_RDONLY);
        for (int index = 0; kept_code[index].start; index++) {
            const char *start = kept_code[index].start;
            char original[64];
            size_t length = kept_code[index].end - start;
            off_t offset = part->p_offset + first + (start - kept_code[0].start);
            *(int *)changes += pread(file, original, length, offset) != length || memcmp(original, start, length);
        }
        return 1;
    }
    return 0;
}

static void *add(void *unused)
{
    struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    shape *const shapes[SHAPES + 1] = {plain, bare, padded, winding, handed, lined};
    for (int round = 0; round < ROUNDS; round++)
        for (int index = 0; index <= SHAPES; index++)
            shapes[index](&area->rseq_cs, &counter);
    return NULL;
}

static void ignore(int number)
{
}

int main(void)
{
    int changes = 0;
    if (__rseq_size == 0 || !dl_iterate_phdr(count_changes, &changes))
        return 2;

    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    signal(SIGALRM, ignore);
    struct timeval often = {.tv_usec = TIMER_MICROSECONDS};
    setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL);

    pthread_t threads[THREADS];
    for (int index = 1; index < THREADS; index++)
        pthread_create(&threads[index], NULL, add, NULL);
    add(NULL);
    for (int index = 1; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    printf("%d changed, %ld lost\n", changes, (long)THREADS * ROUNDS * (SHAPES + 1) - counter);
}
