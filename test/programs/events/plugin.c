// Has an event of each kind. `greet` gives its probe's semaphore.
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((section(".probes"), visibility("hidden"))) volatile unsigned short plugin_greeted_semaphore;

long greet(char byte)
{
    long result = SYS_getpgid;
    STAP_PROBE1(plugin, greeted, byte);
    __asm__ volatile("syscall" : "+a"(result) : "D"(0) : "rcx", "r11");
    sysconf(_SC_PAGESIZE);
    return plugin_greeted_semaphore;
}
