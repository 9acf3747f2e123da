// What /proc says of threads.
#include "guardian.h"

#include <asm/stat.h>
#include <linux/fcntl.h>

enum {
    TEXT_SIZE = 4096,
    // Of /proc/TID/stat, counted from the state.
    FLAGS_FIELD = 6,
    PROCESSOR_FIELD = 36,
    // The kernel's PF_IO_WORKER and PF_USER_WORKER: io_uring's and vhost's threads, which never run the program's code.
    WORKER_FLAGS = 0x10 | 0x4000,
    // A directory has these links besides those of its children.
    OWN_LINKS = 2,
    THREADS_STARTED_MEANWHILE = 1024,
};

const char *format_path(char *path, const char *pattern, long first, long second)
{
    char *end = path;
    for (; *pattern; pattern++) {
        if (*pattern != '%') {
            *end++ = *pattern;
            continue;
        }
        for (long rest = first; rest >= DECIMAL; rest /= DECIMAL)
            end++;
        char *digit = end++;
        do
            *digit-- = (char)('0' + first % DECIMAL);
        while ((first /= DECIMAL) > 0);
        first = second;
    }
    *end = 0;
    return path;
}

bool read_text(const char *path, char *text, uint64_t size)
{
    long file = SYSTEM_CALL(__NR_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = file < 0 ? file : SYSTEM_CALL(__NR_read, file, text, size - 1);
    if (file >= 0)
        SYSTEM_CALL(__NR_close, file);
    text[length > 0 ? length : 0] = 0;
    return length > 0;
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

uint64_t number_at(const char *text, int base)
{
    uint64_t number = 0;
    for (; is_digit(*text) || *text == '.'; text++)
        number = *text == '.' ? number : number * base + (*text - '0');
    return number;
}

// Only at the start of a line, since a thread's name may be anything.
uint64_t number_after(const char *text, const char *label, int base)
{
    for (; *text; text++) {
        int length = 0;
        while (*text == '\n' && label[length] && text[length + 1] == label[length])
            length++;
        if (label[length])
            continue;
        for (text += length + 1; *text && !is_digit(*text);)
            text++;
        return number_at(text, base);
    }
    return 0;
}

bool read_task_status(int32_t pid, int32_t tid, struct task_status *status)
{
    char path[PATH_SIZE];
    char text[TEXT_SIZE];
    *status = (struct task_status){.state = 'X'};
    if (!read_text(format_path(path, "/proc/%/task/%/stat", pid, tid), text, sizeof text))
        return false;
    const char *fields = text;
    for (const char *at = text; *at; at++)
        fields = *at == ')' ? at + 2 : fields;
    status->state = *fields;
    for (int field = 0; *fields; fields++) {
        field += *fields == ' ';
        if (*fields == ' ' && field == FLAGS_FIELD)
            status->is_kernel_worker = number_at(fields + 1, DECIMAL) & WORKER_FLAGS;
        if (*fields == ' ' && field == PROCESSOR_FIELD)
            status->processor = (int32_t)number_at(fields + 1, DECIMAL);
    }
    read_text(format_path(path, "/proc/%/task/%/sched", pid, tid), text, sizeof text);
    // It is in milliseconds, with six decimals.
    status->last_ran = number_after(text, "se.exec_start", DECIMAL);
    status->voluntary_switches = number_after(text, "nr_voluntary_switches", DECIMAL);
    return status->state != 'Z' && status->state != 'X';
}

uint32_t count_threads(int32_t pid)
{
    char path[PATH_SIZE];
    struct stat status = {0};
    long error = SYSTEM_CALL(__NR_stat, format_path(path, "/proc/%/task", pid, 0), &status);
    return error || status.st_nlink < OWN_LINKS ? 0 : status.st_nlink - OWN_LINKS;
}

struct directory_entry {
    uint64_t inode;
    uint64_t offset;
    uint16_t length;
    uint8_t type;
    char name[];
};

int32_t *list_threads(int32_t pid)
{
    static int32_t none;
    char path[PATH_SIZE];
    uint32_t room = count_threads(pid) + THREADS_STARTED_MEANWHILE;
    int32_t *tids = allocate((room + 1) * sizeof *tids);
    long tasks = SYSTEM_CALL(__NR_openat, AT_FDCWD, format_path(path, "/proc/%/task", pid, 0), O_RDONLY | O_CLOEXEC);
    char listing[TEXT_SIZE] __attribute__((aligned(WORD))) = {0};
    uint32_t count = 0;
    for (long length; tids && (length = SYSTEM_CALL(__NR_getdents64, tasks, listing, sizeof listing)) > 0;) {
        for (const struct directory_entry *entry = (void *)listing; (char *)entry < listing + length;
             entry = (void *)((char *)entry + entry->length)) {
            if (is_digit(entry->name[0]) && count < room)
                tids[count++] = (int32_t)number_at(entry->name, DECIMAL);
        }
    }
    SYSTEM_CALL(__NR_close, tasks);
    return tids ?: &none;
}
