#include <stdlib.h>

void *volatile kept;

int main(void)
{
    kept = malloc(100);
    kept = realloc(kept, 300);
    free(kept);
    kept = calloc(5, 10);
}
