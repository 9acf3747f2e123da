// Finds the unwind data of a library that was loaded after the run began, through the list that the loader keeps for
// debuggers. Every read is checked, since another thread may be changing that list.
#include "unwind_rule.h"

#include <link.h>

enum {
    MOST_LIBRARIES = 4096,
    MOST_DYNAMIC_ENTRIES = 1024
};

#define READ(object, address) (read_bytes(&(object), (uint64_t)(address), sizeof(object)) == sizeof(object))

// Where the first segment of this type is, in the module whose ELF header is at `start`. Zero where it has none.
static uint64_t find_segment(uint64_t start, uint32_t type)
{
    Elf64_Ehdr header;
    if (!READ(header, start) || header.e_ident[EI_MAG0] != ELFMAG0 || header.e_ident[EI_MAG1] != ELFMAG1)
        return 0;
    uint64_t bias = header.e_type == ET_DYN ? start : 0;
    for (unsigned index = 0; index < header.e_phnum; index++) {
        Elf64_Phdr segment;
        if (!READ(segment, start + header.e_phoff + index * sizeof segment))
            return 0;
        if (segment.p_type == type)
            return bias + segment.p_vaddr;
    }
    return 0;
}

static const struct link_map *first_library(void)
{
    uint64_t dynamic = find_segment(settings.modules[0].start, PT_DYNAMIC);
    for (unsigned index = 0; index < MOST_DYNAMIC_ENTRIES; index++) {
        Elf64_Dyn entry;
        struct r_debug list;
        if (!READ(entry, dynamic + index * sizeof entry) || entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_DEBUG && READ(list, entry.d_un.d_ptr))
            return list.r_map;
    }
    return 0;
}

uint64_t late_unwind_index(uint64_t pc)
{
    uint64_t nearest = 0;
    struct link_map library = {.l_next = (struct link_map *)first_library()};
    for (unsigned count = 0; count < MOST_LIBRARIES && READ(library, library.l_next); count++)
        if (library.l_addr <= pc && library.l_addr > nearest)
            nearest = library.l_addr;
    return find_segment(nearest, PT_GNU_EH_FRAME);
}
