// The installed command. Node resets signal actions and the mask, raises the limit on open files and fills closed
// standard streams before any script runs, and a launched program must inherit none of that. So this records the state
// in a memory file, and then becomes Node running cli/main.js. host/command/inheritance.ts describes the record.
#include "start.h"

#include <linux/fcntl.h>
#include <linux/limits.h>

enum {
    STDERR = 2,
    LONGEST_NUMBER = 20,
    BUFFER_SIZE = 2 * PAGE_SIZE,
    // The most that this program adds to the arguments or to the environment, with the closing NULL.
    ADDED_WORDS = 3,
    FAILURE = 1,
    NOT_FOUND = 127,
    KB = 1024,
    // host/command/address-space.ts has the same number and the same words.
    LEAST_ADDRESS_SPACE_KB = 1000000
};

struct directory_entry {
    uint64_t inode, next;
    uint16_t size;
    uint8_t type;
    char name[];
};

// A string under construction. What does not fit is dropped.
struct text {
    size_t length;
    char bytes[PATH_MAX];
};

static void append_character(struct text *text, char character)
{
    if (text->length + 1 < sizeof text->bytes)
        text->bytes[text->length++] = character;
    text->bytes[text->length] = '\0';
}

static void append(struct text *text, const char *string)
{
    for (; *string; string++)
        append_character(text, *string);
}

static void append_number(struct text *text, uint64_t number)
{
    char digits[LONGEST_NUMBER + 1] = {0};
    char *first = digits + LONGEST_NUMBER;
    do
        *--first = '0' + number % DECIMAL;
    while (number /= DECIMAL);
    append(text, first);
}

static size_t length_of(const char *string)
{
    size_t length = 0;
    while (string[length])
        length++;
    return length;
}

static size_t count_of(char **words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

static __attribute__((noreturn)) void fail(int status, const char *message)
{
    SYSTEM_CALL(__NR_write, STDERR, message, length_of(message));
    SYSTEM_CALL(__NR_exit, status);
    __builtin_unreachable();
}

static bool write_bytes(long file, const char *bytes, size_t size)
{
    return SYSTEM_CALL(__NR_write, file, bytes, size) == (long)size;
}

static uint64_t ignored_signals(void)
{
    uint64_t ignored = 0;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct sigaction action = {0};
        SYSTEM_CALL(__NR_rt_sigaction, signal, NULL, &action, sizeof(sigset_t));
        if (action.sa_handler == SIG_IGN)
            ignored |= signal_bit(signal);
    }
    return ignored;
}

static bool write_numbers(long record)
{
    static struct text text;
    uint64_t blocked = 0;
    SYSTEM_CALL(__NR_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
    uint64_t numbers[] = {ignored_signals(), blocked, limit_on(RLIMIT_NOFILE).rlim_cur};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        append_number(&text, numbers[i]);
        append_character(&text, '\0');
    }
    // Under a limit on the size of files the write may fail, and that must not be fatal. Node ignores this signal too.
    set_ignored(SIGXFSZ, true);
    return write_bytes(record, text.bytes, text.length);
}

static bool write_descriptors(long record)
{
    static char entries[BUFFER_SIZE] __attribute__((aligned(WORD)));
    long directory = SYSTEM_CALL(__NR_open, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
    bool is_written = true;
    long size;
    while ((size = SYSTEM_CALL(__NR_getdents64, directory, entries, sizeof entries)) > 0) {
        for (long offset = 0; offset < size;) {
            struct directory_entry *entry = (struct directory_entry *)(entries + offset);
            offset += entry->size;
            long descriptor = parse_decimal(entry->name);
            if (entry->name[0] != '.' && descriptor != directory && descriptor != record)
                is_written &= write_bytes(record, entry->name, length_of(entry->name)) && write_bytes(record, " ", 1);
        }
    }
    SYSTEM_CALL(__NR_close, directory);
    return size == 0 && is_written && write_bytes(record, "", 1);
}

// The `node` on the PATH may be a version manager's script, which changes the environment on the way.
static bool write_environment(long record, char **environment)
{
    for (; *environment; environment++)
        if (!write_bytes(record, *environment, length_of(*environment) + 1))
            return false;
    return true;
}

// Gives the record's descriptor, or a negative number. Without a record, the host makes do with what it can infer.
static long record_state(char **environment)
{
    long lowest = SYSTEM_CALL(__NR_memfd_create, "tracepin-inheritance", 0);
    // The lowest free descriptor may be that of a closed standard stream.
    long record = SYSTEM_CALL(__NR_fcntl, lowest, F_DUPFD, STDERR + 1);
    SYSTEM_CALL(__NR_close, lowest);
    if (write_numbers(record) && write_descriptors(record) && write_environment(record, environment))
        return record;
    SYSTEM_CALL(__NR_close, record);
    return -1;
}

// This program is dist/native/tracepin, whatever link it was run through.
static char *find_in_dist(struct text *path, const char *name)
{
    long length = SYSTEM_CALL(__NR_readlink, "/proc/self/exe", path->bytes, sizeof path->bytes - 1);
    if (length <= 0)
        fail(FAILURE, "tracepin: cannot read /proc/self/exe\n  tracepin needs /proc to be mounted\n");
    path->length = length;
    for (int slashes = 0; slashes < 2 && path->length > 0;)
        slashes += path->bytes[--path->length] == '/';
    append(path, name);
    return path->bytes;
}

static const char *search_path(char **environment)
{
    for (; *environment; environment++) {
        const char *entry = *environment, *name = "PATH=";
        for (; *name && *name == *entry; name++)
            entry++;
        if (!*name)
            return entry;
    }
    return "/bin:/usr/bin";
}

static __attribute__((noreturn)) void become_node(char **arguments, char **environment)
{
    static struct text path;
    // The standalone archive has a Node of its own.
    SYSTEM_CALL(__NR_execve, find_in_dist(&path, "/../libexec/node"), arguments, environment);
    const char *rest = search_path(environment);
    do {
        for (path.length = 0; *rest && *rest != ':'; rest++)
            append_character(&path, *rest);
        // An empty entry is the working directory.
        append(&path, path.length > 0 ? "/node" : "node");
        SYSTEM_CALL(__NR_execve, path.bytes, arguments, environment);
    } while (*rest++);
    fail(NOT_FOUND, "tracepin: cannot run `node` from the PATH\n  tracepin needs Node 20.15 or later\n");
}

// Under a small limit Node crashes before it runs any script.
static void refuse_small_address_space(uint64_t limit)
{
    static struct text message;
    if (limit / KB >= LEAST_ADDRESS_SPACE_KB)
        return;
    append(&message, "tracepin: its address space is limited to ");
    append_number(&message, limit / KB);
    append(&message, " KB, which is too little\n  raise the limit to `ulimit -v ");
    append_number(&message, LEAST_ADDRESS_SPACE_KB);
    append(&message, "` or more\n");
    fail(FAILURE, message.bytes);
}

static void copy_words(char **to, char **from)
{
    while ((*to++ = *from++)) {
    }
}

void start(struct start_of_stack *stack)
{
    static struct text handover, script;
    char **given = environment_of(stack);
    char *arguments[stack->argument_count + ADDED_WORDS], **next_argument = arguments;
    char *environment[count_of(given) + ADDED_WORDS], **next_variable = environment;
    uint64_t address_space = limit_on(RLIMIT_AS).rlim_cur;
    refuse_small_address_space(address_space);

    long record = record_state(given);
    if (record >= 0) {
        append(&handover, "TRACEPIN_INHERITANCE=");
        append_number(&handover, record);
        *next_variable++ = handover.bytes;
    }
    *next_argument++ = "node";
    // This spares the restart in host/command/address-space.ts, which gives the reasons.
    if (address_space != RLIM_INFINITY) {
        *next_argument++ = "--disable-wasm-trap-handler";
        *next_variable++ = "MALLOC_ARENA_MAX=1";
    }
    *next_argument++ = find_in_dist(&script, "/cli/main.js");
    copy_words(next_argument, stack->strings + 1);
    copy_words(next_variable, given);
    become_node(arguments, environment);
}
