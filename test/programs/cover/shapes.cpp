// Each line that ends in "ran" or "never" says what its coverage must be, however it is optimised.
#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <vector>

namespace shapes {
volatile int seen;

template <typename T, int Scale> T scaled(T value)
{
    seen = Scale; // ran
    return value * Scale;
}

static inline void note_small(int area)
{
    std::printf("small %d\n", area); // ran
}

static inline void note_huge(int area)
{
    std::printf("huge %d\n", area); // never
}

void check(int area)
{
    if (area > 1000)
        note_huge(area);
    if (area < 10)
        note_small(area);
    if (area == 12)
        throw std::runtime_error("a dozen"); // ran
}

void check(const char *name)
{
    std::puts(name); // never
}
}

int main(int count, char **)
{
    std::vector<int> areas{count, 6 * count, 4 * count};
    std::sort(areas.begin(), areas.end(), [](int a, int b) {
        shapes::seen = a; // ran
        return a < b;
    });
    for (int area : areas) {
        try {
            shapes::check(shapes::scaled<int, 2>(area));
        } catch (const std::logic_error &) {
            std::puts("illogical"); // never
        } catch (const std::exception &error) {
            std::puts(error.what()); // ran
        }
    }
    if (count > 5)
        std::printf("%f\n", shapes::scaled<double, 3>(count)); // never
}
