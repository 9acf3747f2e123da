// Calls tick() until its input ends. Its status is the semaphore of its probe.
#define _SDT_HAS_SEMAPHORES 1
#include <poll.h>
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short hot_tick_semaphore;

__attribute__((noipa)) long tick(long count)
{
    STAP_PROBE1(hot, tick, count);
    return count * 1000003;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    for (long count = 1; count % 100000 || !poll(&(struct pollfd){.events = POLLIN}, 1, 0); count++)
        tick(count);
    return hot_tick_semaphore;
}
