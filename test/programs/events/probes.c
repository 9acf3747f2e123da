// USDT probes with each form of operand.
// clang-format off
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

#define SEMAPHORE(provider, name) volatile unsigned short provider##_##name##_semaphore __attribute__((section(".probes")))
SEMAPHORE(shop, order__placed);
SEMAPHORE(shop, idle);
SEMAPHORE(shop, untraced);
SEMAPHORE(forms, registers);
SEMAPHORE(forms, memory);
SEMAPHORE(forms, floats);
SEMAPHORE(forms, others);

long table[] = {10, -20, 30, 40};
double price = 2.5;
__thread int per_thread = 77;

#define PROBE(name, setup, operands) \
    __asm__ volatile(setup "\n" STAP_PROBE_ASM(forms, name, operands)::: "rax", "rbx", "rcx", "rdx", "r9", "xmm3", "xmm4")

__attribute__((noinline)) static void place(const char *item, int quantity, double cost, unsigned char rush)
{
    if (shop_order__placed_semaphore)
        STAP_PROBE4(shop, order__placed, item, quantity, cost, rush);
}

int main(void)
{
    place("tea", -3, 1.25, 200);
    place("rice", 4, 0.5, 0);
    STAP_PROBE(shop, idle);
    PROBE(registers, "movabs $0x8877665544332281, %%rax\n mov $-2, %%r9",
          8@%%rax -8@%%r9 4@%%r9d -4@%%eax 2@%%ax -2@%%r9w 1@%%al -1@%%al 1@%%ah -1@%%r9b -4@%%r9);
    PROBE(memory, "lea table(%%rip), %%rbx\n mov $1, %%ecx\n lea 24(%%rbx), %%rdx",
          -8@(%%rbx) -4@8(%%rbx) -8@-8(%%rdx) -8@(%%rbx,%%rcx,8) -8@0x10(%%rbx,%%rcx,8) -8@table(%%rip)
          -8@table+16(%%rip) -8@24+table(%%rip) 1@8(%%rbx) -4@%%fs:per_thread@tpoff);
    PROBE(floats, "movsd price(%%rip), %%xmm3\n cvtsd2ss %%xmm3, %%xmm4\n movq %%xmm3, %%rax",
          8f@%%xmm3 4f@%%xmm4 8f@price(%%rip) 8f@%%rax);
    PROBE(others, "", -4@$5 -4@$-1 4@$-1 8@$0x10 8@no_such_symbol(%%rip) 8@%%cr3);
    printf("%d %d\n", shop_order__placed_semaphore, shop_untraced_semaphore);
    if (shop_untraced_semaphore)
        STAP_PROBE(shop, untraced);
    return 0;
}
