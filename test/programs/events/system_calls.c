// Makes system calls whose arguments and results are known.
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Makes umask(mask) if `which` is 1, reaching the instruction by a branch; dup(mask) if it is 2, by running into it; and
// otherwise no call, by a branch to the instruction after it.
long branch_to_call(long mask, long which);
__asm__(".text\n.type branch_to_call, @function\nbranch_to_call:\n"
        "    mov $95, %eax\n    cmp $1, %rsi\n    je 1f\n"
        "    mov $0, %eax\n    cmp $2, %rsi\n    jne 2f\n"
        "    mov $32, %eax\n"
        "1:  syscall\n"
        "2:  add $1000, %rax\n    ret\n.size branch_to_call, . - branch_to_call\n");

static void *in_thread(void *unused)
{
    for (int turn = 0; turn < 100; turn++)
        getppid();
    return unused;
}

static void files(void)
{
    int ends[2];
    char text[64];
    open("/no/such/fïle", O_WRONLY | O_CREAT | O_CLOEXEC, 0640);
    if (pipe2(ends, O_NONBLOCK) != 0 || dup2(ends[0], 70) < 0 || dup2(ends[1], 71) < 0)
        exit(1);
    if (read(70, text, sizeof text) != -1 || write(71, "one\0two, cut", 7) != 7 || read(70, text, sizeof text) != 7)
        exit(1);
    if (writev(71, (struct iovec[]){{"ab", 2}, {"cde", 3}}, 2) != 5)
        exit(1);
    bind(-1, (void *)&(struct sockaddr_in){AF_INET, htons(8080), {htonl(INADDR_LOOPBACK)}}, sizeof(struct sockaddr_in));
    bind(-1, (void *)&(struct sockaddr_un){AF_UNIX, "/no/socket"}, sizeof(struct sockaddr_un));
}

static void children(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    pid_t forked = fork();
    if (forked == 0)
        _exit(0);
    pid_t borrowing = vfork();
    if (borrowing == 0)
        _exit(0);
    waitpid(forked, NULL, 0);
    waitpid(borrowing, NULL, 0);
    printf("%d %d\n", forked, borrowing);
}

int main(void)
{
    files();
    children();
    signal(SIGUSR1, SIG_IGN);
    mmap((void *)0x10000000, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    nanosleep(&(struct timespec){0, 20000000}, NULL);
    syscall(SYS_chdir, "/no/such/directory");
    syscall(400, 1L, 2L, 3L, 4L, 5L, 6L);
    for (int which = 0; which < 3; which++)
        branch_to_call(which == 1 ? 027 : -7, which);
    char *many[41] = {0};
    for (int index = 0; index < 40; index++)
        many[index] = "x";
    execv("/no/program", (char *[]){"a", "b c", NULL});
    execv("/no/program", many);
    return 0;
}
