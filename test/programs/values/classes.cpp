// Passes C++ classes and containers to functions of their own.
#include "keep.h"

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace shop
{
enum class Color {
    Red,
    Green
};
int opened = 9;
std::atomic<short> visitors{12};
std::atomic<bool> closing{true};

struct Named {
    std::string name = "bob";
    int id = 1;
};
struct Priced {
    double price = 1.5;
};
struct Item : Named, Priced {
    int id = 2;
    Color color = Color::Green;
    static int made;
    CALLED int restock(int amount);
};
int Item::made = 3;

int Item::restock(int amount)
{
    KEEP(this);
    return id + amount + made;
}

struct Root {
    int root = 4;
    virtual ~Root() = default;
};
struct Left : virtual Root {
    int left = 5;
};
struct Right : virtual Root {
    int right = 6;
};
struct Diamond : Left, Right {
    int own = 7;
};

using Owned = std::unique_ptr<Item>;

struct Tree {
    int n;
    std::vector<Tree> children;
};
} // namespace shop

using namespace shop;

CALLED void inherits(const Diamond &diamond, const Right *right, const Item *item, const Priced *priced,
                     const Item *none)
{
    KEEP(priced);
    KEEP(none);
    KEEP(&diamond);
    KEEP(right);
    KEEP(item);
}

CALLED void refers(int &number, const char *&text, double &&temporary)
{
    KEEP(&number);
    KEEP(&text);
    KEEP(&temporary);
}

CALLED void texts(int n, const std::string &text, std::string_view view, std::string copy)
{
    KEEP(n);
    KEEP(&text);
    KEEP(view.data());
    KEEP(view.size());
    KEEP(&copy);
}

CALLED void holds(const std::vector<int> &numbers, const std::vector<std::string> &names,
                  const std::vector<Item> &items, const std::vector<std::vector<short>> &rows,
                  const std::vector<long> &many, const std::array<int, 3> &fixed, const Tree &tree)
{
    KEEP(numbers.size() + names.size() + items.size() + rows.size() + many.size() + fixed[0] + tree.n);
}

CALLED void owns(const Owned &owned, const std::shared_ptr<Diamond> &shared, const Owned &empty,
                 const std::unique_ptr<int, void (*)(void *)> &freed)
{
    KEEP(owned->id + shared->own + !empty + *freed);
}

int main()
{
    Item item;
    item.restock(10);
    Diamond diamond;
    inherits(diamond, &diamond, &item, &item, nullptr);
    owns(std::make_unique<Item>(), std::make_shared<Diamond>(), nullptr, {new int(8), operator delete});
    int number = 11;
    const char *text = "referred";
    refers(number, text, 2.5);

    int n = 0;
    for (const std::string &each :
         {std::string("bob"), std::string(40, 'x'), std::string("a\0b", 3), std::string(), std::string(300, 'y')})
        texts(n++, each, std::string_view(each).substr(0, 2), each);

    Tree tree{0, {}};
    for (int level = 1; level <= 10; level++)
        tree = Tree{level, {tree}};
    holds({1, 2, 3}, {"short", std::string(20, 'l')}, {item, item}, {{1}, {}, {2, 3}}, std::vector<long>(1000, 8),
          {4, 5, 6}, tree);
}
