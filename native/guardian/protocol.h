// What the host asks of the guardian. Each request, with its payload, is answered by one reply, with its own.
// tools/describe.c hands these layouts to TypeScript.
#pragma once

#include "../common/system.h"

enum operation {
    // ---- Threads. One that the host asks for stays held until it is released, or the host stalls or dies.
    // Replies with its registers. Given an argument, also with a `struct interruption` for each signal frame it has.
    HOLD_THREAD = 1,
    // The argument is a thread to leave running. Replies with a `struct held_thread` for each.
    HOLD_PROCESS,
    // The argument is the thread, which need not be held any more.
    RELEASE_THREAD,
    // Those that HOLD_PROCESS added.
    RELEASE_PROCESS,
    // Lets a held thread run, and passes on its signals. The arguments are an `enum until` and a time in milliseconds.
    // The result is an `enum stop`.
    RUN_THREAD,
    // Brings a thread that has been run to a stop from which it can make a remote call.
    SETTLE_THREAD,
    SET_REGISTERS,
    // Writes the detour by which a new program stops, and goes on to the address given. The result is where it starts.
    WRITE_DETOUR,

    // ---- The runtime.
    // Replies with the `struct denied_calls` of all its threads. The result is a `first_missing_call`, or
    // UNREADABLE_FILTER.
    JUDGE_FILTERS,
    // Maps the image that is the payload. The arguments are the sizes of its code and of all of it, and an offset and a
    // value for one word of its data. The result is its address.
    LOAD_RUNTIME,
    // The arguments are the function and its own three.
    CALL_FUNCTION,
    // The payload is a `struct code_change` and its lists. Replies with the program counters that are in the run's
    // code.
    CHANGE_CODE,
    // Undoes every patch and takes the guard out. The result is an `enum removal`.
    REMOVE_RUN,
    // After that: unmaps what that result, which is the argument, allows.
    UNLOAD_RUNTIME,

    // ---- The guardian's own watch.
    // The argument is the host's descriptor of a shared buffer.
    WATCH_BUFFER,
    FORGET_BUFFER,
    // The payload is the command, its words ended by zeros, that the guardian becomes if the host dies. Empty for none.
    SET_CLEAN_UP,
    // The payload is the host's descriptors, of 32 bits each, of all the files that that command is to inherit.
    KEEP_FILES,
};

enum {
    UNREADABLE_FILTER = -2
};

enum until {
    UNTIL_EXEC,
    // Or an exec, as for the next.
    UNTIL_ANY_CALL,
    // The system call in a detour.
    UNTIL_DETOUR,
};

enum stop {
    STOP_TIMED_OUT,
    STOP_INTERRUPTED,
    STOP_SIGNAL,
    STOP_CALL_ENTRY,
    STOP_CALL_EXIT,
    STOP_EXEC,
    STOP_ENDED,
};

enum removal {
    REMOVAL_WHOLE,
    // A thread is still in the run's code, or may return to it.
    REMOVAL_OCCUPIED,
    // A handler that the guard does not know has the runtime's address.
    REMOVAL_RUNTIME_NEEDED,
};

enum failure {
    FAILURE_NONE,
    FAILURE_ENDED,
    FAILURE_NO_PERMISSION,
    FAILURE_WOULD_NOT_STOP,
    // The thread was let go, since the host had stalled.
    FAILURE_NOT_HELD,
    FAILURE_NO_VDSO,
    FAILURE_CALL_FAULTED,
    FAILURE_CALL_TIMED_OUT,
    // For these three the result is a negated error number.
    FAILURE_MAPPING,
    FAILURE_BUFFER,
    FAILURE_CODE,
    FAILURE_BUSY,
    FAILURE_SHARED_THREAD_BLOCK,
    FAILURE_TABLES,
    // The result is the address of its `syscall`.
    FAILURE_GENERATED_CALL,
};

// In the order of the kernel's `struct user_regs_struct`.
struct registers {
    uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    uint64_t orig_rax, rip, cs, eflags, rsp, ss, fs_base, gs_base, ds, es, fs, gs;
};

// The addresses of the runtime's symbols, in one process. All zero before it is loaded.
struct runtime {
    uint64_t runtime_start, runtime_data, runtime_end, call_stack_top;
    uint64_t gate, settings, thread_slots, first_thread_block, tid_offset, agent_call;
    uint64_t begin_tracing, end_tracing, place_independent, place_dependent, guard_remove, adopt_thread, release_thread;
    uint64_t map_buffer_from_channel, map_buffer_by_path, go_inert, unmap_everything;
};

// A word that only one program has at that address. The process may exec at any moment until its threads are held.
struct identity {
    uint64_t address;
    uint64_t word;
    // Where that program has its vDSO.
    uint64_t vdso_start, vdso_end;
};

struct order {
    uint32_t operation;
    int32_t pid;
    // Zero where any thread will do.
    int32_t tid;
    // For HOLD_THREAD: it is about to exec; it is a program that has not started, and so may wait for any time.
    uint32_t follows_exec;
    uint32_t is_patient;
    uint32_t payload_size;
    uint64_t arguments[4];
    // Zero where it does not matter.
    struct identity identity;
    struct registers registers;
    struct runtime runtime;
};

struct reply {
    uint32_t failure;
    // The thread that the failure is about, or that the registers are of.
    int32_t tid;
    int64_t result;
    uint32_t payload_size;
    struct registers registers;
};

struct interruption {
    uint64_t rip;
    int64_t rax;
};

struct held_thread {
    int32_t tid;
    uint32_t is_agents;
};

// A store into the process's memory.
struct poke {
    uint64_t address;
    uint64_t value;
    uint64_t size;
};

// Followed by the addresses of the patch sets to undo, those of the patch sets to place, and the pokes.
struct code_change {
    uint32_t undone_count;
    uint32_t placed_count;
    // They are made while no patch is in place.
    uint32_t poke_count;
    uint32_t only_withdrawn;
    uint32_t guard_before;
    uint32_t guard_after;
    // False for code that no thread but the one that is held can have reached.
    uint32_t holds_all;
    // The thread that is to place the patches, or zero.
    int32_t agent_tid;
    // The host's descriptor of the buffer that the process is to map first, or zero.
    int32_t buffer;
} __attribute__((aligned(WORD)));
