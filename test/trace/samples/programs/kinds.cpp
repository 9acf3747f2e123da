#include <string>
#include <vector>

struct Shape {
    unsigned sides : 4, filled : 1;
    virtual ~Shape() {}
};

struct Tile : virtual Shape {
    std::string label = "slate";
    std::vector<short> marks{3, -1};
    union {
        int whole = 7;
        float part;
    };
    long double area = 2.5;
    Tile *next = this;
};

__attribute__((noipa)) bool lay(const Tile &tile, float angle) { return tile.sides > angle; }

int main()
{
    Tile tile;
    tile.sides = 6;
    tile.filled = 1;
    return !lay(tile, 1.5);
}
