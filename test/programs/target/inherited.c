// Writes all that it inherited to the file that its first argument names. The file appears only when it is whole.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DESCRIPTORS = 1024
};

__attribute__((noipa)) void finish(void)
{
}

int main(int argc, char **argv)
{
    static int flags[DESCRIPTORS];
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        flags[descriptor] = fcntl(descriptor, F_GETFL);

    FILE *out = fopen("draft", "w"), *status = fopen("/proc/self/status", "r");
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        if (flags[descriptor] >= 0)
            fprintf(out, "descriptor %d: %o\n", descriptor, flags[descriptor]);
    for (int i = 2; i < argc; i++)
        fprintf(out, "argument [%s]\n", argv[i]);
    for (char **entry = environ; *entry; entry++)
        fprintf(out, "variable [%s]\n", *entry);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        getrlimit(resource, &limit);
        fprintf(out, "limit %d: %ld %ld\n", resource, (long)limit.rlim_cur, (long)limit.rlim_max);
    }
    for (char line[256]; fgets(line, sizeof line, status);)
        if (!strncmp(line, "SigBlk", 6) || !strncmp(line, "SigIgn", 6) || !strncmp(line, "Umask", 5))
            fputs(line, out);
    // gdbserver turns address randomisation off, as GDB does.
    fprintf(out, "personality %x\n", personality(0xffffffff) & ~ADDR_NO_RANDOMIZE);
    fclose(out);
    finish();
    return rename("draft", argv[1]);
}
