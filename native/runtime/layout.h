// Everything that the host and the runtime both read. tools/describe.c hands these layouts to TypeScript.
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

enum command {
    COMMAND_NONE,
    COMMAND_PATCH,
    // Undoes the patches, and leaves the gate open for others.
    COMMAND_LIFT,
    // Undoes only those marked PATCH_WITHDRAWN.
    COMMAND_WITHDRAW,
    COMMAND_UNPATCH_LEANING,
    COMMAND_UNPATCH,
    COMMAND_UNGUARD,
    // Leaves the handlers that a hit under way may need.
    COMMAND_UNGUARD_PARTLY,
    COMMAND_LEAVE
};

enum request {
    REQUEST_LIBRARIES = 1,
    REQUEST_EXEC,

    // Frida's threads are in the way.
    REQUEST_NO_AGENT,
    REQUEST_SECCOMP,
    REQUEST_UNIT = 1 << 24
};

struct control {
    // A robust pthread mutex that the host holds. The kernel clears the owner from its first word if the host dies.
    uint32_t host_mutex[16];
    uint32_t stop_request;
    // The agent's thread, while it waits for commands.
    uint32_t server;
    // The host sets this, and the agent clears it when `result` is ready.
    uint32_t command;
    int32_t result;
    // The host is about to hold every thread, so none should start a followed vfork.
    uint32_t changing;
    // The run is ending, so no thread waits and no child joins in.
    uint32_t ended;
    // Children that should have joined in, and could not.
    uint32_t unfollowed;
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
} OWN_CACHE_LINE;

enum {
    KEPT_COMPLAINTS = 1 << 14,
    STRETCH_BITS = 8,
};

// A sample of the hits at sites that pass --max-overhead however few of their hits are examined.
struct complaints {
    uint32_t count;
    // One more than each one's number.
    uint32_t probes[KEPT_COMPLAINTS];
};

// The hits of one tracepoint that one writer will let by.
struct countdown {
    int32_t left;
    // Set by the host, which cannot safely change `left`. A burst's countdown would take hours of slow hits to run out.
    uint32_t is_stale;
};

// What --max-overhead needs to know of a probe. It lies beside the probe's code.
struct __attribute__((packed)) pace {
    struct counters *counters;
    struct complaints *complaints;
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
    MAX_PATCH = 5
};

enum patch_flags {
    // A trap or a short jump: it leans on the signal guard or on another patch, and so is undone first.
    PATCH_LEANS = 1,
    PATCH_IN_PLACE = 2,
    // Set by the host. It is never placed again.
    PATCH_WITHDRAWN = 4,
};

struct patch {
    uint64_t address;
    // The mapping that holds it. Patches of one mapping are adjacent in the journal.
    uint64_t mapping_start;
    uint64_t mapping_size;
    uint8_t protection;
    uint8_t flags;
    uint8_t length;
    uint8_t original[MAX_PATCH];
    uint8_t replacement[MAX_PATCH];
};

// From an address to another.
struct route {
    uint64_t from;
    uint64_t to;
};

// As the pc of a stack, it says that the return address is on top, and that the other registers are the caller's.
enum {
    NO_CODE = 0
};

// On a fault's route: a handler that returns may carry on from there.
enum {
    RESUMABLE_BIT = 63
};
#define ROUTE_RESUMABLE (1UL << RESUMABLE_BIT)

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
typedef void (*rover_code)(void *context, const struct event *event);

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
struct tripwires {
    uint64_t mapping_start;
    uint64_t mapping_size;
    uint32_t protection;
    uint32_t is_laid;
    // Before the run the mapping held just what its file does.
    uint32_t is_as_in_file;
    // Each is at one of these from `base`. They are sorted.
    uint64_t base;
    const uint32_t *offsets;
    // The program's bytes. Where one is itself a trap, there is no tripwire.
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
struct part {
    struct part *next;
    // Its patches have been replaced by another part's. Its routes still serve the threads that are in it.
    uint64_t is_retired;
    struct patch *journal;
    uint64_t journal_length;
    // From each trap to its trampoline, and from each displaced instruction to its own place. Both are sorted.
    const struct route *traps;
    uint64_t trap_count;
    const struct route *faults;
    uint64_t fault_count;
    uint16_t *const *semaphores;
    uint64_t semaphore_count;
    uint64_t semaphores_raised;
    uint64_t code_start;
    uint64_t code_end;
    // From where each displaced instruction's code begins, and from each island, to the program's address. Sorted.
    const struct route *origins;
    uint64_t origin_count;
    struct tripwires *tripwires;
    uint64_t tripwire_tables;
    // One part has these for the whole process.
    rover_code rover;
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
    // The number of the first of `writers`, among all in the buffer.
    uint32_t first_writer;
    uint32_t ring_mask;
    uint32_t block_size;
    uint32_t block_count;
    uint32_t on_full;
    uint32_t guard_level;
    uint32_t follows_forks;
    uint32_t trusts_seccomp;
    uint64_t buffer_size;
    // The dynamic loader's word for whether its list of libraries is changing, if it has one.
    const int *loader_state;
    // By this the host knows which parts a process has, whichever process it was forked from and when.
    uint64_t token;
    struct part *parts;
    const struct module *modules;
    uint64_t module_count;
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
};

enum opener {
    CHAIN_OPENER = 1,
    DEFERRED_OPENER,
    FIRST_OPENER
};

// What the entry kept follows it.
struct open_call {
    // The frame's address, and under that the opener. Zero in a free slot.
    uint64_t tag;
    // In ticks. Zero where the entry was not seen.
    uint64_t began;
    uint32_t length;
    // The rest is for a call that is deferred.
    uint32_t has_returned;
    const void *closer;
    struct open_call *next;
};

enum door_state {
    DOOR_SHUT,
    DOOR_OPEN,
    DOOR_FAILED,
    DOOR_DISMISSED
};

struct door {
    int (*pthread_create)(uint64_t *thread, const void *attributes, void *(*start)(void *), void *argument);
    int (*pthread_detach)(uint64_t thread);
    int *(*errno_location)(void);
    int (*register_atfork)(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *owner);
    void (*finalize)(void *owner);
    uint32_t state;
    int32_t error;
    int32_t tid;
    int32_t buffer_file;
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
