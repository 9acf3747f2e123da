// usage: plugins LIBRARY...
// Loads, calls and unloads each in turn. It fails unless they all take the same place.
#include <dlfcn.h>

int main(int count, char **paths)
{
    void (*first)(void) = 0;
    for (int index = 1; index < count; index++) {
        void *plugin = dlopen(paths[index], RTLD_NOW);
        void (*work)(void) = dlsym(plugin, "plugin_work");
        if (work != (first = first ? first : work))
            return 1;
        work();
        dlclose(plugin);
    }
    return 0;
}
