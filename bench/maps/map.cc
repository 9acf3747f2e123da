// usage: map CALLS   Passes a map of ten strings to `handle`, and times itself.
#include "../timing.h"
#include <cstdlib>
#include <map>
#include <string>

using Headers = std::map<std::string, std::string>;

__attribute__((noinline)) void handle(const Headers &headers)
{
    asm volatile("" : : "r"(&headers) : "memory");
}

int main(int, char **arguments)
{
    Headers headers;
    for (int i = 0; i < 10; i++)
        headers["x-header-" + std::to_string(i)] = "the value of header " + std::to_string(i);
    long calls = atol(arguments[1]);
    double start = nanoseconds();
    for (long i = 0; i < calls; i++)
        handle(headers);
    print_cost(start, calls);
}
