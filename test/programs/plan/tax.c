// The library of till.c.
static int percent = 20;
long tax_collected;

void set_rate(int rate)
{
    percent = rate;
}

long with_tax(long amount)
{
    tax_collected += amount * percent / 100;
    return amount + amount * percent / 100;
}
