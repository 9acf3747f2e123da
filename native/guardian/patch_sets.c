// A run's patch sets, as the process's memory describes them, and the threads that stand in their way. The program can
// write to those tables, so their sizes are checked.
#include "../common/patches.h"
#include "guardian.h"

enum {
    MOST_ENTRIES = 1 << 24,
    MOST_SETS = 1 << 16,
    SHORTEST_RUN = 20 * MICROSECOND,
    LONGEST_RUN = 20 * MILLISECOND,
};

static const void *load_table(const void *address, uint64_t count, uint64_t size)
{
    void *table = count <= MOST_ENTRIES ? allocate(count * size) : NULL;
    return table && read_memory(table, (uint64_t)address, count * size) ? table : NULL;
}

struct loaded_set *load_set(uint64_t address, bool with_points)
{
    struct loaded_set *loaded = allocate(sizeof *loaded);
    struct patch_set *set = loaded ? &loaded->set : NULL;
    if (!set || !READ(*set, address))
        return fail(FAILURE_TABLES, process.pid, 0), NULL;
    loaded->address = address;
    if (!with_points)
        set->point_count = set->entrance_count = 0;
    set->patches = load_table(set->patches, set->patch_count, sizeof *set->patches);
    set->points = load_table(set->points, set->point_count, sizeof *set->points);
    set->entrances = load_table(set->entrances, set->entrance_count, sizeof *set->entrances);
    return set->patches && set->points && set->entrances ? loaded : (fail(FAILURE_TABLES, process.pid, 0), NULL);
}

bool load_listed_sets(struct loaded_set **first)
{
    uint64_t address = 0;
    *first = NULL;
    if (!READ(address, process.runtime.settings + offsetof(struct settings, patch_sets)))
        return fail(FAILURE_ENDED, process.pid, 0);
    for (int count = 0; address && count < MOST_SETS; count++, first = &(*first)->next) {
        if (!(*first = load_set(address, false)))
            return false;
        address = (uint64_t)(*first)->set.next;
    }
    return true;
}

bool is_in_runtime(uint64_t pc)
{
    return pc >= process.runtime.runtime_start && pc < process.runtime.runtime_data;
}

bool is_in_sets(const struct loaded_set *sets, uint64_t pc)
{
    while (sets && (pc < sets->set.code_start || pc >= sets->set.code_end))
        sets = sets->next;
    return sets != NULL;
}

static bool read_code(const struct code_access *access, void *to, uint64_t from, uint64_t size)
{
    (void)access;
    return read_memory(to, from, size);
}

static long write_code(const struct code_access *access, uint64_t to, const void *from, uint64_t size)
{
    (void)access;
    return write_memory(to, from, size) ? 0 : -EACCES;
}

long change_set(const struct loaded_set *loaded, int patching)
{
    return change_patches(&(struct code_access){read_code, write_code, NULL}, &loaded->set, patching);
}

void touch_pages(const struct loaded_set *loaded)
{
    uint64_t page = 0;
    const struct patch *patches = loaded->set.patches;
    for (const struct patch *patch = patches; patch < patches + loaded->set.patch_count; patch++) {
        if (patch->address / PAGE_SIZE != page)
            write_memory(patch->address, patch->original, 1);
        page = patch->address / PAGE_SIZE;
    }
}

void move_thread(struct held *thread, struct found_frame *frames, uint64_t (*destination)(uint64_t pc))
{
    // A context that is diverted has the program's address, and the guard will look for its place when it is resumed.
    uint64_t pc = is_diverted(thread->registers.ss) ? 0 : destination(thread->registers.rip);
    if (pc) {
        thread->registers.rip = pc;
        set_registers(thread);
    }
    for (; frames; frames = frames->next) {
        struct sigcontext *saved = &frames->frame.context.uc_mcontext;
        pc = is_diverted(saved->ss) ? 0 : destination(saved->rip);
        frames->moved_from = pc ? saved->rip : 0;
        if (!pc)
            continue;
        saved->rip = pc;
        store_frame(frames);
    }
}

uint64_t off_island(const struct loaded_set *sets, uint64_t pc)
{
    for (; sets; sets = sets->next) {
        const struct patch *patch = sets->set.is_retired ? NULL : patch_at(&sets->set, pc);
        if (patch && patch->to_short_jump)
            return pc + patch->to_short_jump;
    }
    return 0;
}

uint64_t system_call_of(const struct held *thread)
{
    uint16_t opcode = 0;
    const struct registers *registers = &thread->registers;
    bool is_before_call = (int64_t)registers->orig_rax < 0 && READ(opcode, registers->rip) && opcode == SYSCALL_OPCODE;
    return is_before_call ? registers->rax : registers->orig_rax;
}

// It stops at any system call, so it cannot reach the kernel from the program's code while the guard is half out.
bool run_while(struct held *thread, bool (*must_run)(const struct held *thread), int64_t deadline)
{
    for (int64_t span = SHORTEST_RUN; thread->stop == STOP_INTERRUPTED && must_run(thread);) {
        if (clock_reading(MONOTONIC_CLOCK) > deadline)
            return true;
        uint64_t pc = thread->registers.rip;
        do
            resume(thread, PTRACE_SYSCALL);
        while (await_stop(thread, span) != STOP_TIMED_OUT && thread->stop != STOP_ENDED && must_run(thread) &&
               clock_reading(MONOTONIC_CLOCK) < deadline);
        // On a busy machine it may not have had a turn at all.
        if (thread->stop != STOP_ENDED && settle(thread) && thread->registers.rip == pc)
            span = (int64_t)min(2 * span, LONGEST_RUN);
    }
    return thread->stop == STOP_TIMED_OUT;
}
