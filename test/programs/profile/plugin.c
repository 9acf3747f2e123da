// It is built stripped, so that `hidden` has no name.
static __attribute__((noipa)) void hidden(void)
{
    for (volatile int n = 0; n < 100000; n++)
        continue;
}

void plugin_work(void)
{
    hidden();
    __asm__ volatile("");
}
