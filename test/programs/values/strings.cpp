#include <string>
#include <string_view>

extern "C" __attribute__((noinline)) size_t serve(const std::string &path, std::string_view view)
{
    __asm__ volatile("" : : "r"(&path), "r"(view.data()), "r"(view.size()) : "memory");
    return path.size();
}

int main()
{
    for (std::string path : {"/api/users/a-name-too-long-to-be-small.json", "/index", ""})
        serve(path, std::string_view(path).substr(0, 4));
}
