// Calls every form of new and delete. With -DREPLACED, the plain ones are the program's own, and put a header first.
#include <cstdint>
#include <cstdlib>
#include <new>

#define CASE static __attribute__((noinline)) void

static void *volatile kept;
static volatile size_t huge = SIZE_MAX / 4;
static constexpr std::align_val_t ALIGNMENT{64};

#ifdef REPLACED
static constexpr size_t HEADER = 16;

static __attribute__((noinline)) void *with_header(size_t size)
{
    char *block = static_cast<char *>(malloc(size + HEADER));
    return block ? block + HEADER : throw std::bad_alloc();
}

// The compiler may inline delete, and never new.
__attribute__((noipa)) void *operator new(size_t size) { return with_header(size); }
void operator delete(void *block) noexcept { free(block ? static_cast<char *>(block) - HEADER : nullptr); }
#endif

CASE by_new()
{
    kept = operator new(1000);
    operator delete(kept);
    kept = operator new(1000);
    operator delete(kept, 1000);
    kept = operator new(1000, std::nothrow);
    operator delete(kept, std::nothrow);
    kept = operator new(101);
}

CASE by_array_new()
{
    kept = operator new[](1000);
    operator delete[](kept);
    kept = operator new[](1000);
    operator delete[](kept, 1000);
    kept = operator new[](1000, std::nothrow);
    operator delete[](kept, std::nothrow);
    kept = operator new[](102);
}

CASE by_aligned_new()
{
    kept = operator new(1000, ALIGNMENT);
    operator delete(kept, ALIGNMENT);
    kept = operator new(1000, ALIGNMENT);
    operator delete(kept, 1000, ALIGNMENT);
    kept = operator new(1000, ALIGNMENT, std::nothrow);
    operator delete(kept, ALIGNMENT, std::nothrow);
    kept = operator new(103, ALIGNMENT);
}

CASE by_aligned_array_new()
{
    kept = operator new[](1000, ALIGNMENT);
    operator delete[](kept, ALIGNMENT);
    kept = operator new[](1000, ALIGNMENT);
    operator delete[](kept, 1000, ALIGNMENT);
    kept = operator new[](1000, ALIGNMENT, std::nothrow);
    operator delete[](kept, ALIGNMENT, std::nothrow);
    kept = operator new[](104, ALIGNMENT);
}

CASE by_empty_new()
{
    kept = operator new[](0);
    kept = operator new(1);
}

CASE by_failing()
{
    try {
        kept = operator new(huge);
    } catch (std::bad_alloc &) {
        kept = operator new(105);
    }
}

int main()
{
    by_failing();
    by_new();
    by_array_new();
    by_aligned_new();
    by_aligned_array_new();
    by_empty_new();
}
