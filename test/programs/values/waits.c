// Waits for a line, within a call whose argument is by then in no register. Then makes the same call again.
#include "keep.h"

#include <unistd.h>

CALLED void await_line(void)
{
    char byte;
    KEEP(write(STDOUT_FILENO, "waiting\n", 8));
    KEEP(read(STDIN_FILENO, &byte, 1));
}

CALLED void serve(int ticket)
{
    KEEP(ticket);
    await_line();
    KEEP(0); // served
}

int main(int argc, char **argv)
{
    serve(argc);
    serve(argc + 1);
}
