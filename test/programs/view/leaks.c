// One large block comes first, and then many small ones that weigh four times as much in all. None is released.
#include <stdlib.h>

#define COPIES 500

__attribute__((noipa)) char *copy(size_t size)
{
    char *volatile text = malloc(size);
    return text;
}

int main(void)
{
    copy(2000);
    for (int i = 0; i < COPIES; i++)
        copy(i == 321 ? 515 : 15);
    return 0;
}
