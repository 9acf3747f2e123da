// Gives each thread memory of its own, which starts as zeros even where the thread has the id of one that has ended.
// Nothing is told of a thread's end, so it is the start of the next that is noticed.
#include "tables.h"
#include "threads.h"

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
    ((struct thread_memory *)in_tables(writer->memory))->tid = 0;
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

static void begin_thread(struct thread_memory *own, const struct writer *writer)
{
    struct tables *tables = settings.tables;
    free_variables(own);
    uint64_t *end = (uint64_t *)own + tables->thread_size / WORD;
    for (uint64_t *word = end - tables->scalars_size / WORD; word < end; word++)
        *word = 0;
    own->serial = INCREMENT(tables->thread_count) + 1;
    own->tid = writer->owner & TID_MASK;
    own->pid = writer->pid;
    own->writer = settings.first_writer + (uint32_t)(writer - settings.writers);
    // A row has the hits of one thread.
    own->epoch = 0;
    own->is_aggregating = false;
}

struct thread_memory *own_memory(struct writer *writer)
{
    struct tables *tables = settings.tables;
    uint32_t births = LOAD(tables->births);
    if (writer->births == births)
        return in_tables(writer->memory);
    notice_if_child();
    struct row *room = writer->memory ? NULL : allocate_row(&tables->threads, tables->thread_size);
    if (room)
        writer->memory = offset_in_tables(room);
    if (!writer->memory)
        return NULL;
    struct thread_memory *own = in_tables(writer->memory);
    if (own->tid != (writer->owner & TID_MASK) || own->pid != writer->pid)
        begin_thread(own, writer);
    writer->births = births;
    return own;
}
