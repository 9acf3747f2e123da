// parked [own]: a fault's handler parks a coroutine at the second instruction of a function, before "ready". The round
// resumes it. With `own`, the handler returns into code of the program's, which unwinders do not know.
#include "harm.h"
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unwind.h>

int load(const int *from);
void restorer(void);
void switch_stack(void **from, void *to);

// clang-format off
#define FUNCTION(name, code) ".p2align 4\n .type " #name ", @function\n" #name ":\n" code "\n .size " #name ", . - " #name "\n"
__asm__(".text\n"
        FUNCTION(load, ".cfi_startproc\n push %rbx\n .cfi_adjust_cfa_offset 8\n mov (%rdi), %eax\n pop %rbx\n nop\n ret\n .cfi_endproc")
        FUNCTION(restorer, "mov $15, %eax\n syscall")
        FUNCTION(switch_stack, ".irp r, rbx, rbp, r12, r13, r14, r15\n push %\\r\n .endr\n mov %rsp, (%rdi)\n mov %rsi, %rsp\n"
                               ".irp r, r15, r14, r13, r12, rbp, rbx\n pop %\\r\n .endr\n ret"));
// clang-format on

enum {
    SAVED_REGISTERS = 6,
    KERNEL_SA_RESTORER = 0x04000000
};

#ifndef __GLIBC__
// This machine's libgcc was built for glibc. musl itself has no unwind data.
extern char __executable_start[], etext[], __GNU_EH_FRAME_HDR[];

struct found_object {
    void *flags, *start, *end, *link_map, *unwind_index;
};

int _dl_find_object(char *pc, struct found_object *found)
{
    *found = (struct found_object){.start = __executable_start, .end = etext, .unwind_index = __GNU_EH_FRAME_HDR};
    return pc >= __executable_start && pc < etext ? 0 : -1;
}
#endif

static void *stack[8 * KB] __attribute__((aligned(16)));
static void *scheduler, *coroutine = &stack[COUNT(stack) - 2 - SAVED_REGISTERS];
static int *page;

static _Unwind_Reason_Code look_for_load(struct _Unwind_Context *context, void *unused)
{
    if (_Unwind_GetIP(context) != (uintptr_t)load + 1)
        return _URC_NO_REASON;
    puts("unwound to load+1");
    return _URC_END_OF_STACK;
}

static void park(int number)
{
    switch_stack(&coroutine, scheduler);
    _Unwind_Backtrace(look_for_load, NULL);
}

static void run(void)
{
    printf("loaded %d\n", load(page));
    switch_stack(&coroutine, scheduler);
}

int main(int count, char **words)
{
    page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, park);
    void *action[] = {park, (void *)KERNEL_SA_RESTORER, restorer, NULL};
    REQUIRE(count == 1 || syscall(SYS_rt_sigaction, SIGSEGV, action, NULL, sizeof(long)) == 0);
    ((void **)coroutine)[SAVED_REGISTERS] = run;
    switch_stack(&scheduler, coroutine);
    say_ready();
    REQUIRE(next_round());
    mprotect(page, PAGE, PROT_READ | PROT_WRITE);
    *page = 7;
    switch_stack(&scheduler, coroutine);
    return load(page) != 7;
}
