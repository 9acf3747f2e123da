// A library that the program is linked with.
#include <stdlib.h>

int early_result;

__attribute__((constructor)) static void start_early(void)
{
    if (getenv("NO_SUCH_VARIABLE"))
        early_result = 1; // never
    else
        early_result = 2; // ran
}
