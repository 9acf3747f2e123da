// Gives each thread memory of its own, which starts as zeros even where the thread has the id of one that has ended.
// Nothing is told of a thread's end, so it is the start of the next that is noticed.
#include "tables.h"
#include "threads.h"

enum {
    // So that at most about one memory in this many is left unused.
    MEMORIES_TRIED = 4,
    MEMORIES_TRIED_WHEN_FULL = 64,
};

// Before a system call that starts a thread or a process, whose fs base will be `thread_block`.
void expect_child(uint64_t thread_block)
{
    struct thread_slot *slot = thread_block ? slot_for(thread_block) : NULL;
    if (!slot)
        return;
    STORE(slot->parent_tid, kernel_tid());
    INCREMENT(settings.tables->births);
}

void forget_earlier_thread(void)
{
    struct writer *writer = find_writer(kernel_tid());
    if (!writer || !writer->memory)
        return;
    struct thread_memory *earlier = in_tables(writer->memory);
    SWAP_IF(earlier->tid, writer->owner & TID_MASK, 0);
    writer->births = 0;
}

void notice_if_child(void)
{
    struct thread_slot *slot = fs_base() ? slot_for(fs_base()) : NULL;
    if (!slot || !LOAD(slot->parent_tid) || slot->parent_tid == kernel_tid())
        return;
    STORE(slot->parent_tid, 0);
    forget_earlier_thread();
}

static uint32_t number_of(const struct writer *writer)
{
    return settings.first_writer + (uint32_t)(writer - settings.writers);
}

static void begin_thread(struct thread_memory *own, const struct writer *writer)
{
    struct tables *tables = settings.tables;
    free_variables(own);
    uint64_t *end = (uint64_t *)own + tables->thread_size / WORD;
    for (uint64_t *word = end - tables->scalars_size / WORD; word < end; word++)
        *word = 0;
    own->tid = writer->owner & TID_MASK;
    own->pid = writer->pid;
    own->writer = number_of(writer);
    // A row has the hits of one thread.
    own->epoch = 0;
    own->is_aggregating = false;
    STORE(own->serial, INCREMENT(tables->thread_count) + 1);
}

// Only within one process, since another may number its threads in a namespace of its own.
static bool take_if_ended(struct thread_memory *memory, int32_t pid)
{
    uint64_t serial = LOAD(memory->serial);
    uint32_t tid = LOAD(memory->tid);
    uint32_t index = LOAD(memory->writer) - settings.first_writer;
    if (!serial || !tid || memory->pid != pid || index >= WRITER_COUNT || SYSTEM_CALL(__NR_tkill, tid, 0) != -ESRCH ||
        !SWAP_IF(memory->serial, serial, 0))
        return false;
    SWAP_IF(settings.writers[index].memory, offset_in_tables(memory), 0);
    STORE(settings.writers[index].births, 0);
    return true;
}

// It comes with the rows that its arrays have had, so threads that come and go do not use those up either.
static struct thread_memory *find_ended(int32_t pid, uint64_t tries)
{
    struct tables *tables = settings.tables;
    uint64_t size = LOAD(tables->thread_size);
    uint64_t count = size ? min(LOAD(tables->threads.used), tables->threads.size) / size : 0;
    for (uint64_t tried = 0; tried < min(tries, count); tried++) {
        struct thread_memory *memory = in_tables(tables->threads.start + INCREMENT(tables->searched) % count * size);
        if (take_if_ended(memory, pid))
            return memory;
    }
    return NULL;
}

static struct thread_memory *take_memory(struct writer *writer)
{
    uint32_t offset = LOAD(writer->memory);
    struct thread_memory *memory = in_tables(offset);
    uint64_t serial = LOAD(memory->serial);
    if (offset && serial && LOAD(memory->writer) == number_of(writer) && SWAP_IF(memory->serial, serial, 0))
        return memory;
    memory = find_ended(writer->pid, MEMORIES_TRIED);
    if (!memory)
        memory = (void *)allocate_row(&settings.tables->threads, settings.tables->thread_size);
    return memory ? memory : find_ended(writer->pid, MEMORIES_TRIED_WHEN_FULL);
}

struct thread_memory *own_memory(struct writer *writer)
{
    struct tables *tables = settings.tables;
    uint32_t births = LOAD(tables->births);
    if (writer->births == births)
        return in_tables(writer->memory);
    notice_if_child();
    uint32_t offset = LOAD(writer->memory);
    struct thread_memory *own = in_tables(offset);
    if (!offset || own->tid != (writer->owner & TID_MASK) || own->pid != writer->pid) {
        own = take_memory(writer);
        STORE(writer->memory, own ? offset_in_tables(own) : 0);
        if (!own)
            return NULL;
        begin_thread(own, writer);
    }
    writer->births = births;
    return own;
}
