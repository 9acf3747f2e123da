// A goroutine's `self->` variables go with it from thread to thread. For the length of a hit they change places with
// the thread's, so whatever works on a thread's memory serves for both.
#include "tables.h"

enum {
    BRANCH_BITS = 2
};

// One for each `runtime.g`, in a tree that the hash of its address leads through. Go never frees a `g`, but gives it
// to a later goroutine, so the tree only grows, and needs no lock.
struct goroutine_memory {
    uint64_t address;
    uint64_t id;
    int32_t pid;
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
    uint32_t *link = &settings.tables->goroutines;
    for (uint64_t path = (address + (uint64_t)pid) * GOLDEN_RATIO;; path <<= BRANCH_BITS) {
        if (!LOAD(*link)) {
            made = made ?: make_memory(pid, address);
            if (!made || SWAP_IF(*link, 0, offset_in_tables(made)))
                return made;
        }
        struct goroutine_memory *found = in_tables(LOAD(*link));
        if (found->address == address && found->pid == pid)
            return found;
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
    for (uint64_t index = 0; index < count; index++) {
        uint64_t word = scalars[index];
        scalars[index] = is_new ? 0 : memory->scalars[index];
        memory->scalars[index] = word;
    }
    return true;
}
