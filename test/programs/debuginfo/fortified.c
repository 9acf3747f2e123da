#include <stdio.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    char buffer[8];
    (void)arguments;
    for (int descriptor = -3; descriptor < 0; descriptor += count)
        printf("%zd\n", read(descriptor, buffer, sizeof buffer));
    return 0;
}
