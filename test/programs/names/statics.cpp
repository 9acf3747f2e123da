#include <string>

namespace store {
struct Base {
  int hidden = 1;
  static int shared;
  static const int limit = 40;
  static constexpr double ratio = 2.5;
};
struct Left : Base {};
struct Right : Base {};
struct Both : Left, Right {};

template <typename T> struct Pool : Base {
  int id = 3;
  static int hidden;
  static T live;
  static inline long made = sizeof(T);
  static thread_local int mine;
  static Pool spare;
  __attribute__((noinline)) long use() { return id + live + made + mine + hidden + shared + limit + ratio + spare.id; }
};
template <typename T> T Pool<T>::live = sizeof(T) * 10;
template <typename T> int Pool<T>::hidden = 2;
template <typename T> thread_local int Pool<T>::mine = 5;
template <typename T> Pool<T> Pool<T>::spare;
int Base::shared = 77;
} // namespace store

namespace {
struct Private {
  static int count;
  static const char *name;
};
int Private::count = 6;
const char *Private::name = "private";
} // namespace

using Alias = store::Pool<long>;
volatile long sink;

__attribute__((noinline)) void look(store::Pool<int> &small, const Alias *large, store::Both &both, std::string &text) {
  asm volatile("" : : "r"(&small), "r"(large), "r"(&both), "r"(&text), "r"(&Private::count), "r"(&Private::name) : "memory");
}

Private secret;

int main() {
  store::Pool<int> small;
  Alias large;
  store::Both both;
  std::string text;
  asm volatile("" : : "r"(&secret));
  look(small, &large, both, text);
  sink = small.use() + large.use();
}
