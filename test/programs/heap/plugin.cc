#include <new>

static void *volatile kept;

static __attribute__((noinline)) void in_plugin()
{
    kept = new char[300];
    kept = operator new(33, std::align_val_t{64});
}

static __attribute__((constructor)) void at_load()
{
    kept = new char[77];
}

extern "C" void plugin_work()
{
    in_plugin();
    kept = nullptr;
}
