// Classes that their names do not tell: one whose name another file has too, and one within a function.
#include "twins.h"

namespace {
struct Impl : Job { long count = 7; };
}

Job *volatile seen;
__attribute__((noinline)) void look(Job *job) { seen = job; }

Job *local_job(int) {
    struct Local : Job { int step = 9; };
    return new Local;
}

int main() {
    look(new Impl);
    look(other_job());
    look(local_job(0));
}
