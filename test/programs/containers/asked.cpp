// Containers with known contents, for expressions to ask of; and some that are corrupt, or change while they are read.
#include <atomic>
#include <bitset>
#include <chrono>
#include <cstring>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <variant>
#include <vector>

using namespace std;
using namespace std::chrono_literals;

enum class Tier { Free, Paid };
struct Account { int balance; vector<string> tags; };
struct Queue : list<int> { int limit = 9; };
struct Link { int depth; unique_ptr<Link> next; };

struct Request {
    int id;
    string user;
    map<string, string> headers;
    unordered_map<int, Account> accounts;
    map<Tier, int> quotas;
    multimap<int, int> repeats;
    set<int> seen;
    forward_list<int> path;
    Queue queue;
    vector<bool> flags;
    vector<int> sizes;
    optional<int> retries;
    optional<Account> owner;
    optional<string> note;
    shared_ptr<Account> payer;
    variant<int, string> answer;
    chrono::milliseconds timeout;
    chrono::duration<double> elapsed;
    chrono::hours forever;
    chrono::system_clock::time_point sent;
    unique_ptr<Link> links;
    optional<optional<int>> nested{in_place};
    bitset<3> bits{6};
};

#define SITE(declaration) __attribute__((noinline)) void declaration { asm volatile("" : : "r"(&it) : "memory"); }
SITE(handle(const Request &it))
SITE(cyclic(const list<int> &it))
SITE(corrupt(const map<int, string> &it))
SITE(changing(const map<int, string> &it))

static void ask() {
    Request first{1, "ann", {{"ann", "self"}, {"host", "a.example"}}, {{7, {70, {"old", "vip"}}}}, {{Tier::Paid, 50}},
                  {{1, 10}, {1, 11}}, {3, 5}, {4, 5, 6}, {{8, 9}}, {true, false, true}, {2, 4}, 0, Account{12, {}}, "hi",
                  make_shared<Account>(Account{99, {"x"}}), "yes", 1500ms, 0.25s, chrono::hours::max(),
                  chrono::system_clock::time_point(1700000000500ms)};
    for (int depth = 3; depth > 0; depth--) first.links.reset(new Link{depth, std::move(first.links)});
    handle(first);
    handle(Request{2, "bob", {{"host", "b.example"}}});
}

static void damage() {
    auto *circle = new list<int>{1, 2, 3};
    // Both libraries begin a node with its two links.
    void **second = (void **)&*next(circle->begin()) - 2, **first = (void **)&circle->front() - 2;
    second[0] = second[1] = first;
    cyclic(*circle);

    alignas(8) char garbage[sizeof(map<int, string>)];
    for (int byte : {0x11, 0xff}) {
        memset(garbage, byte, sizeof garbage);
        corrupt(*(map<int, string> *)garbage);
    }
}

static void race() {
    map<int, string> shared;
    atomic<bool> isOver;
    atomic<long> changes;
    thread writer([&] {
        for (unsigned i = 0; !isOver; i++, changes++) {
            int key = i * 2654435761u % 61;
            if (!shared.erase(key)) shared[key] = string(10 + key, 'x');
        }
    });
    for (int i = 0; i < 2000; i++) {
        for (long before = changes; i % 500 == 0 && changes == before;) this_thread::yield();
        changing(shared);
    }
    isOver = true;
    writer.join();
}

int main() {
    ask();
    damage();
    race();
}
