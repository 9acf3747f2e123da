// The memory of the process that a request is about.
#include "guardian.h"

#include <linux/fcntl.h>

enum {
    NOT_OPEN = -1,
    LINES_SIZE = 1 << 16,
    // The kernel's limit is 65,530 unless it has been raised, as databases do.
    MOST_MAPPINGS = 1 << 20,
    HEX_DIGIT_BITS = 4,
    FIRST_LETTER_DIGIT = 10,
};

struct process process;

void begin_process(const struct order *order)
{
    process =
        (struct process){.pid = order->pid, .memory = NOT_OPEN, .identity = order->identity, .runtime = order->runtime};
    process.vdso = (struct mapping){.start = order->identity.vdso_start, .end = order->identity.vdso_end};
}

void end_process(void)
{
    if (process.memory >= 0)
        SYSTEM_CALL(__NR_close, process.memory);
    process = (struct process){.pid = process.pid, .memory = NOT_OPEN};
}

// Once its main thread has ended, /proc shows a process's memory only under the others.
long open_in_process(const char *pattern, int flags)
{
    char path[PATH_SIZE];
    struct task_status status;
    int32_t tid = process.pid;
    if (!find_held(tid) && !read_task_status(process.pid, tid, &status))
        for (const int32_t *other = list_threads(process.pid); *other && !read_task_status(process.pid, tid, &status);)
            tid = *other++;
    return SYSTEM_CALL(__NR_openat, AT_FDCWD, format_path(path, pattern, process.pid, tid), flags | O_CLOEXEC);
}

static long memory(void)
{
    if (process.memory < 0)
        process.memory = open_in_process("/proc/%/task/%/mem", O_RDWR);
    if (process.memory == -EACCES || process.memory == -EPERM)
        fail(FAILURE_NO_PERMISSION, process.pid, 0);
    return process.memory;
}

uint64_t read_some(void *to, uint64_t from, uint64_t size)
{
    long count = SYSTEM_CALL(__NR_pread64, memory(), to, size, from);
    return count > 0 ? count : 0;
}

bool read_memory(void *to, uint64_t from, uint64_t size)
{
    return read_some(to, from, size) == size;
}

bool write_memory(uint64_t to, const void *from, uint64_t size)
{
    return SYSTEM_CALL(__NR_pwrite64, memory(), from, size, to) == (long)size;
}

// The memory file stays with the program for which it was opened, and reads as empty once that has gone.
bool is_same_program(void)
{
    uint64_t word = 0;
    return !process.identity.address || (READ(word, process.identity.address) && word == process.identity.word);
}

static uint64_t take_hex(const char **text)
{
    uint64_t number = 0;
    for (char digit; (digit = *(*text)++) != '-' && digit != ' ';)
        number = number << HEX_DIGIT_BITS | (digit <= '9' ? digit - '0' : digit - 'a' + FIRST_LETTER_DIGIT);
    return number;
}

#define STARTS_WITH(text, opening) same_bytes(text, opening, sizeof(opening) - 1)

static void add_mapping(const char *line, const char *end)
{
    struct mapping mapping = {.start = take_hex(&line)};
    mapping.end = take_hex(&line);
    mapping.is_executable = line[sizeof "rw" - 1] == 'x';
    line += sizeof "rwxp";
    mapping.offset = take_hex(&line);
    // The device.
    take_hex(&line);
    mapping.inode = number_at(line, DECIMAL);
    const char *name = NULL;
    bool is_file = false;
    for (; line < end; line++) {
        is_file |= *line == '/';
        name = *line == '/' || (!is_file && !name && *line == '[') ? line : name;
    }
    name = name ?: "";
    mapping.is_c_library =
        STARTS_WITH(name, "/libc.so") || STARTS_WITH(name, "/libc-2.") || STARTS_WITH(name, "/ld-musl-");
    if (STARTS_WITH(name, "[vdso]"))
        process.vdso = mapping;
    if (STARTS_WITH(name, "[stack]"))
        process.main_stack = mapping;
    if (process.mapping_count < MOST_MAPPINGS)
        process.mappings[process.mapping_count++] = mapping;
}

bool read_mappings(void)
{
    static char lines[LINES_SIZE];
    process.mappings = process.mappings ?: allocate(MOST_MAPPINGS * sizeof *process.mappings);
    process.mapping_count = 0;
    long file = open_in_process("/proc/%/task/%/maps", O_RDONLY);
    if (file == -EACCES)
        return fail(FAILURE_NO_PERMISSION, process.pid, 0);
    uint64_t kept = 0;
    for (long length;
         process.mappings && (length = SYSTEM_CALL(__NR_read, file, lines + kept, sizeof lines - kept)) > 0;) {
        const char *line = lines;
        for (const char *at = lines; at < lines + kept + length; at++) {
            if (*at != '\n')
                continue;
            add_mapping(line, at);
            line = at + 1;
        }
        kept = lines + kept + length - line;
        copy_bytes(lines, line, kept);
    }
    SYSTEM_CALL(__NR_close, file);
    return process.mapping_count > 0;
}

static const struct mapping *known_mapping_at(uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = process.mapping_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (process.mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < process.mapping_count && process.mappings[low].start <= address ? &process.mappings[low] : NULL;
}

// The list is read before threads are stopped, and again only for an address that is new.
const struct mapping *mapping_at(uint64_t address)
{
    return known_mapping_at(address) ?: read_mappings() ? known_mapping_at(address) : NULL;
}
