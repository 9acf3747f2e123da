// handle() ends in a jump to serve().
static volatile int total;

__attribute__((noipa)) int work(int id)
{
    return total += id;
}

__attribute__((noipa)) int serve(int id)
{
    work(id);
    return -id;
}

__attribute__((noipa)) int handle(int id)
{
    total++;
    return serve(id);
}

int main(void)
{
    for (int id = 0; id < 4; id++)
        handle(id);
    return 0;
}
