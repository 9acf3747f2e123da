#include "twins.h"

namespace {
struct Impl : Job { double weight = 2.5; };
}

Job *other_job() { return new Impl; }
