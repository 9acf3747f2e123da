// Another library's idea of a map.
namespace std {
template <class Key, class Value> struct map { void *root; long count; };
}

void take(const std::map<int, int> &it) {}
int main() { take({nullptr, 4}); }
