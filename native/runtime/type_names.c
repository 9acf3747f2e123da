// Demangles the name of a C++ type at a hit, since a glob must be tested there against types that no file need list.
// It knows the part of the Itanium ABI's grammar that thrown types use.
#include "runtime.h"

enum {
    NAME_SLOTS = 256,
    LONGEST_NAME = 496,
    LONGEST_MANGLED = 256,
    MOST_SUBSTITUTIONS = 32,
    DEEPEST_TYPE = 8,
    DECIMAL = 10,
    HASH_FOLD = 32,
};

// A slot is written once, so a pointer to its text stays good.
struct name_slot {
    uint64_t hash;
    bool is_ready;
    bool is_understood;
    char text[LONGEST_NAME];
};

static struct name_slot name_slots[NAME_SLOTS] LARGE_TABLE;

struct demangler {
    const char *in;
    char *out;
    uint16_t length;
    uint16_t depth;
    uint16_t substitution_count;
    // Parts of the output, which `S_`, `S0_` and so on repeat.
    struct {
        uint16_t start, end;
    } substitutions[MOST_SUBSTITUTIONS];
    bool has_failed;
};

// The runtime is not relocated, so these tables hold no pointers.
static const struct {
    char code;
    char name[sizeof "unsigned long long"];
} BUILTIN_TYPES[] = {
    {'v', "void"},        {'w', "wchar_t"},
    {'b', "bool"},        {'c', "char"},
    {'a', "signed char"}, {'h', "unsigned char"},
    {'s', "short"},       {'t', "unsigned short"},
    {'i', "int"},         {'j', "unsigned int"},
    {'l', "long"},        {'m', "unsigned long"},
    {'x', "long long"},   {'y', "unsigned long long"},
    {'n', "__int128"},    {'o', "unsigned __int128"},
    {'f', "float"},       {'d', "double"},
    {'e', "long double"},
};

static const struct {
    char code;
    char name[sizeof "std::basic_string"];
} ABBREVIATIONS[] = {
    {'t', "std"},          {'a', "std::allocator"}, {'b', "std::basic_string"}, {'s', "std::string"},
    {'i', "std::istream"}, {'o', "std::ostream"},   {'d', "std::iostream"},
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool take(struct demangler *state, const char *expected)
{
    uint64_t length = 0;
    for (; expected[length]; length++)
        if (state->in[length] != expected[length])
            return false;
    state->in += length;
    return true;
}

static void put_character(struct demangler *state, char character)
{
    if (state->length + 1 < LONGEST_NAME)
        state->out[state->length++] = character;
    else
        state->has_failed = true;
}

static void put(struct demangler *state, const char *text)
{
    while (*text)
        put_character(state, *text++);
}

static void remember(struct demangler *state, uint16_t start)
{
    if (state->substitution_count == MOST_SUBSTITUTIONS)
        return;
    state->substitutions[state->substitution_count].start = start;
    state->substitutions[state->substitution_count++].end = state->length;
}

// Whether a list goes on. Its end is taken.
static bool goes_on(struct demangler *state)
{
    return !state->has_failed && !take(state, "E");
}

static void identifier(struct demangler *state)
{
    uint32_t length = 0;
    while (is_digit(*state->in) && length < LONGEST_MANGLED)
        length = length * DECIMAL + (uint32_t)(*state->in++ - '0');
    for (state->has_failed |= length == 0; length > 0 && *state->in; length--)
        put_character(state, *state->in++);
    state->has_failed |= length > 0;
}

// After the `S`.
static void substitution(struct demangler *state)
{
    for (uint64_t index = 0; index < COUNT_OF(ABBREVIATIONS); index++) {
        if (*state->in == ABBREVIATIONS[index].code) {
            state->in++;
            put(state, ABBREVIATIONS[index].name);
            return;
        }
    }
    char digit = *state->in;
    uint32_t index = is_digit(digit) ? 1 + digit - '0' : digit >= 'A' && digit <= 'Z' ? 1 + DECIMAL + digit - 'A' : 0;
    state->in += index > 0;
    state->has_failed |= !take(state, "_") || index >= state->substitution_count;
    if (state->has_failed)
        return;
    for (uint16_t at = state->substitutions[index].start; at < state->substitutions[index].end; at++)
        put_character(state, state->out[at]);
}

// The source does not spell out the standard libraries' inline namespaces, nor the tags of an ABI.
static void component(struct demangler *state, uint16_t start)
{
    if (take(state, "3__1") || take(state, "7__cxx11") || take(state, "4__fs"))
        return;
    if (state->length > start)
        put(state, "::");
    take(state, "L");
    if (take(state, "12_GLOBAL__N_1"))
        put(state, "(anonymous namespace)");
    else
        identifier(state);
    for (uint16_t end = state->length; take(state, "B"); state->length = end)
        identifier(state);
}

// NOLINTBEGIN(misc-no-recursion): DEEPEST_TYPE bounds it.
static void type(struct demangler *state);

// After the `L`.
static void literal(struct demangler *state)
{
    bool is_true = take(state, "b1");
    if (is_true || take(state, "b0")) {
        put(state, is_true ? "true" : "false");
    } else if (*state->in >= 'a' && *state->in <= 'z') {
        state->in++;
    } else {
        put(state, "(");
        type(state);
        put(state, ")");
    }
    if (take(state, "n"))
        put(state, "-");
    while (is_digit(*state->in))
        put_character(state, *state->in++);
    state->has_failed |= !take(state, "E");
}

// Up to and with its `E`. The members of a pack stand in the list as any others do.
static void type_list(struct demangler *state)
{
    uint16_t start = state->length;
    for (uint32_t open = 1; open > 0 && !state->has_failed;) {
        if (take(state, "E")) {
            open--;
        } else if (take(state, "J")) {
            open++;
        } else {
            if (state->length > start)
                put(state, ", ");
            if (take(state, "L"))
                literal(state);
            else
                type(state);
        }
    }
}

// After the `I`.
static void template_arguments(struct demangler *state)
{
    put(state, "<");
    type_list(state);
    put(state, state->out[state->length - 1] == '>' ? " >" : ">");
}

// It is written after what the output has from `start` on. Gives whether the whole is new, and not a substitution.
static bool name(struct demangler *state, uint16_t start)
{
    bool is_nested = take(state, "N");
    if (is_nested)
        take(state, "K");
    bool is_in_std = state->in[0] == 'S' && state->in[1] == 't';
    bool is_new = !take(state, "S");
    if (!is_new)
        substitution(state);
    if (is_new || is_in_std) {
        component(state, start);
        is_new = true;
    }
    for (bool has_more = is_nested ? goes_on(state) : *state->in == 'I'; has_more; is_new = true) {
        if (is_new)
            remember(state, start);
        if (take(state, "I"))
            template_arguments(state);
        else
            component(state, start);
        has_more = is_nested && goes_on(state);
    }
    return is_new;
}

// After the `Z`: a class that is declared in a function.
static void local_name(struct demangler *state, uint16_t start)
{
    name(state, start);
    if (take(state, "vE")) {
        put(state, "()");
    } else if (!take(state, "E")) {
        put(state, "(");
        type_list(state);
        put(state, ")");
    }
    name(state, start);
    if (state->in[0] == '_' && is_digit(state->in[1]))
        state->in += 2;
}

static bool builtin_type(struct demangler *state)
{
    for (uint64_t index = 0; index < COUNT_OF(BUILTIN_TYPES); index++) {
        if (*state->in == BUILTIN_TYPES[index].code) {
            state->in++;
            put(state, BUILTIN_TYPES[index].name);
            return true;
        }
    }
    return false;
}

static void type(struct demangler *state)
{
    state->has_failed |= state->depth == DEEPEST_TYPE;
    if (state->has_failed || builtin_type(state))
        return;
    uint16_t start = state->length;
    bool is_new = true;
    const char *suffix = take(state, "P") ? "*" : take(state, "R") ? "&" : take(state, "K") ? " const" : NULL;
    state->depth++;
    if (suffix) {
        type(state);
        put(state, suffix);
    } else if (take(state, "Z")) {
        local_name(state, start);
    } else {
        is_new = name(state, start);
    }
    state->depth--;
    if (is_new)
        remember(state, start);
}
// NOLINTEND(misc-no-recursion)

static void fill(struct name_slot *slot, const char *mangled)
{
    struct demangler state = {.in = mangled, .out = slot->text};
    // gcc marks the types that are private to one file.
    take(&state, "*");
    type(&state);
    slot->is_understood = !state.has_failed && *state.in == 0;
    STORE(slot->is_ready, true);
}

// Gives the address of the name as the source has it, or else `mangled` itself.
uint64_t demangle_type(uint64_t mangled)
{
    char text[LONGEST_MANGLED];
    uint64_t size = capture_text((uint8_t *)text, mangled, sizeof text);
    if (size & STATUS_SHORT || text[size - 1] != 0)
        return mangled;
    uint64_t hash = 0;
    for (uint64_t at = 0; at < size; at++)
        hash = (hash ^ hash >> HASH_FOLD ^ (uint8_t)text[at]) * GOLDEN_RATIO;
    hash |= 1;
    // A slot that another thread is still filling is passed over, so nothing waits.
    for (uint64_t step = 0; step < NAME_SLOTS; step++) {
        struct name_slot *slot = &name_slots[(hash / 2 + step) % NAME_SLOTS];
        if (LOAD(slot->hash) == 0 && SWAP_IF(slot->hash, 0, hash))
            fill(slot, text);
        if (LOAD(slot->hash) == hash && LOAD(slot->is_ready))
            return slot->is_understood ? (uint64_t)slot->text : mangled;
    }
    return mangled;
}
