// Any number of threads may be writing code at once, each making a page writable for a moment. So code is written only
// through the kernel, where a page that another has just shut gives an error and no fault.
#include "runtime.h"

#include <linux/fcntl.h>
#include <linux/mman.h>

enum {
    MOST_ATTEMPTS = 1000
};

static long protect(const struct code_mapping *mapping, uint64_t start, uint64_t size, int extra_protection)
{
    return SYSTEM_CALL(__NR_mprotect, start, size, mapping->protection | extra_protection);
}

long protect_code(const struct code_mapping *mapping, int extra_protection)
{
    return protect(mapping, mapping->start, mapping->size, extra_protection);
}

// A page that is writable already is the program's doing, or another thread's, and is left so.
static long write_unprotected(const struct code_mapping *mapping, uint64_t address, const uint8_t *bytes,
                              uint64_t length)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        if (copy_by_kernel((void *)address, (uint64_t)bytes, length))
            return 0;
        uint64_t start = address - address % PAGE_SIZE;
        uint64_t size = address + length - start;
        long error = protect(mapping, start, size, PROT_WRITE);
        // A mapping of huge pages cannot be split, nor can any once the process has all that it may.
        if (error)
            error = protect(mapping, start = mapping->start, size = mapping->size, PROT_WRITE);
        if (error)
            return error;
        bool is_written = copy_by_kernel((void *)address, (uint64_t)bytes, length);
        protect(mapping, start, size, 0);
        if (is_written)
            return 0;
    }
    return -EFAULT;
}

// The kernel lets a debugger write to code that cannot be made writable.
static bool write_as_debugger(uint64_t address, const uint8_t *bytes, uint64_t length)
{
    long memory = SYSTEM_CALL(__NR_openat, AT_FDCWD, "/proc/thread-self/mem", O_WRONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    bool is_written = SYSTEM_CALL(__NR_pwrite64, memory, bytes, length, address) == (long)length;
    SYSTEM_CALL(__NR_close, memory);
    return is_written;
}

// A program may have forbidden itself writable code.
long write_code(const struct code_mapping *mapping, uint64_t address, const uint8_t *bytes, uint64_t length)
{
    long error = write_unprotected(mapping, address, bytes, length);
    return error && !write_as_debugger(address, bytes, length) ? error : 0;
}
