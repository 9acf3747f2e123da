// What the host, the guardian and the runtime share. tools/describe.c hands these layouts to TypeScript.
#pragma once

#include <stdint.h>

#define OWN_CACHE_LINE __attribute__((aligned(64)))

// ---- The shared buffer: control, writers, counters, requests, the ring of free blocks, and the blocks.
// Each process that a run is given has writers and a request of its own, which its descendants share.

enum stop_request {
    STOP_NONE,
    STOP_LIMIT,
    STOP_FULL
};

enum request {
    REQUEST_LIBRARIES = 1,
    REQUEST_EXEC,
    // Frida's threads are in the way.
    REQUEST_NO_AGENT,
    // The thread is about to install a seccomp filter that forbids a call which tracing needs.
    REQUEST_SECCOMP,
    // It is about to start a thread that shares its thread control block, where hits keep registers.
    REQUEST_RAW_CLONE,
    // It is about to set or meet a limit on its memory, against which the run's would count.
    REQUEST_MEMORY_LIMIT,
    // It is about to forbid the host to trace it, or to have its parent do so.
    REQUEST_NO_ACCESS,
    // It is about to make code executable, or has loaded a library, that could get round the guard.
    REQUEST_UNHOOKED_CODE,
    REQUEST_UNIT = 1 << 24
};

struct control {
    // A robust pthread mutex that the host holds. The kernel clears the owner from its first word if the host dies.
    uint32_t host_mutex[16];
    uint32_t stop_request;
    // The host counts the turns of its loop here. The guardian says when it has stopped, or is stuck.
    uint32_t host_turns;
    uint32_t is_host_stalled;
    // Requests that threads gave up, since the host had stalled.
    uint32_t unserved;
    // Hits of threads for which no stack could be mapped.
    uint32_t stackless;
    // The host is about to hold every thread, so none should start a followed vfork.
    uint32_t changing;
    // The run is ending, so no thread waits and no child joins in.
    uint32_t ended;
    // Children that should have joined in, and could not.
    uint32_t unfollowed;
    // The processor's counter at time 0 of the run.
    uint64_t start_ticks;
    // How many ranges of call numbers writers have reserved.
    uint64_t call_ranges;
    // Gives each `struct speculation` a serial.
    uint32_t speculations_begun;
    // The process that has an agent script is about to end, and waits for the script to finish.
    uint32_t awaits_script;
    // So many more reads through pointers first check that the guard still handles faults. The host refills it.
    int32_t guard_checks OWN_CACHE_LINE;
    // The offset from here to the writer whose hits need no fence, since no other thread is recording. Zero for none.
    uint64_t sole_writer OWN_CACHE_LINE;
    // Blocks ever taken from the ring by threads, and ever put into it by the host.
    uint32_t taken OWN_CACHE_LINE;
    uint32_t given OWN_CACHE_LINE;
};

enum {
    WRITER_COUNT = 16384,
    // Added to a writer's owner during a hit, so that a signal handler's hit takes another writer.
    WRITER_BUSY = 1 << 30,
    // Added before a vfork, whose child would pass for the same thread, so that the next hit asks the kernel who it is.
    WRITER_DOUBTED = 1 << 29,
    TID_MASK = WRITER_DOUBTED - 1,
    LEASE_BLOCK_BITS = 32,
    // Added to a writer's limit where its thread does little else than hits, which then read the clock with no fence.
    LIMIT_IN_BURST = 1,
    // Hits that average fewer ticks apart are a burst. A cache line takes longer to go to another core and back.
    BURST_TICKS = 96,
};

// One thread's place in one block. A thread looks first at the writer that the low bits of its id select.
struct writer {
    uint32_t owner;
    int32_t pid;
    // Both count from the writer itself, since each process has the buffer at an address of its own.
    // Records before the cursor are whole.
    uint64_t cursor;
    uint64_t limit;
    // One more than the block's index, and above that how many blocks were taken before it. Zero for none.
    uint64_t lease;
    // The stack pointer of the hit that made it busy.
    uint64_t stack;
    // In ticks. Kept only for --max-overhead.
    uint64_t hit_began;
    // The next word of its range of call numbers.
    uint64_t next_call;
    // Its `struct thread_memory`, or zero. That is the owner's for as long as `births` is the same as the tables'.
    uint32_t memory;
    uint32_t births;
} OWN_CACHE_LINE;

struct counters {
    // Hits that passed the condition; kept only for `every`.
    uint64_t passed;
    // Snapshots begun; kept only for `limit`.
    uint64_t begun;
    uint64_t lost;
    uint64_t undecided;
    // Hits that --max-overhead has let by, and those that writers' countdowns have yet to.
    uint64_t unsampled;
    // Hits whose records a circular run wrote over before the host had read them.
    uint64_t overwritten;
} OWN_CACHE_LINE;

enum {
    KEPT_OVERRUNS = 1 << 14,
    STRETCH_BITS = 8,
};

// A sample of the hits at sites that pass --max-overhead however few of their hits are examined.
struct overruns {
    uint32_t count;
    // One more than each one's number.
    uint32_t probes[KEPT_OVERRUNS];
};

// The hits of one tracepoint that one writer will let by.
struct countdown {
    int32_t left;
    // Set by the host, which cannot safely change `left`. A burst's countdown would take hours of slow hits to run out.
    uint32_t is_stale;
};

// What --max-overhead needs to know of a probe. It lies beside the probe's code.
struct __attribute__((packed)) throttle {
    struct counters *counters;
    struct overruns *overruns;
    uint64_t ticks_a_ms;
    // What every hit costs, and what one that is examined costs besides that which it can time.
    uint64_t passing_ticks;
    uint64_t untimed_ticks;
    // The time that pays for a tick of hits, with STRETCH_BITS after the point.
    uint32_t stretch;
    // From a writer to its countdown.
    uint32_t countdown;
    uint32_t tracepoint;
    uint32_t tracepoint_count;
};

// The host resets this before it gives a block out. Records follow it.
struct block {
    // Stored after the rest, and after that writer points into the block.
    uint32_t tid;
    uint32_t writer;
    // In bytes, this header included. Zero until the block is closed.
    uint32_t used;
    int32_t pid;
    // In bytes too. The host sets it.
    uint64_t capacity;
};

struct record {
    uint32_t probe;
    // In bytes, this header included.
    uint32_t length;
    uint64_t ticks;
};

// The last word of what a field captured: a number of bytes, with these flags.
enum {
    STATUS_SHORT = 1 << 29,
    STATUS_FAILED = 1 << 30
};

// ---- The runtime's private memory, which the host fills in.

// On a page of its own that a fork wipes, so that a child's hits do nothing.
struct gate {
    // Null while hits are not wanted.
    struct writer *writers;
    // The process whose memory this is. A vfork child shares the memory, but not the id.
    int32_t pid;
    // Tells a gate that was closed from one that was wiped.
    uint32_t was_opened;
    // The process has hardware watchpoints, which its children do not inherit.
    uint64_t is_watched;
    // A bit for each spare stack that is in use.
    uint32_t spare_stack_locks;
    // The buffer was mapped by this process, and not by one that it was forked from.
    uint32_t has_own_buffer;
};

enum on_full {
    ON_FULL_DROP,
    ON_FULL_WAIT,
    ON_FULL_STOP
};

enum guard_level {
    GUARD_NONE,
    GUARD_FAULTS,
    GUARD_TRAPS
};

enum {
    MAX_PATCH = 5,
    // The code that signal handlers return into is patched from here on: see host/x86/restorers.ts.
    RESTORER_PREFIX_SIZE = 1,
};

enum patch_flags {
    // A trap or a short jump: it depends on the signal guard or on another patch, and so is placed last and undone
    // first.
    PATCH_DEPENDS = 1,
    // Set by the host, for a patch that is to be undone by itself.
    PATCH_WITHDRAWN = 2,
};

struct code_mapping {
    uint64_t start;
    uint64_t size;
    uint32_t protection;
};

struct patch {
    uint64_t address;
    // For an island: the distance to the short jump that leads to it. Otherwise zero.
    int32_t to_short_jump;
    uint8_t flags;
    uint8_t length;
    uint8_t original[MAX_PATCH];
    uint8_t replacement[MAX_PATCH];
};

// The places in a trampoline at which the registers are those that the program has at one of its own instructions.
enum point_kind {
    // Before the hooks of a patch's first instruction; of a later one; and of a `syscall` that follows the patch.
    POINT_FIRST,
    POINT_INSIDE,
    POINT_FOLLOWING,
    // After the hits at a `syscall`, and before the hooks on the call itself.
    POINT_SYSTEM_CALL,
    // After the hooks that must run only once: of a displaced instruction, and of a `syscall` that follows the patch.
    POINT_HOOKED,
    POINT_FOLLOWING_HOOKED,
    // At the jump back to an instruction that has no hooks here.
    POINT_EXIT,
    // At the jump of a displaced indirect call. The registers differ: the return address has been pushed.
    POINT_CALLING,
    POINT_KIND_BITS = 3,
};

struct point {
    // From the start of the patch set's code. The kind is in the low bits.
    uint32_t code;
    // The program's instruction, from the same start.
    int32_t program;
};

// A handler is shown the program's own address, which may lie inside a patch. So its frame is given a stack selector
// that is not valid: the return faults before any instruction runs, and the guard leads the thread to the trampoline.
enum selector {
    USER_CODE_SELECTOR = 0x33,
    USER_STACK_SELECTOR = 0x2b,
    DIVERTED_SELECTOR = 0x8003,
    // SIGSEGV has been unblocked, so that the fault can be handled.
    DIVERTED_UNBLOCKED = 0x4000,
    // The kind of point, and the low bits of the address that was shown.
    DIVERTED_KIND_SHIFT = 11,
    DIVERTED_ADDRESS_SHIFT = 3,
};

static inline int is_diverted(uint64_t stack_selector)
{
    return (stack_selector & DIVERTED_SELECTOR) == DIVERTED_SELECTOR;
}

// As the pc of a stack, it says that the return address is on top, and that the other registers are the caller's.
enum {
    NO_CODE = 0
};

enum {
    WATCHED_WORDS = 4,
    // Tells the signals of our watchpoints from those of the program's own perf events.
    WATCH_SIGNATURE = 0x7470696e,
    // Each other cause is the number of a tracepoint that watches memory.
    FATAL_CAUSE = 0,
};

// What a hit that arrives as a signal has besides its registers.
struct event {
    uint64_t cause;
    uint64_t pc;
    uint64_t signal;
    uint64_t has_address;
    uint64_t address;
    uint64_t old_value[WATCHED_WORDS];
    uint64_t new_value[WATCHED_WORDS];
};

// Generated code that records an event. The first argument is a signal's context.
typedef void (*signal_probe_code)(void *context, const struct event *event);

struct watch {
    uint64_t cause;
    uint64_t address;
    uint64_t length;
    uint64_t lock;
    uint64_t changes;
    // As it was last seen.
    uint64_t value[WATCHED_WORDS];
};

// The traps that go off once, in one mapping of code.
struct breakpoints {
    struct code_mapping mapping;
    uint32_t is_laid;
    // Before the run the mapping held just what its file does.
    uint32_t is_as_in_file;
    // Each is at one of these from `base`. They are sorted.
    uint64_t base;
    const uint32_t *offsets;
    // The program's bytes. Where one is itself a trap, there is no one-shot breakpoint.
    const uint8_t *originals;
    uint64_t count;
    // A bit for each, in the shared buffer.
    uint8_t *tripped;
    uint64_t first_bit;
    // Two more, which are set once they have been laid, and if they have had to be dropped.
    uint64_t laid_bit;
    uint64_t dropped_bit;
};

// What has been done to one module.
struct patch_set {
    struct patch_set *next;
    // Its patches have been undone. Its points still serve the threads that are in it.
    uint64_t is_retired;
    // Sorted by address.
    const struct patch *patches;
    uint64_t patch_count;
    // The executable mappings that hold them.
    const struct code_mapping *mappings;
    uint64_t mapping_count;
    // In the order of the code.
    const struct point *points;
    uint64_t point_count;
    // The indexes of the points at which a thread may be put, in the order of the program's addresses.
    const uint32_t *entrances;
    uint64_t entrance_count;
    uint16_t *const *semaphores;
    uint64_t semaphore_count;
    uint64_t semaphores_raised;
    uint64_t code_start;
    uint64_t code_end;
    struct breakpoints *breakpoints;
    uint64_t breakpoint_tables;
    // One patch set has these for the whole process.
    signal_probe_code signal_probe;
    struct watch *watches;
    uint64_t watch_count;
    uint64_t watches_fatal;
};

struct module {
    uint64_t start;
    uint64_t end;
    uint64_t unwind_index;
};

struct settings {
    struct control *control;
    struct writer *writers;
    // A thread that waits for the host: its id, plus its request times REQUEST_UNIT. The host clears it.
    uint32_t *request;
    uint32_t *ring;
    uint8_t *blocks;
    struct tables *tables;
    // Null unless the run is circular. Threads then take blocks by it, and not from the ring.
    struct circle *circle;
    // Null without --within. One for each of `writers`.
    struct speculation *speculations;
    // The number of the first of `writers`, among all in the buffer.
    uint32_t first_writer;
    uint32_t ring_mask;
    uint32_t block_size;
    uint32_t block_count;
    uint32_t on_full;
    uint32_t guard_level;
    uint32_t follows_forks;
    // Not zero where hits run on stacks of our own.
    uint32_t has_thread_stacks;
    // Go leaves the first word of its thread control blocks at zero, where C libraries keep the block's address.
    uint32_t has_go_threads;
    // It may lock only so much memory. The host may trace it only while it is dumpable.
    uint32_t has_lock_limit;
    uint32_t must_stay_dumpable;
    uint64_t buffer_size;
    // The dynamic loader's word for whether its list of libraries is changing, if it has one.
    const int *loader_state;
    // Tells the runs of this process and its forks apart. Zero once only the runtime's code is left.
    uint64_t run;
    // By this the host knows which patch sets a process has, whichever process it was forked from and when.
    uint64_t token;
    struct patch_set *patch_sets;
    const struct module *modules;
    uint64_t module_count;
};

// A resource limit that the host has raised by what the run maps.
struct raised_limit {
    uint64_t soft;
    uint64_t hard;
    uint64_t raised_soft;
};

// A call that the guardian asks of the agent's thread.
struct agent_call {
    // The agent clears this when `result` is ready.
    uint64_t function;
    uint64_t argument;
    int64_t result;
    uint32_t is_serving;
};

enum script_verdict {
    SCRIPT_WITHIN_LIMITS,
    SCRIPT_OUT_OF_TIME,
    SCRIPT_OUT_OF_MEMORY,
    SCRIPT_OUT_OF_STACK
};

// The limits of an agent script, which the script's library sets and the runtime enforces.
struct script_limits {
    uint32_t processor_ms;
    uint32_t heap_kb;
    uint32_t stack_kb;
    // The library adds one whenever the script has returned to it.
    uint32_t turns;
    // This turn has lasted long enough that timers and messages should have one.
    uint32_t should_yield;
    uint32_t verdict;
    // Promises that have been rejected, and have no handler.
    uint32_t rejections;
};

enum {
    HOLD_SLOTS = 4096
};

// The threads that wait for an agent script.
struct holds {
    // The process that has the script. The host clears it when the script is over, which ends every wait.
    int32_t pid;
    // The script takes no further hits.
    uint32_t is_closed;
    uint32_t last_ticket;
    // A held thread's ticket is in its record, and in the slot that its low bits select.
    uint32_t tickets[HOLD_SLOTS];
};

enum {
    // Trampolines find a thread's hit stack in a cache, by 32 bits of the address of its thread control block.
    STACK_CACHE_BITS = 16,
    STACK_KEY_OFFSET = 1,
    STACK_KEY_SPREAD = 0x61c88647,
    // Set in the address that `find_hit_stack` is given, where a preempted goroutine is about to resume.
    RESUMPTION_BIT = 63,
    // The other half of an entry is an address without its low bits. The stack's top lies a little above that address.
    STACK_ALIGNMENT_BITS = 15,
    STACK_TOP_OFFSET = 3584,
    THREAD_SLOT_BITS = 16,
    TABLE_ROOM_SIZE = 128 << 10,
    THREAD_MEMORY_SIZE = 176 << 10,
};

// It lies at the top of the stack on which a thread's hits run.
struct hit_stack {
    uint64_t program_stack;
    // A signal has been deferred, so the hit is to trap as it leaves.
    uint32_t must_trap;
    uint32_t deferred_count;
    // Its own address.
    uint64_t signature;
    // The last `runtime.g` that a hit found in r14 and checked. Go never unmaps one. At first, an address of
    // tracepin's.
    uint64_t goroutine;
};

// Probed in order, from `first_thread_slot`.
struct thread_slot {
    uint64_t fs_base;
    struct thread *thread;
    // The thread that last started a child with this control block, until that child has been seen.
    uint32_t parent_tid;
};

static inline uint32_t first_thread_slot(uint64_t fs_base)
{
    return (uint32_t)(fs_base >> __CHAR_BIT__ * STACK_KEY_OFFSET) * STACK_KEY_SPREAD >> (32 - THREAD_SLOT_BITS);
}

// What a hook gives the runtime of a `syscall` that is about to run.
struct system_call {
    uint64_t arguments[6];
    uint64_t number;
    uint64_t stack_pointer;
};

// Open calls lie in tables, one for each size of slot, at places that their frames' addresses select.
enum {
    CALL_SIZES = 6,
    SMALLEST_CALL_BITS = 7,
    CALL_SIZE_STEP_BITS = 2,
    CALL_TABLE_SIZE = 1 << 24,
    // Frames that are close together get slots that are, so that few pages are touched. Stacks are spread apart.
    CALL_FRAME_BITS = 4,
    CALL_STACK_BITS = 23,
    CALL_STACK_SPREAD = 0x2545f491,
    CALL_OPENER_BITS = 17,
    // Chains of tail calls are counted by this many bits of a hash of their frames' addresses.
    CHAIN_COUNT_BITS = 14,
};

// The word that numbers a call is its number times the step, plus the flag where a snapshot of its entry was written.
// It is zero where no tracepoint saw the entry, and the flag alone where another call has taken the entry's place. Each
// writer reserves a range of such words at a time.
enum {
    CALL_ENTRY_RECORDED = 1,
    CALL_NUMBER_STEP = 2,
    CALL_NUMBER_RANGE = 1 << 16,
};

// Offsets in Go's `runtime.g`: of the bounds of its stack, and of `sched.g`, which points back to it.
enum {
    GOROUTINE_STACK_LOW = 0,
    GOROUTINE_STACK_HIGH = 8,
    GOROUTINE_SELF = 72,
};

// See host/model/task.ts.
enum {
    GOROUTINE_LANE_BITS = 32,
    UNNAMED_GOROUTINE_BITS = 52,
};

enum opener {
    CHAIN_OPENER = 1,
    DEFERRED_OPENER,
    CONTESTED_OPENER,
    FIRST_OPENER
};

// What the entry kept follows it.
struct open_call {
    // The frame's address, and under that the opener. Zero in a free slot.
    uint64_t tag;
    // In ticks, or 1 where no return asks for that. Zero where the entry was not seen.
    uint64_t began;
    uint64_t number;
    uint32_t length;
    // Of a call that --within tests: that of the `struct speculation` which counts it, or zero.
    uint32_t serial;
    // The rest is for a call that is deferred.
    uint32_t has_returned;
    union {
        const void *closer;
        // Until then, at a contested frame: a digest of the caller's state.
        uint64_t caller;
    };
    struct open_call *next;
};

enum bootstrap_state {
    BOOTSTRAP_SHUT,
    BOOTSTRAP_STARTING,
    // For the Frida helper to take the lifeline.
    BOOTSTRAP_WAITING,
    BOOTSTRAP_OPEN,
    BOOTSTRAP_SHUT_AGAIN,
    BOOTSTRAP_FAILED
};

struct bootstrap {
    int (*pthread_create)(uint64_t *thread, const void *attributes, void *(*start)(void *), void *argument);
    int (*pthread_detach)(uint64_t thread);
    int *(*errno_location)(void);
    int (*register_atfork)(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *owner);
    void (*finalize)(void *owner);
    uint32_t state;
    int32_t error;
    int32_t tid;
    // A descriptor of the bootstrap thread's.
    int32_t lifeline;
    uint32_t holds_forks;
    // The program installed a handler for faults while the bootstrap thread's was in, and may pass them on to that.
    uint32_t may_be_called;
};

// A thread's marks live in its gs base, which Linux programs leave at zero. Like a signal mask, it belongs to one
// thread and is inherited by those that it starts. Any value of the marks still faults if it is used as an address.
enum thread_mark {
    MARK_AGENT = 1,
    // The program has blocked SIGTRAP; the kernel has not been told.
    MARK_TRAP_BLOCKED = 2,
    // SIGSEGV and SIGBUS are known to be unblocked.
    MARK_MAY_FAULT = 4,
    // A signal handler will return to where they are blocked, unseen.
    MARK_NEVER_FAULT = 8,
    ALL_MARKS = 15,
};

enum text_flags {
    TEXT_TERMINATED = 1,
    TEXT_LITERAL = 2
};
