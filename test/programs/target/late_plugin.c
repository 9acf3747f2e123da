__attribute__((noipa)) int late_work(int round, const char *from)
{
    return round * 1000003 + from[0];
}

__attribute__((constructor)) static void start(void)
{
    late_work(0, "constructor");
}
