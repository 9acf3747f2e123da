// A struct whose parts change their lengths, their keys and whether they can be read, from one call to the next.
#include <list>
#include <map>
#include <string>
#include <vector>

struct Point {
    short x;
    float y;
};

struct Route {
    long number;
    const char *name;
    Point corners[2];
    std::vector<Point> points;
    std::list<std::string> stops;
    std::map<std::string, int> fares;
};

__attribute__((noipa)) long travel(const Route *route)
{
    return route->number;
}

int main()
{
    const char *names[] = {"Größe \"XL\"", nullptr, (const char *)8};
    for (short call = 0; call < 12; call++) {
        Route route = {-call, names[call % 3], {{call, 0.1f}, {1, call / 4.0f}}};
        for (short at = 0; at < call % 4; at++) {
            route.points.push_back({short(call - at), 1.5f});
            route.stops.push_back(std::string(at + 1, 'a' + call));
            route.fares[std::to_string(call / 4 + at)] = call;
        }
        travel(&route);
    }
}
