int plugin_scale(int factor, const char *unit);

int calls = 40;

__attribute__((noipa)) static int local_step(int step)
{
    int doubled = 2 * step;
    calls += doubled;
    return plugin_scale(doubled, "größe");
}

int main(void)
{
    local_step(1);
    local_step(2);
    return 0;
}
