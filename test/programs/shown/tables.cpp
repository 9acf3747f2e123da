// Values that a column, a cell or an expression could mistake for others.
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

using namespace std;
using namespace std::chrono_literals;
template <class T> using Boxed = unique_ptr<T>;

struct Row {
    int id;
    map<string, int> names;
    map<long, optional<string>> notes;
    multimap<int, int> repeats;
    vector<optional<int>> marks;
    optional<string> note;
    chrono::milliseconds wait;
    chrono::duration<double> share;
    chrono::system_clock::time_point at;
};

__attribute__((noinline)) void look(const Row &it) { asm volatile("" : : "r"(&it) : "memory"); }
__attribute__((noinline)) void deep(const Boxed<Boxed<Boxed<long>>> &it) { asm volatile("" : : "r"(&it) : "memory"); }

int main() {
    look({1, {{"=a\"\\\033[2J", 1}, {"host", 2}, {"\xff", 3}}, {{-7, "null"}, {8, nullopt}}, {{1, 10}, {1, 11}},
          {4, nullopt}, "null", 1500ms, 0.25s, chrono::system_clock::time_point(1700000000500ms)});
    look({2, {}, {}, {}, {}, nullopt, 0ms, 1e12s, chrono::system_clock::time_point::max()});
    deep(make_unique<Boxed<Boxed<long>>>(make_unique<Boxed<long>>(make_unique<long>(5))));
}
