// Built with several NAMEs and SIZEs, it has different functions at the same addresses.
#include <stdlib.h>

static void *volatile kept;

static __attribute__((noipa)) void NAME(void) { kept = malloc(SIZE); }

void plugin_work(void)
{
    NAME();
    kept = NULL;
}
