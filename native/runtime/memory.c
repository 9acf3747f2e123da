// The memory that a run maps. The runtime keeps the list itself, so that whoever cleans up needs nothing of the host's.
#include "../common/sockets.h"
#include "threads.h"

#include <linux/fcntl.h>
#include <linux/mman.h>
#include <x86gprintrin.h>

enum {
    MOST_AREAS = 1 << 15
};

static struct area {
    uint64_t start;
    uint64_t size;
} areas[MOST_AREAS] LARGE_TABLE;
static uint32_t area_count;

// The host puts small tables here, and so spares a remote call for each. None is taken back.
uint8_t table_room[TABLE_ROOM_SIZE] LARGE_TABLE __attribute__((aligned(WORD)));
uint64_t table_room_used;

// At `place` if that is not zero. The host fills it from outside, so code is never writable here.
long map_area(uint64_t place, uint64_t size, int protection)
{
    if (area_count == MOST_AREAS)
        return -ENOMEM;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED_NOREPLACE : 0);
    long start = SYSTEM_CALL(__NR_mmap, place, size, protection, flags, -1);
    if (start > 0)
        areas[area_count++] = (struct area){start, size};
    return start;
}

long unmap_area(uint64_t start)
{
    for (struct area *area = areas; area < areas + area_count; area++) {
        if (area->start != start)
            continue;
        struct area found = *area;
        *area = areas[--area_count];
        return SYSTEM_CALL(__NR_munmap, found.start, found.size);
    }
    return -ENOENT;
}

// ---- The shared buffer. Its place is reserved first, since trampolines hold its address.

static enum {
    BUFFER_ABSENT,
    BUFFER_INHERITED,
    // Forks do not get it.
    BUFFER_OWN
} buffer_state;

long reserve_buffer(uint64_t size)
{
    long start = SYSTEM_CALL(__NR_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (start < 0)
        return start;
    settings.control = (struct control *)start;
    settings.buffer_size = size;
    buffer_state = BUFFER_INHERITED;
    return start;
}

// A child that is not followed has something else there, if anything.
static bool has_buffer(void)
{
    return buffer_state == BUFFER_INHERITED || (buffer_state == BUFFER_OWN && gate.has_own_buffer);
}

static long map_buffer(long descriptor)
{
    if (descriptor < 0)
        return descriptor;
    struct control *start = settings.control;
    uint64_t size = settings.buffer_size;
    long result = SYSTEM_CALL(__NR_mmap, start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor);
    SYSTEM_CALL(__NR_close, descriptor);
    if (result < 0)
        return result;
    SYSTEM_CALL(__NR_madvise, start, size, MADV_DONTDUMP);
    gate.has_own_buffer = true;
    if (!settings.follows_forks && SYSTEM_CALL(__NR_madvise, start, size, MADV_DONTFORK) == 0)
        buffer_state = BUFFER_OWN;
    return 0;
}

// The guardian holds every thread while these two have descriptors open, so the program never sees those.
long map_buffer_by_path(const char *path)
{
    return map_buffer(SYSTEM_CALL(__NR_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC));
}

static const uint64_t GUARDIAN_PATIENCE_TICKS = 1UL << 31;

// One call opens and closes the sockets, so none stays if the guardian dies. `waiting_call` is a harmless system call.
long map_buffer_from_channel(struct channel *channel, long waiting_call)
{
    int ends[2] = {0};
    long result = SYSTEM_CALL(__NR_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends);
    if (result < 0)
        return result;
    STORE(channel->socket, ends[1]);
    for (uint64_t start = __rdtsc(); !LOAD(channel->is_answered) && __rdtsc() - start < GUARDIAN_PATIENCE_TICKS;)
        SYSTEM_CALL(waiting_call);
    STORE(channel->socket, NO_SOCKET);

    struct passed_descriptor rights = {0};
    struct message_header message = {.control = (uint64_t)&rights, .control_size = sizeof rights};
    result = SYSTEM_CALL(__NR_recvmsg, ends[0], &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    SYSTEM_CALL(__NR_close, ends[0]);
    SYSTEM_CALL(__NR_close, ends[1]);
    if (result < 0)
        return result;
    return map_buffer(rights.kind == SCM_RIGHTS ? rights.descriptor : -EMFILE);
}

// Gives back the buffer's pages, and leaves something harmless for a thread that is still writing a record.
long go_inert(void)
{
    STORE(gate.writers, NULL);
    if (!has_buffer())
        return 0;
    buffer_state = BUFFER_INHERITED;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    return SYSTEM_CALL(__NR_mmap, settings.control, settings.buffer_size, PROT_READ | PROT_WRITE, flags, -1);
}

// All but the runtime itself, once no thread is in the run's code. A runtime that `stays` is of no run any more.
long unmap_everything(bool stays)
{
    settings.patch_sets = NULL;
    unmap_threads();
    if (has_buffer())
        SYSTEM_CALL(__NR_munmap, settings.control, settings.buffer_size);
    buffer_state = BUFFER_ABSENT;
    while (area_count > 0)
        unmap_area(areas[0].start);
    settings.run = stays ? 0 : settings.run;
    return 0;
}
