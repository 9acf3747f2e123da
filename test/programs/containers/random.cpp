// Fills each standard container at random from a seed, prints it as JSON, and passes it to `look`.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <forward_list>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <random>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

using namespace std;

static mt19937 dice;
static size_t below(size_t bound) { return dice() % bound; }

struct Order { int id; string customer; };
struct alignas(32) Wide { long weight; };
template <class T> concept Map = requires { typename T::mapped_type; };
template <class T> concept Range = requires(T t) { t.begin(); } && !is_same_v<T, string> && !is_same_v<T, string_view>;

template <class T> struct Make;
template <class T> static T make(size_t size = below(4)) { return Make<T>::of(size); }
template <integral T> struct Make<T> { static T of(size_t) { return is_same_v<T, bool> ? below(2) : T(dice()); } };
template <> struct Make<string> {
    static string of(size_t) {
        string text;
        for (size_t left = below(40); left > 0; left--) text += below(20) ? string(1, 'a' + below(26)) : "é";
        return text;
    }
};
template <> struct Make<Order> { static Order of(size_t) { return {make<int>(), make<string>()}; } };
template <> struct Make<Wide> { static Wide of(size_t) { return {make<int>()}; } };
template <class... T> struct Make<tuple<T...>> { static tuple<T...> of(size_t) { return {make<T>()...}; } };
template <class T> struct Make<optional<T>> { static optional<T> of(size_t n) { return n ? optional(make<T>()) : nullopt; } };
template <class T> struct Make<unique_ptr<T>> { static auto of(size_t n) { return n ? make_unique<T>(make<T>()) : nullptr; } };
template <class T> struct Make<shared_ptr<T>> { static auto of(size_t n) { return n ? make_shared<T>(make<T>()) : nullptr; } };
template <class A, class B> struct Make<variant<A, B>> {
    static variant<A, B> of(size_t) { return below(2) ? variant<A, B>(make<A>()) : make<B>(); }
};
template <Range T> struct Make<T> {
    static T of(size_t size) {
        T all;
        // Erasing moves a deque's start, and leaves a tree or a table as no run of insertions would.
        size_t erased = below(size + 1);
        for (size_t i = 0; i < size + erased; i++) {
            if constexpr (Map<T>) all.emplace(make<typename T::key_type>(), make<typename T::mapped_type>());
            else if constexpr (requires { all.before_begin(); }) all.push_front(make<typename T::value_type>());
            else all.insert(all.end(), make<typename T::value_type>());
        }
        if constexpr (!requires { all.before_begin(); })
            while (all.size() > size) all.erase(all.begin());
        return all;
    }
};

template <class T> static void print(const T &value) {
    if constexpr (is_same_v<T, bool>) cout << boolalpha << value;
    else if constexpr (integral<T>) cout << +value;
    else if constexpr (is_same_v<T, string> || is_same_v<T, string_view>) cout << '"' << value << '"';
    else if constexpr (is_same_v<T, filesystem::path>) print(value.string());
    else if constexpr (is_same_v<T, Order>) cout << "{\"id\":" << value.id << ",\"customer\":\"" << value.customer << "\"}";
    else if constexpr (is_same_v<T, Wide>) cout << "{\"weight\":" << value.weight << "}";
    else if constexpr (Range<T>) {
        const char *comma = "";
        cout << (Map<T> ? "{" : "[");
        for (const typename T::value_type &item : value) {
            cout << comma;
            comma = ",";
            if constexpr (Map<T>) cout << '"' << item.first << "\":", print(item.second);
            else print(item);
        }
        cout << (Map<T> ? "}" : "]");
    } else if constexpr (requires { *value; }) value ? print(*value) : void(cout << "null");
    else if constexpr (requires { value.index(); }) visit([](const auto &held) { print(held); }, value);
    else if constexpr (requires { value.count(); }) cout << chrono::nanoseconds(value).count();
    else if constexpr (requires { value.load(); }) print(value.load());
    else apply([](const auto &first, const auto &...rest) { cout << "[", print(first), ((cout << ",", print(rest)), ...), cout << "]"; }, value);
}

template <class T> __attribute__((noinline)) void look(const T &value) { asm volatile("" : : "r"(&value) : "memory"); }
template <class T> static void show(const T &value) { print(value), cout << "\n", look(value); }
template <class... T> static void showEach(size_t size) { (show(make<T>(size)), ...); }

int main(int, char **arguments) {
    dice.seed(atoi(arguments[1]));
    for (size_t size : {size_t(0), size_t(1), 2 + below(10), 20 + below(100), size_t(1500)}) {
        showEach<string, vector<int>, vector<bool>, vector<string>, deque<short>, deque<Order>, list<string>, list<Wide>,
                 forward_list<int>, set<int>, multiset<string>, unordered_set<string>, map<int, short>, map<string, Order>,
                 unordered_map<string, vector<string>>, unordered_map<int, Wide>, map<int, map<int, optional<string>>>,
                 tuple<int, string, bool>, optional<Order>, unique_ptr<Order>, vector<shared_ptr<list<int>>>,
                 variant<int, string>>(size);
        auto numbers = make<vector<int>>(size);
        show(span(numbers));
        show(string_view(make<string>()));
        show(array<string, 6>{make<string>(), make<string>()});
        show(filesystem::path("/srv") / make<string>());
        show(chrono::milliseconds(below(100000)));
        show(atomic<int>(make<int>()));
    }
}
