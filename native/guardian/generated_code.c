// Looks at the executable memory that belongs to no library, for calls that would get round the signal guard.
#include "../common/signal_calls.h"
#include "guardian.h"

#include <linux/elf.h>
#include <linux/fcntl.h>

enum {
    PAGES_A_QUESTION = 512,
    // In an entry of /proc/PID/pagemap, the bits from here up say that the page is swapped out, or present.
    PAGE_STATE_SHIFT = 62,
    // A file's pages may have been written through another mapping. A larger one may be mostly holes, which reading
    // fills.
    LARGEST_FILE_READ_WHOLE = 1 << 20,
    COMPARED_SIZE = 16,
};

static const struct mapping *searched;
static bool (*is_hooked)(uint64_t address);

// This run's runtime makes such calls, and so does one that an earlier run had to leave. Its code ends its mapping.
static bool is_known(uint64_t address)
{
    uint8_t found[COMPARED_SIZE];
    uint8_t own[COMPARED_SIZE];
    uint64_t counterpart = process.runtime.runtime_data - (searched->end - address);
    return is_in_runtime(address) || is_hooked(address) ||
           (is_in_runtime(counterpart) && READ(found, address) && READ(own, counterpart) &&
            same_bytes(found, own, sizeof own));
}

static bool is_of_library(const struct mapping *mapping)
{
    if (!mapping->inode)
        return mapping->start == process.vdso.start;
    const struct mapping *first = mapping;
    while (first > process.mappings && (first->inode != mapping->inode || first->offset > 0))
        first--;
    char magic[SELFMAG];
    return first->inode == mapping->inode && READ(magic, first->start) && same_bytes(magic, ELFMAG, SELFMAG);
}

// A JIT reserves far more than it has written.
static uint64_t search_mapping(long pagemap)
{
    struct generated_code code = {read_memory, is_known};
    uint64_t states[PAGES_A_QUESTION] = {0};
    bool is_whole = searched->inode && searched->end - searched->start <= LARGEST_FILE_READ_WHOLE;
    uint64_t found = 0;
    for (uint64_t start = searched->start; start < searched->end && !found; start += COUNT_OF(states) * PAGE_SIZE) {
        uint64_t count = min((searched->end - start) / PAGE_SIZE, COUNT_OF(states));
        bool reads_all = is_whole || SYSTEM_CALL(__NR_pread64, pagemap, states, count * WORD,
                                                 start / PAGE_SIZE * WORD) != (long)(count * WORD);
        for (uint64_t index = 0; index < count && !found; index++)
            if (reads_all || states[index] >> PAGE_STATE_SHIFT)
                found = signal_call_in_page(&code, start + index * PAGE_SIZE);
    }
    return found;
}

uint64_t find_generated_signal_call(bool (*has_hook)(uint64_t address))
{
    is_hooked = has_hook;
    if (process.mapping_count == 0)
        read_mappings();
    long pagemap = open_in_process("/proc/%/task/%/pagemap", O_RDONLY);
    uint64_t found = 0;
    for (searched = process.mappings; searched < process.mappings + process.mapping_count && !found; searched++)
        if (searched->is_executable && !is_of_library(searched))
            found = search_mapping(pagemap);
    SYSTEM_CALL(__NR_close, pagemap);
    return found;
}
