// generated FORM WAY WHEN: generates code that makes a system call, and in its round has that replace the handlers of
// SIGTRAP and SIGSEGV.
#include "harm.h"
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    KERNEL_SA_RESTORER = 0x04000000,
    // More than are checked for a handler that has taken the guard's place.
    HITS = 100,
    RESERVED = 64 * MB,
    SYSCALL_AND_RETURN = 3,
};

// Each is called as syscall(2) is.
#define SHIFT_ARGUMENTS "mov %rsi, %rdi\n mov %rdx, %rsi\n mov %rcx, %rdx\n mov %r8, %r10\n"
#define FORM(name, code) #name ":\n" code "\n syscall\n ret\n" #name "_end:\n"
#define NUMBER(call) QUOTED(call)
#define QUOTED(number) "$" #number

// clang-format off
__asm__(".section .rodata\n"
        FORM(plain, SHIFT_ARGUMENTS "mov " NUMBER(SYS_rt_sigaction) ", %eax")
        FORM(early, "mov " NUMBER(SYS_rt_sigaction) ", %rax\n lea -8(%rsp, %rsi, 2), %r9\n" SHIFT_ARGUMENTS)
        FORM(pushed, SHIFT_ARGUMENTS "push " NUMBER(SYS_rt_sigaction) "\n pop %rax")
        FORM(wrapper, "mov %rdi, %rax\n" SHIFT_ARGUMENTS)
        // The number, the bytes of a call in an operand, and a call that has nothing to do with signals.
        FORM(harmless, "mov " NUMBER(SYS_rt_sigaction) ", %eax\n mov $0x050f, %ecx\n mov " NUMBER(SYS_sched_yield) ", %eax")
        ".text");
// clang-format on

extern const char plain[], plain_end[], early[], early_end[], pushed[], pushed_end[], wrapper[], wrapper_end[],
    harmless[], harmless_end[];

static const struct form {
    const char *name, *start, *end;
} forms[] = {{"plain", plain, plain_end},
             {"early", early, early_end},
             {"pushed", pushed, pushed_end},
             {"wrapper", wrapper, wrapper_end},
             {"harmless", harmless, harmless_end}};

TRACED long hot(const long *pointer, long n)
{
    return n * 1000 + 1;
}

// Its `syscall` lies across two pages, in the middle of a reservation.
static void *generate(const char *name, const char *way)
{
    const struct form *form = forms;
    while (!is(name, form->name))
        REQUIRE(++form < forms + COUNT(forms));
    size_t length = form->end - form->start;
    size_t size = is(way, "file") ? 2 * PAGE : RESERVED;
    size_t offset = size / 2 - 1 + SYSCALL_AND_RETURN - length;
    if (is(way, "file")) {
        int file = memfd_create("code", 0);
        REQUIRE(ftruncate(file, size) == 0 && pwrite(file, form->start, length, offset) == (ssize_t)length);
        return (char *)mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0) + offset;
    }
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(start + offset, form->start, length);
    REQUIRE(mprotect(start, size, PROT_READ | PROT_EXEC) == 0);
    return start + offset;
}

static void complain(int number)
{
    fail("no signal of tracepin's comes here");
}

int main(int count, char **words)
{
    long (*call)(long, ...) = is(words[3], "before") ? generate(words[1], words[2]) : NULL;
    say_ready();
    REQUIRE(next_round());
    long sum = 0;
    for (int n = 0; n < HITS; n++)
        sum += hot(BAD_POINTER, n);
    call = call ?: generate(words[1], words[2]);
    void *action[] = {complain, (void *)KERNEL_SA_RESTORER, abort, NULL};
    REQUIRE(call(SYS_rt_sigaction, SIGTRAP, action, NULL, sizeof(long)) == 0);
    REQUIRE(call(SYS_rt_sigaction, SIGSEGV, action, NULL, sizeof(long)) == 0);
    for (int n = 0; n < HITS; n++)
        sum += hot(BAD_POINTER, n);
    printf("%ld\n", sum);
}
