// The associative arrays and state variables of which each thread has its own. An entry that is zero takes no room.
#include "tables.h"

static unsigned class_of(uint64_t size)
{
    uint64_t units = (size + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT;
    return units <= 1 ? 0 : 64 - __builtin_clzl(units - 1);
}

static void free_row(struct thread_memory *own, struct row *row)
{
    uint32_t *first = &own->free_rows[class_of(row->size) % ROW_CLASSES];
    row->hash = *first;
    *first = offset_in_tables(row);
}

static struct row *take_row(struct thread_memory *own, uint64_t size)
{
    unsigned class = class_of(size);
    if (class >= ROW_CLASSES)
        return NULL;
    if (!own->free_rows[class])
        return allocate_row(&settings.tables->variables, (uint64_t)ROW_ALIGNMENT << class);
    struct row *row = in_tables(own->free_rows[class]);
    own->free_rows[class] = row->hash;
    return row;
}

void free_variables(struct thread_memory *own)
{
    struct table *table = &own->variables;
    uint32_t *slots = in_tables(table->slots);
    for (uint32_t index = 0; table->count > 0 && index <= table->mask; index++) {
        if (!slots[index])
            continue;
        free_row(own, in_tables(slots[index]));
        slots[index] = 0;
        table->count--;
    }
}

// The key ends at `key_end`. The value is a text of up to `limit` bytes, or with no limit one word.
void look_up_variable(struct thread_memory *own, const uint64_t *key, const uint64_t *key_end, void *to, uint64_t limit)
{
    uint64_t words = key_end - key;
    const uint32_t *slot = find_slot(own->variables, key, words, hash_of(key, words));
    if (!slot)
        return (void)(*(uint64_t *)to = 0);
    const struct text_value *value = (const void *)(((const struct row *)in_tables(*slot))->words + words);
    copy_bytes(to, value, words_of_value(value, limit) * WORD);
}

// Says whether there was room.
bool update_variable(struct thread_memory *own, const uint64_t *key, const uint64_t *key_end, const void *from,
                     uint64_t limit)
{
    struct arena *arena = &settings.tables->variables;
    uint64_t words = key_end - key;
    uint32_t hash = hash_of(key, words);
    uint32_t *slot = find_slot(own->variables, key, words, hash);
    struct row *row = slot ? in_tables(*slot) : NULL;
    uint64_t value_size = words_of_value(from, limit) * WORD;
    uint64_t size = sizeof *row + words * WORD + value_size;
    bool is_zero = *(const uint64_t *)from == 0;
    if (row && (is_zero || row->size < size)) {
        remove_slot(&own->variables, slot);
        free_row(own, row);
        row = NULL;
    }
    if (is_zero)
        return true;
    if (!row && make_room(&own->variables, arena) && (row = take_row(own, size)))
        insert_row(&own->variables, row, key, words, hash);
    if (row)
        copy_bytes(row->words + words, from, value_size);
    else
        INCREMENT(arena->drops);
    return row;
}

// Sets a state variable to `operand`, or adds that to it. Fails where there is no room. `id` is zero outside a
// goroutine.
struct outcome update_thread_variable(struct writer *writer, uint32_t number, uint64_t operand, bool adds,
                                      uint64_t goroutine, uint64_t id)
{
    struct thread_memory *own = own_memory(writer);
    uint64_t key = STATE_VARIABLE_KEY + number;
    uint64_t value = 0;
    if (!own || !swap_goroutine_variables(own, goroutine, id))
        return (struct outcome){0, false};
    if (adds)
        look_up_variable(own, &key, &key + 1, &value, 0);
    value += operand;
    bool has_room = update_variable(own, &key, &key + 1, &value, 0);
    swap_goroutine_variables(own, goroutine, id);
    return (struct outcome){value, has_room};
}
