// loader LIBRARY WHEN: loads the library, and in its round has that say which handler SIGSEGV has.
#include "harm.h"
#include <dlfcn.h>
#include <signal.h>

TRACED long hot(long n)
{
    return n * 1000 + 1;
}

int main(int count, char **words)
{
    void *library = is(words[2], "before") ? dlopen(words[1], RTLD_NOW) : NULL;
    say_ready();
    REQUIRE(next_round());
    long sum = hot(1);
    REQUIRE((library = library ?: dlopen(words[1], RTLD_NOW)));
    long (*raw_call)(long, ...) = dlsym(library, "raw_call");
    void *ignoring[4] = {SIG_IGN}, *previous[4] = {SIG_DFL};
    raw_call(SIGSEGV, ignoring, previous, sizeof(long));
    printf("%ld %s\n", sum + hot(2), previous[0] == SIG_DFL ? "default" : "another");
}
