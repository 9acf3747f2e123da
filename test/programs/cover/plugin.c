static int base;

__attribute__((constructor)) static void open_shop(void)
{
    base = 5;
}

__attribute__((destructor)) static void close_shop(void)
{
    base = 0;
}

int holiday(void)
{
    return 50;
}

int discount(int day)
{
    if (day == 0)
        return holiday();
    if (day == 6)
        return 2 * base;
    return base;
}
