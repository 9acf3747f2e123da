int taxed;

int tax(int amount, int rate)
{
    int part = amount * rate / 100;
    taxed += part; // taxed
    return part;
}
