// A struct of many containers, and smart pointers to arrays.
#include <list>
#include <memory>
#include <string>

#define FIVE(x) std::list<std::string> x##1{"v"}, x##2{"v"}, x##3{"v"}, x##4{"v"}, x##5{"v"};
struct Crowded { FIVE(a) FIVE(b) FIVE(c) FIVE(d) FIVE(e) FIVE(f) };

std::shared_ptr<int[]> numbers(new int[3]{7, 8, 9});
std::wstring wide = L"hi";

__attribute__((noinline)) void look(Crowded &it) { asm volatile("" : : "r"(&it) : "memory"); }

int main() {
    Crowded it;
    look(it);
}
