// Containers with more items than a walk visits. In each, the even number 2n or the name "key2n" has the value n.
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

using namespace std;

struct ByLastDigit {
    bool operator()(int a, int b) const { return make_pair(a % 10, a) < make_pair(b % 10, b); }
};

struct Large {
    map<int, int> ordered;
    map<string, int, greater<>> named;
    set<long> members;
    unordered_map<int, int> hashed;
    unordered_map<string, int> hashedNames;
    map<int, int, ByLastDigit> custom;
    unordered_set<int> none;
    // Its size says three.
    map<int, int, ByLastDigit> *damaged = new map<int, int, ByLastDigit>{{1, 1}, {2, 2}};
};

__attribute__((noinline)) void look(const Large &it, int key, const string &name) {
    asm volatile("" : : "r"(&it), "r"(key), "r"(&name) : "memory");
}

int main() {
    auto &it = *new Large;
    for (int n = -100; n < 70000; n++) {
        it.ordered[2 * n] = it.hashed[2 * n] = it.custom[2 * n] = n;
        it.named["key" + to_string(2 * n)] = it.hashedNames["key" + to_string(2 * n)] = n;
        it.members.insert(2 * n);
    }
    it.hashedNames["a key of several words, é"] = 7;
    // Both libraries end a map with its size.
    ++((size_t *)(it.damaged + 1))[-1];
    for (int key : {-200, -201, 0, 77777, 100000, 139998, 139999}) look(it, key, "key" + to_string(key));
}
