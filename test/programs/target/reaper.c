// usage: reaper COMMAND...
//
// Runs the command and prints its pid. Every orphan of the command becomes a child of this process, so none can hide in
// a session of its own. Exits when the last has ended, with the command's status as a shell gives it.
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return 125;
    pid_t command = fork();
    if (command == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execv(argv[1], argv + 1);
        _exit(127);
    }
    dprintf(STDOUT_FILENO, "%d\n", command);
    int status, result = 125;
    for (pid_t ended; (ended = wait(&status)) > 0;)
        if (ended == command)
            result = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return result;
}
