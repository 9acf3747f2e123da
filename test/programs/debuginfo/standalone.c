// For linking statically, and with musl.
#include <string.h>
#include <unistd.h>

__thread int calls = 7;
const char *volatile text = "a text of the program's own";

__attribute__((noipa)) void failed(long length)
{
    calls += length;
}

int main(void)
{
    close(-1);
    failed(strlen(text));
    return 0;
}
