// A list and an index that grow. With no memory left they end the process, as the JavaScript around them would.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static inline void *or_abort(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

static inline void *copy_of(const void *items, size_t size)
{
    return size == 0 ? NULL : memcpy(or_abort(malloc(size)), items, size);
}

// It starts as zeros.
#define LIST(type)                                                                                                     \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count;                                                                                                  \
        size_t room;                                                                                                   \
    }

static inline void *with_more_room(void *items, size_t *room, size_t item_size)
{
    *room = 2 * *room + 1;
    return or_abort(realloc(items, *room * item_size));
}

// The address of a new last item, which is still to be filled. The others may have moved.
#define APPEND(list)                                                                                                   \
    ({                                                                                                                 \
        if ((list).count == (list).room)                                                                               \
            (list).items = with_more_room((list).items, &(list).room, sizeof *(list).items);                           \
        &(list).items[(list).count++];                                                                                 \
    })

#define LAST(list) (&(list).items[(list).count - 1])

#define REMOVE(list, item) memmove(item, (item) + 1, (&(list).items[--(list).count] - (item)) * sizeof *(item))

// Gives a list that was copied as a struct items of its own.
#define UNSHARE(list) ((list).items = copy_of((list).items, ((list).room = (list).count) * sizeof *(list).items))

struct numbered {
    uint64_t wide;
    uint32_t narrow;
    // One more than its number, or zero in a free slot.
    uint32_t ordinal;
};

// Numbers keys from zero, in the order that they come. It starts as zeros.
struct numbering {
    struct numbered *slots;
    size_t size;
    uint32_t count;
};

static inline struct numbered *slot_for(const struct numbering *numbering, uint64_t wide, uint32_t narrow)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    enum {
        HALF_BITS = 32
    };
    for (size_t at = (wide * golden_ratio + narrow) * golden_ratio >> HALF_BITS;; at++) {
        struct numbered *slot = &numbering->slots[at & (numbering->size - 1)];
        if (slot->ordinal == 0 || (slot->wide == wide && slot->narrow == narrow))
            return slot;
    }
}

static inline void enlarge_numbering(struct numbering *numbering)
{
    struct numbering old = *numbering;
    numbering->size = old.size ? 2 * old.size : 4;
    numbering->slots = or_abort(calloc(numbering->size, sizeof *old.slots));
    for (size_t at = 0; at < old.size; at++)
        if (old.slots[at].ordinal != 0)
            *slot_for(numbering, old.slots[at].wide, old.slots[at].narrow) = old.slots[at];
    free(old.slots);
}

static inline uint32_t number_of(struct numbering *numbering, uint64_t wide, uint32_t narrow)
{
    if (numbering->count >= numbering->size / 2)
        enlarge_numbering(numbering);
    struct numbered *slot = slot_for(numbering, wide, narrow);
    if (slot->ordinal == 0)
        *slot = (struct numbered){wide, narrow, ++numbering->count};
    return slot->ordinal - 1;
}

// For a numbering that serves as a set, since numbers repeat after this. False where the key was not in it.
static inline bool forget(struct numbering *numbering, uint64_t wide, uint32_t narrow)
{
    struct numbered *slot = numbering->count > 0 ? slot_for(numbering, wide, narrow) : NULL;
    if (!slot || slot->ordinal == 0)
        return false;
    slot->ordinal = 0;
    numbering->count--;
    // Keys that had to pass this slot are placed again.
    for (size_t at = slot - numbering->slots + 1; (slot = &numbering->slots[at & (numbering->size - 1)])->ordinal;
         at++) {
        struct numbered moved = *slot;
        slot->ordinal = 0;
        *slot_for(numbering, moved.wide, moved.narrow) = moved;
    }
    return true;
}
