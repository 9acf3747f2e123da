// Takes its arguments in turn: `touch` or `rename` changes its own file, `close` unloads the last library, and any other is a
// library to load and call.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

__attribute__((noipa)) long tenfold(long value)
{
    return value * 10;
}

int main(int count, char **arguments)
{
    void *library = NULL;
    for (int index = 1; index < count; index++) {
        if (strcmp(arguments[index], "touch") == 0)
            utimensat(AT_FDCWD, arguments[0], NULL, 0);
        else if (strcmp(arguments[index], "rename") == 0)
            rename(arguments[0], "renamed");
        else if (strcmp(arguments[index], "close") == 0)
            dlclose(library);
        else if ((library = dlopen(arguments[index], RTLD_NOW)))
            ((long (*)(long))dlsym(library, "count"))(tenfold(index));
    }
}
