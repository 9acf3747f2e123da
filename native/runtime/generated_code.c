// Looks at memory that the program is about to make executable, for calls that would get round the signal guard.
#include "../common/signal_calls.h"
#include "guard.h"
#include "points.h"

#include <asm/stat.h>
#include <linux/elf.h>
#include <linux/mman.h>
#include <linux/stat.h>

enum {
    PAGES_A_QUESTION = 512,
    IS_RESIDENT = 1,
};

static bool is_hooked(uint64_t address)
{
    return entrance_of(address, 1U << POINT_SYSTEM_CALL);
}

// A JIT may make the same pages executable after each change, and the kernel takes several times as long to copy them.
static bool read_whole(void *to, uint64_t from, uint64_t size)
{
    return read_bytes(to, from, size) == size;
}

// What has just been written is resident. A JIT reserves far more, which reading would fill.
static bool holds_signal_call(uint64_t start, uint64_t size)
{
    struct generated_code code = {read_whole, is_hooked};
    uint8_t states[PAGES_A_QUESTION] = {0};
    for (uint64_t done = 0; done < size; done += sizeof states * PAGE_SIZE) {
        uint64_t length = min(size - done, sizeof states * PAGE_SIZE);
        long error = SYSTEM_CALL(__NR_mincore, start + done, length, states);
        // The program's call will fail too.
        if (error == -ENOMEM || error == -EINVAL)
            return false;
        for (uint64_t at = 0; at < length; at += PAGE_SIZE)
            if ((error || (states[at / PAGE_SIZE] & IS_RESIDENT)) && signal_call_in_page(&code, start + done + at))
                return true;
    }
    return false;
}

static bool is_elf(uint64_t start, uint64_t size)
{
    char magic[SELFMAG];
    return size > 0 && copy_by_kernel(magic, start, SELFMAG) && same_bytes(magic, ELFMAG, SELFMAG);
}

static bool test_file(uint64_t file, uint64_t offset, uint64_t size, bool (*test)(uint64_t start, uint64_t size))
{
    // To map a device may change its state.
    struct stat status = {0};
    SYSTEM_CALL(__NR_fstat, file, &status);
    if ((status.st_mode & S_IFMT) != S_IFREG || offset >= (uint64_t)status.st_size)
        return false;
    size = min(size, status.st_size - offset);
    // Huge pages are unmapped only whole, and must not be taken from those that the program's call will need.
    uint64_t block = status.st_blksize ?: PAGE_SIZE;
    uint64_t length = (size + block - 1) / block * block;
    long start = SYSTEM_CALL(__NR_mmap, NULL, length, PROT_READ, MAP_PRIVATE | MAP_NORESERVE, file, offset);
    if (start < 0)
        return false;
    bool result = test(start, size);
    SYSTEM_CALL(__NR_munmap, start, length);
    return result;
}

bool exposes_signal_call(const struct system_call *call)
{
    int number = (int)call->number;
    const struct {
        uint64_t start, size, protection, flags, file, offset;
    } *given = (const void *)call->arguments;
    bool is_protection = number == __NR_mprotect || number == __NR_pkey_mprotect;
    if ((!is_protection && number != __NR_mmap) || !(given->protection & PROT_EXEC) || !guard_is_in() ||
        (thread_marks() & MARK_AGENT))
        return false;
    if (is_protection)
        return holds_signal_call(given->start, given->size);
    // A library gets hooks of its own.
    return !(given->flags & MAP_ANONYMOUS) && !test_file(given->file, 0, PAGE_SIZE, is_elf) &&
           test_file(given->file, given->offset, given->size, holds_signal_call);
}
