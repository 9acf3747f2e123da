// State variables of which each thread has its own. One that is zero takes no room.
#include "runtime.h"

enum {
    VARIABLE_BITS = 16,
    WAYS = 16,
    TID_SHIFT = 32,
};

static struct variable {
    uint64_t owner;
    uint64_t value;
} variables[1 << VARIABLE_BITS] LARGE_TABLE;

static struct variable *candidate(uint64_t owner, uint32_t way)
{
    return &variables[((owner * GOLDEN_RATIO >> (64 - VARIABLE_BITS)) + way) % (1 << VARIABLE_BITS)];
}

static struct variable *find(uint64_t owner)
{
    for (uint32_t way = 0; way < WAYS; way++)
        if (LOAD(candidate(owner, way)->owner) == owner)
            return candidate(owner, way);
    return NULL;
}

// `takes_from_dead` costs a system call for each that it looks at.
static struct variable *claim(uint64_t owner, bool takes_from_dead)
{
    for (uint32_t way = 0; way < WAYS; way++) {
        struct variable *variable = candidate(owner, way);
        uint64_t found = LOAD(variable->owner);
        bool is_free = found == 0 || (takes_from_dead && SYSTEM_CALL(__NR_tkill, found >> TID_SHIFT, 0) == -ESRCH);
        if (is_free && SWAP_IF(variable->owner, found, owner))
            return variable;
    }
    return NULL;
}

// Sets the variable to `operand`, or adds that to it. Fails where there is no room.
struct outcome update_thread_variable(uint64_t tid, uint32_t number, uint64_t operand, bool adds)
{
    uint64_t owner = tid << TID_SHIFT | number;
    struct variable *variable = find(owner);
    uint64_t value = operand + (adds && variable ? variable->value : 0);
    if (value == 0) {
        if (variable)
            STORE(variable->owner, 0);
        return (struct outcome){0, true};
    }
    variable = variable ?: claim(owner, false) ?: claim(owner, true);
    if (variable)
        variable->value = value;
    return (struct outcome){value, variable != NULL};
}
