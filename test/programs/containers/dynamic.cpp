#include <memory>
#include <string>
#include <vector>

namespace geo {
struct Shape { int id = 1; virtual ~Shape() {} virtual int area() const { return 0; } };
struct Named { std::string name = "crate"; virtual ~Named() {} };
struct Circle : Shape { int radius = 2; int area() const override { return radius; } };
template <class T> struct Box : Named, Shape { T side = 3; int area() const override { return side; } };
struct Wire : virtual Shape { int gauge = 4; int area() const override { return gauge; } };
}
using namespace geo;

__attribute__((noinline)) void look(const Shape *shape) { asm volatile("" : : "r"(shape) : "memory"); }

__attribute__((noinline)) void each(std::vector<std::unique_ptr<Shape>> &shapes) {
    for (auto &shape : shapes) look(shape.get());
}

int main() {
    std::vector<std::unique_ptr<Shape>> shapes;
    for (Shape *shape : std::vector<Shape *>{new Circle, new Box<int>, new Wire, new Shape, nullptr}) shapes.emplace_back(shape);
    each(shapes);
}
