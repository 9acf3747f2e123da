// A goroutine's `self->` variables go with it from thread to thread. For the length of a hit they change places with
// the thread's, so whatever works on a thread's memory serves for both.
#include "tables.h"

enum {
    BRANCH_BITS = 2
};

// One for each `runtime.g`, or task of tokio's, that has a variable set. They are in a tree that the hash of the
// address leads through. One that is vacated stays where it is, for any task whose path passes it, so the tree needs no
// lock.
struct goroutine_memory {
    // Zero while it is vacant.
    uint64_t address;
    uint64_t id;
    int32_t pid;
    bool is_swapped;
    uint32_t branches[1 << BRANCH_BITS];
    struct table variables;
    uint64_t scalars[];
};

static struct goroutine_memory *make_memory(int32_t pid, uint64_t address)
{
    struct arena *arena = &settings.tables->variables;
    struct goroutine_memory *memory = (void *)allocate_row(arena, sizeof *memory + settings.tables->scalars_size);
    if (memory) {
        memory->address = address;
        memory->pid = pid;
    }
    return memory;
}

static struct goroutine_memory *memory_of(int32_t pid, uint64_t address)
{
    struct goroutine_memory *made = NULL;
    struct goroutine_memory *vacant = NULL;
    uint32_t *link = &settings.tables->goroutines;
    for (uint64_t path = (address + (uint64_t)pid) * GOLDEN_RATIO;; path <<= BRANCH_BITS) {
        if (!LOAD(*link)) {
            if (!made && vacant && SWAP_IF(vacant->address, 0, address))
                return vacant;
            made = made ?: make_memory(pid, address);
            if (!made || SWAP_IF(*link, 0, offset_in_tables(made)))
                return made;
        }
        struct goroutine_memory *found = in_tables(LOAD(*link));
        uint64_t owner = LOAD(found->address);
        if (owner == address && found->pid == pid)
            return found;
        if (!vacant && !owner && found->pid == pid)
            vacant = found;
        link = &found->branches[path >> (64 - BRANCH_BITS)];
    }
}

// Called before a hit uses the variables, and again after. An `id` of zero is no goroutine. False where there is no
// room.
bool swap_goroutine_variables(struct thread_memory *own, uint64_t address, uint64_t id)
{
    if (!id)
        return true;
    struct goroutine_memory *memory = memory_of(own->pid, address);
    if (!memory)
        return false;
    bool is_new = memory->id != id;
    memory->id = id;
    struct table threads = own->variables;
    own->variables = memory->variables;
    memory->variables = threads;
    if (is_new)
        free_variables(own);
    uint64_t count = settings.tables->scalars_size / WORD;
    uint64_t *scalars = (uint64_t *)own + settings.tables->thread_size / WORD - count;
    uint64_t set = memory->variables.count;
    for (uint64_t index = 0; index < count; index++) {
        uint64_t word = scalars[index];
        scalars[index] = is_new ? 0 : memory->scalars[index];
        memory->scalars[index] = word;
        set |= word;
    }
    memory->is_swapped = !memory->is_swapped;
    if (!memory->is_swapped && !set)
        STORE(memory->address, 0);
    return true;
}
