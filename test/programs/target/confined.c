// Installs a seccomp filter that allows everything, prints "ready", and calls tick() at the end of its input.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>

__attribute__((noipa)) int tick(int value)
{
    return value * 1000003;
}

int main(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog filter = {1, &allow};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        return 2;
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return tick(0);
}
