// usage: structs N
// Calls load() N times with a struct that holds text and a float, and prints nanoseconds a call.
#include <stdlib.h>
#include <string.h>

#include "timing.h"

struct shipment {
    long number;
    const char *port;
    char carrier[16];
    double tonnes;
    int seals[4];
};

static const char *const PORTS[] = {"Rotterdam", "Port of Singapore", "Valparaiso", "Durban", "Los Angeles", "Busan",
                                    "Tema"};
static const char CARRIERS[][16] = {"Northern Line", "Albatross", "Blue Funnel"};

#define PICK(list, number) (list)[(number) % (sizeof(list) / sizeof *(list))]

__attribute__((noipa)) long load(const struct shipment *cargo)
{
    return cargo->number * 1000003;
}

int main(int argc, char **argv)
{
    long calls = argc > 1 ? atol(argv[1]) : 1;
    struct shipment cargo = {0};
    double start = nanoseconds();
    for (; cargo.number < calls; cargo.number++) {
        cargo.port = PICK(PORTS, cargo.number);
        memcpy(cargo.carrier, PICK(CARRIERS, cargo.number), sizeof cargo.carrier);
        cargo.tonnes = cargo.number % 4000 / 8.0;
        load(&cargo);
    }
    print_cost(start, calls);
    return 0;
}
