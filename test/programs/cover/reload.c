// Copies each library that it is given to one place, and opens and closes it there.
#include <dlfcn.h>
#include <stdio.h>

static void copy(const char *from, const char *to)
{
    FILE *in = fopen(from, "r");
    FILE *out = fopen(to, "w");
    for (int byte; (byte = getc(in)) != EOF;)
        putc(byte, out);
    fclose(in);
    fclose(out);
}

int main(int count, char **arguments)
{
    for (int index = 2; index < count; index++) {
        copy(arguments[index], arguments[1]);
        dlclose(dlopen(arguments[1], RTLD_NOW));
    }
    return 0;
}
