// Forks as many children as its argument says, one after another, and each calls `work`. After a tenth of them, and
// after the last, it prints how many kilobytes of anonymous memory its own parent has resident.
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int work(int round)
{
    return round + 1;
}

static void print_parents_memory(void)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", getppid());
    FILE *status = fopen(line, "r");
    for (long kilobytes; fgets(line, sizeof line, status);) {
        if (sscanf(line, "RssAnon: %ld", &kilobytes) == 1)
            printf("%ld\n", kilobytes);
    }
    fclose(status);
}

int main(int count, char **words)
{
    int rounds = count > 1 ? atoi(words[1]) : 0;
    for (int round = 1; round <= rounds; round++) {
        if (fork() == 0)
            _exit(work(round) == 0);
        wait(NULL);
        if (round == rounds / 10 || round == rounds)
            print_parents_memory();
    }
    return 0;
}
