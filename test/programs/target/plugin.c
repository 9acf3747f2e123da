__attribute__((noipa)) int plugin_scale(int factor, const char *unit)
{
    return factor * 1000003 + unit[0];
}
