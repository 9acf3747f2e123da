// Each line of input in turn: a thread calls `peek` on a page that is missing, and waits there; the page comes.
#define _GNU_SOURCE
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noipa)) void *peek(void *page)
{
    return *(void **)page;
}

int main(void)
{
    int faults = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
    void *page = mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_range range = {(unsigned long)page, getpagesize()};
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API}) ||
        ioctl(faults, UFFDIO_REGISTER, &(struct uffdio_register){range, UFFDIO_REGISTER_MODE_MISSING}))
        return 1;
    setlinebuf(stdout);
    puts("ready");
    getchar();
    pthread_t thread;
    pthread_create(&thread, NULL, peek, page);
    struct uffd_msg message;
    puts(read(faults, &message, sizeof message) > 0 ? "waiting" : "failed");
    getchar();
    ioctl(faults, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){range});
    pthread_join(thread, NULL);
    puts("paged in");
    getchar();
    return peek(page) != NULL;
}
