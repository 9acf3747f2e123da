// Two functions with the same code, which gcc or the linker may fold into one.
volatile long total;

__attribute__((noinline)) static long read_cost(long bytes)
{
    return total += bytes * 7; // in the first
}

__attribute__((noinline)) static long write_cost(long packets)
{
    return total += packets * 7;
}

int main(int argc, char **argv)
{
    return read_cost(argc) + write_cost(argc + 1) == 0;
}
