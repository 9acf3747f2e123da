// The guardian is a process of its own that makes every ptrace call for the host. Whatever it begins on a thread it
// finishes, even if the host is stopped or killed meanwhile. It is also built as a library, for where Yama lets only
// the host itself trace. It has no C library.
//
// If the guardian is killed too, the kernel lets the threads go. So each step leaves a process that can run on.
#pragma once

#include "../common/layout.h"
#include "../common/signals.h"
#include "../common/sockets.h"
#include "protocol.h"

#include <asm/ptrace-abi.h>
#include <linux/ptrace.h>

#pragma GCC visibility push(hidden)

enum {
    NO_SYSTEM_CALL = -1,
    PATH_SIZE = 96,
    SYSTEM_CALL_ARGUMENTS = 6,
    OCTAL = 8,
    DECIMAL = 10,
};

// ---- requests.c

extern struct reply reply;
// Answers in `reply` and `reply_payload`.
void serve(const struct order *order, const uint8_t *payload);
extern void *reply_payload;
// Keeps the first failure of this request, and gives false.
bool fail(enum failure failure, int32_t tid, int64_t result);
// Zeroed, and valid until the next request. Null past a limit.
void *allocate(uint64_t size);

// ---- main.c, or library.c

// The guardian's own descriptor for one of the host's, or a negated error number. The caller closes it.
long open_host_descriptor(int descriptor);
// Sleeps, unless a thread has stopped since the last time.
void await_news(long nanoseconds);

// ---- proc.c

// Each % stands for the next number.
const char *format_path(char *path, const char *pattern, long first, long second);
// Gives false where it cannot be read. The text ends in a zero.
bool read_text(const char *path, char *text, uint64_t size);
// The first number after that label, with any decimal point left out. Zero where there is none.
uint64_t number_after(const char *text, const char *label, int base);
uint64_t number_at(const char *text, int base);

struct task_status {
    char state;
    bool is_kernel_worker;
    int32_t processor;
    // In nanoseconds, by that processor's scheduler clock. Zero where the kernel does not say.
    uint64_t last_ran;
    uint64_t voluntary_switches;
};

bool read_task_status(int32_t pid, int32_t tid, struct task_status *status);
// In the request's memory. The list ends in zero.
int32_t *list_threads(int32_t pid);
uint32_t count_threads(int32_t pid);

// ---- process.c

struct mapping {
    uint64_t start;
    uint64_t end;
    // Both of its file. The inode is zero where it has none.
    uint64_t offset;
    uint64_t inode;
    bool is_executable;
    bool is_c_library;
};

// The one that the request is about.
extern struct process {
    int32_t pid;
    long memory;
    struct identity identity;
    struct runtime runtime;
    struct mapping *mappings;
    uint32_t mapping_count;
    struct mapping vdso;
    struct mapping main_stack;
    bool has_stub;
    uint64_t unused_stack_top;
} process;

void begin_process(const struct order *order);
void end_process(void);
// A file of /proc. The two % stand for the process and for one of its threads.
long open_in_process(const char *pattern, int flags);
// Whether it still runs the program that the request is about.
bool is_same_program(void);
bool read_mappings(void);
// Null where nothing is mapped.
const struct mapping *mapping_at(uint64_t address);
// Gives how much was read.
uint64_t read_some(void *to, uint64_t from, uint64_t size);
bool read_memory(void *to, uint64_t from, uint64_t size);
// Even where the process itself may only read.
bool write_memory(uint64_t to, const void *from, uint64_t size);
#define READ(object, address) read_memory(&(object), address, sizeof(object))
#define WRITE(address, object) write_memory(address, &(object), sizeof(object))

// ---- stub.c

extern const char stub_system_call[], stub_call_return[], stub_signalling_detour[], stub_detour_signalled[],
    stub_detour[], stub_detour_stop[], stub_detour_target[];
extern const char stub_continued_call[];
// Where that label of the stub is in the process. It writes the stub if need be, and gives zero where it cannot.
uint64_t stub_address(const char *label);
// The `syscall` of continuations, which lies apart from the stub.
bool write_detached_call(void);
uint64_t after_detached_call(void);

// ---- threads.c

enum hold {
    // Until the request ends.
    HELD_BRIEFLY,
    HELD_WITH_PROCESS,
    HELD_BY_ITSELF,
    HELD_PATIENTLY,
};

// Threads stop in this order, and go on in the opposite one.
enum activity {
    UNINTERRUPTIBLE,
    IDLE,
    WAKEFUL,
    RUNNING,
    // The main thread, and those that have children: see `takes_signals`.
    SIGNALLED,
    ACTIVITIES
};

// A timeout is milliseconds in a register, or else a timespec in memory.
struct timeout_place {
    int argument;
    uint64_t address;
};

struct held {
    struct held *next;
    struct held *next_in_bucket;
    int32_t pid;
    int32_t tid;
    enum hold hold;
    enum activity activity;
    // STOP_TIMED_OUT while it runs, and STOP_ENDED once it is no longer ours.
    enum stop stop;
    int signal;
    bool follows_exec;
    bool has_signalling_detour;
    // The system call that it makes while it waits after a remote call. Zero until its filters have been read.
    long waiting_call;
    // It was stopped for the request under way, or is one of the process's that the request needs.
    bool is_in_use;
    struct task_status before;
    int64_t interrupted_at;
    struct registers registers;
    // For the request under way, where it has looked.
    struct candidate *candidate;
    struct found_frame *frames;
    bool has_own_alternate_stack;
    // For a call whose timeout has been shortened: when that ends, and where it is written.
    int64_t deadline;
    struct timeout_place timeout;
};

extern struct held *held_threads;
#define FOR_EACH_IN_USE(thread)                                                                                        \
    for (struct held * (thread) = held_threads; (thread); (thread) = (thread)->next)                                   \
        if ((thread)->is_in_use && (thread)->stop != STOP_ENDED)

static inline long trace(long request, const struct held *thread, uint64_t address, const void *data)
{
    return SYSTEM_CALL(__NR_ptrace, request, thread->tid, address, data);
}

static inline bool is_agents(const struct held *thread)
{
    return thread->registers.gs_base <= ALL_MARKS && (thread->registers.gs_base & MARK_AGENT);
}

struct held *find_held(int32_t tid);
// Stopped so that it would not notice if it were let go. Null on failure.
struct held *hold_thread(int32_t tid, bool follows_exec);
// The main thread, or another where that has ended.
struct held *hold_first_thread(void);
// `prepare` sees each thread before those that are more active are stopped.
bool hold_all_threads(int32_t except, void (*prepare)(struct held *thread));
// One of those in use. Null where the process has ended.
struct held *thread_for_calls(void);
void set_registers(struct held *thread);
sigset_t signal_mask_of(const struct held *thread);
void set_signal_mask(const struct held *thread, sigset_t mask);
// `request` is PTRACE_CONT or PTRACE_SYSCALL. A signal at which the thread has stopped is passed on.
void resume(struct held *thread, long request);
// Takes the next stop, and reads the registers.
enum stop await_stop(struct held *thread, int64_t nanoseconds);
// From any stop, or none, to the one that `hold_thread` gives.
bool settle(struct held *thread);
void release(struct held *thread);
// Those of that process, or of any for zero, that are held no more firmly than this.
void release_all(int32_t pid, enum hold firmest);
// Lets go of those that have stopped only after they were given up. Says whether any is left.
bool release_latecomers(void);

// ---- restart.c

// At a thread's stop: sees that the system call that it was in goes on as if nothing had happened.
void hide_interruption(struct held *thread);
// Just before it goes on: takes the time for which it was held off its timeout.
void shorten_timeout(struct held *thread);
uint64_t *argument_in(struct registers *registers, int index);
bool is_restarting(const struct registers *registers);
// Registers that make the system call again by themselves.
struct registers rewound(struct registers registers);

// ---- filters.c

// Adds what the thread's seccomp filters forbid. Says false where they cannot be read.
bool read_denied_calls(const struct held *thread, struct denied_calls *denied);
bool may_call(const struct held *thread, long number);
bool has_filter(int32_t tid);

// ---- remote_call.c

// These give false after a failure of the call itself. The result is the function's own.
bool call_function(struct held *thread, uint64_t function, const uint64_t arguments[3], long *result);
// Memory that nobody could tell for ours yet. If the guardian dies during the call, the thread unmaps it.
struct provisional {
    // Zero for what the call returns.
    uint64_t start;
    uint64_t size;
    // Runs before the thread is restored, with the call's result. It may be null.
    void (*complete)(long result);
};
bool call_kernel(struct held *thread, long number, const uint64_t arguments[6], const struct provisional *provisional,
                 long *result);
// Room for a few words that a call may be given. Zero where there is none.
uint64_t call_scratch(void);
// Says whether calls on this thread have a stack that no running thread could reach.
bool find_stack_for_calls(const struct held *thread);
// Leaves the program's stack as it was, where calls have run on it.
void clear_unused_stack(void);
// A guardian that was killed may have left a thread in a call, whose frame the next call would overwrite.
bool finish_orphaned_call(void);
// A routine of the runtime's. `result` may be null.
bool call_runtime(struct held *thread, uint64_t routine, uint64_t argument, long *result);
// A routine that waits for the guardian, which runs `attend` meanwhile. Its second argument is a harmless system call.
bool call_attended(struct held *thread, uint64_t routine, uint64_t argument, void (*attend)(void), long *result);

// ---- buffer.c

bool share_buffer(struct held *thread, long descriptor);

// ---- frames.c

// A thread in a signal handler has more program counters than its registers show: each frame on its stacks holds one.
struct found_frame {
    struct found_frame *next;
    uint64_t address;
    struct signal_frame frame;
    // Its program counter before the last `move_thread`, or zero if that left it.
    uint64_t moved_from;
};

// Innermost first. They may include the remains of a handler that has returned.
struct found_frame *find_frames(const struct held *thread);
bool is_frame_at(uint64_t address);
// A thread that is in a hit has left its own stack.
uint64_t program_stack_from(uint64_t rsp);
void store_frame(struct found_frame *found);

// ---- generated_code.c

// A `syscall` outside every library that may change signal handling, or zero. The process runs meanwhile.
uint64_t find_generated_signal_call(bool (*has_hook)(uint64_t address));

// ---- patch_sets.c

// A patch set, with its tables copied from the process.
struct loaded_set {
    struct patch_set set;
    uint64_t address;
    bool has_points;
    struct loaded_set *next;
};

// Null on failure. Points are needed to place patches, and not to undo them.
struct loaded_set *load_set(uint64_t address, bool with_points);
// All that the runtime lists. Says whether that worked.
bool load_listed_sets(struct loaded_set **first);
bool is_in_runtime(uint64_t pc);
bool is_in_sets(const struct loaded_set *sets, uint64_t pc);
// Gives a negated error number, or zero.
long change_set(const struct loaded_set *loaded, int patching);
// Has the kernel copy the pages that will be written, while the program still runs.
void touch_pages(const struct loaded_set *loaded);
// Moves the thread, in its registers and in its frames, to wherever `destination` says. That gives zero for no move.
void move_thread(struct held *thread, struct found_frame *frames, uint64_t (*destination)(uint64_t pc));
uint64_t off_island(const struct loaded_set *sets, uint64_t pc);
// Lets it run a little at a time while `must_run` holds, up to a deadline. Says whether it still does.
bool run_while(struct held *thread, bool (*must_run)(const struct held *thread), int64_t deadline);
// The call that the thread is in or is about to make. One that `run_while` stops at a call's entry is put before it.
uint64_t system_call_of(const struct held *thread);

// ---- change.c, removal.c

void change_code(const struct order *order, const uint8_t *payload);
void remove_run(void);
void unload_runtime(const struct order *order);

#pragma GCC visibility pop
