// Prints, as TypeScript, the layouts and numbers that the host shares with the runtime and the kernel.
#include "../common/circle.h"
#include "../common/layout.h"
#include "../common/seccomp.h"
#include "../common/signals.h"
#include "../common/tables.h"
#include "../guardian/protocol.h"
#include "../host/pool.h"

// The kernel's headers clash with libc's.
int printf(const char *format, ...);

#define GROUP(name) printf("} as const;\nexport const " #name " = {\n")
#define ENTRY(name, value) printf("  %s: %ld,\n", name, (long)(value))
#define STRUCT(name) GROUP(name), ENTRY("size", sizeof(struct CURRENT))
#define FIELD(name) ENTRY(#name, offsetof(struct CURRENT, name))
#define VALUE(name) ENTRY(#name, name)
#define CALL(name) ENTRY(#name, __NR_##name)
#define SAVED(name) ENTRY(#name, offsetof(struct signal_frame, context.uc_mcontext.name))

// clang-format off
static void describe_shared_buffer(void)
{
#define CURRENT control
    STRUCT(CONTROL), FIELD(sole_writer), FIELD(host_mutex), FIELD(stop_request), FIELD(host_turns), FIELD(unserved), FIELD(stackless);
    FIELD(guard_checks), FIELD(start_ticks), FIELD(awaits_script);
    FIELD(changing), FIELD(ended), FIELD(unfollowed), FIELD(taken), FIELD(given);
#undef CURRENT
#define CURRENT writer
    STRUCT(WRITER), FIELD(owner), FIELD(cursor), FIELD(limit), FIELD(stack), FIELD(pid), FIELD(hit_began);
    FIELD(next_call), FIELD(memory), FIELD(births);
#undef CURRENT
#define CURRENT speculation
    STRUCT(SPECULATION), FIELD(mark), FIELD(open_calls), FIELD(serial), FIELD(is_match), FIELD(discards);
#undef CURRENT
#define CURRENT discards
    STRUCT(DISCARDS), FIELD(pending), FIELD(total);
#undef CURRENT
#define CURRENT counters
    STRUCT(COUNTERS), FIELD(passed), FIELD(begun), FIELD(lost), FIELD(undecided), FIELD(unsampled);
    FIELD(overwritten);
#undef CURRENT
#define CURRENT circle
    STRUCT(CIRCLE), FIELD(hand), FIELD(overwritten_until), FIELD(units), FIELD(counters), FIELD(tracepoints);
    FIELD(committed_until);
    FIELD(states), VALUE(COUNTED_PROBES), ENTRY("unit_size", sizeof(union block_state) + sizeof(struct block_times));
#undef CURRENT
#define CURRENT overruns
    STRUCT(OVERRUNS), FIELD(count), FIELD(probes);
#undef CURRENT
#define CURRENT countdown
    STRUCT(COUNTDOWN), FIELD(left), FIELD(is_stale);
#undef CURRENT
#define CURRENT throttle
    STRUCT(THROTTLE), FIELD(counters), FIELD(overruns), FIELD(ticks_a_ms), FIELD(passing_ticks), FIELD(untimed_ticks);
    FIELD(stretch), FIELD(countdown), FIELD(tracepoint), FIELD(tracepoint_count);
#undef CURRENT
#define CURRENT block
    STRUCT(BLOCK);
#undef CURRENT
#define CURRENT record
    STRUCT(RECORD), FIELD(probe), FIELD(length), FIELD(ticks);
#undef CURRENT
}

static void describe_tables(void)
{
#define CURRENT arena
    STRUCT(ARENA), FIELD(start), ENTRY("length", offsetof(struct arena, size)), FIELD(used), FIELD(drops);
#undef CURRENT
#define CURRENT tables
    STRUCT(TABLES), FIELD(epoch), FIELD(births), FIELD(thread_size), FIELD(scalars_size), FIELD(threads);
    FIELD(variables), FIELD(aggregations);
#undef CURRENT
#define CURRENT row
    STRUCT(ROW), ENTRY("length", offsetof(struct row, size)), FIELD(key_words), FIELD(writer), FIELD(pid), FIELD(tid);
    ENTRY("alignment", ROW_ALIGNMENT);
#undef CURRENT
#define CURRENT thread_memory
    STRUCT(THREAD_MEMORY), FIELD(serial), FIELD(ticks), FIELD(tid), FIELD(is_aggregating), FIELD(epoch);
    ENTRY("slots", offsetof(struct thread_memory, aggregations.slots));
    ENTRY("mask", offsetof(struct thread_memory, aggregations.mask));
#undef CURRENT
#define CURRENT totals
    STRUCT(TOTALS), FIELD(count), FIELD(sum), FIELD(squares);
#undef CURRENT
}

static void describe_private_memory(void)
{
#define CURRENT gate
    STRUCT(GATE), FIELD(has_own_buffer), FIELD(is_watched), FIELD(writers), FIELD(pid);
#undef CURRENT
#define CURRENT patch
    STRUCT(PATCH), FIELD(address), FIELD(to_short_jump), FIELD(flags), FIELD(length), FIELD(original), FIELD(replacement);
#undef CURRENT
#define CURRENT code_mapping
    STRUCT(CODE_MAPPING), FIELD(start), ENTRY("length", offsetof(struct code_mapping, size)), FIELD(protection);
#undef CURRENT
#define CURRENT point
    STRUCT(POINT), FIELD(code), FIELD(program);
#undef CURRENT
#define CURRENT patch_set
    STRUCT(PATCH_SET), FIELD(next), FIELD(is_retired), FIELD(patches), FIELD(patch_count), FIELD(mappings), FIELD(mapping_count);
    FIELD(points), FIELD(point_count), FIELD(entrances), FIELD(entrance_count), FIELD(semaphores), FIELD(semaphore_count);
    FIELD(code_start), FIELD(code_end), FIELD(signal_probe), FIELD(watches), FIELD(watch_count), FIELD(watches_fatal);
    FIELD(breakpoints), FIELD(breakpoint_tables);
#undef CURRENT
#define CURRENT breakpoints
    STRUCT(BREAKPOINTS), FIELD(mapping), FIELD(base), FIELD(offsets), FIELD(originals), FIELD(count), FIELD(tripped);
    FIELD(first_bit), FIELD(laid_bit), FIELD(dropped_bit), FIELD(is_as_in_file);
#undef CURRENT
#define CURRENT hit_stack
    STRUCT(HIT_STACK), FIELD(program_stack), FIELD(must_trap), FIELD(goroutine);
#undef CURRENT
#define CURRENT agent_call
    STRUCT(AGENT_CALL), FIELD(is_serving);
#undef CURRENT
#define CURRENT script_limits
    STRUCT(SCRIPT_LIMITS), FIELD(processor_ms), FIELD(heap_kb), FIELD(stack_kb), FIELD(turns), FIELD(should_yield);
    FIELD(verdict), FIELD(rejections), VALUE(SCRIPT_OUT_OF_TIME), VALUE(SCRIPT_OUT_OF_MEMORY), VALUE(SCRIPT_OUT_OF_STACK);
#undef CURRENT
#define CURRENT holds
    STRUCT(HOLDS), FIELD(pid), FIELD(is_closed), FIELD(tickets), VALUE(HOLD_SLOTS);
#undef CURRENT
#define CURRENT raised_limit
    STRUCT(RAISED_LIMIT), FIELD(soft), FIELD(hard), FIELD(raised_soft);
#undef CURRENT
#define CURRENT module
    STRUCT(MODULE), FIELD(start), FIELD(end), FIELD(unwind_index);
#undef CURRENT
#define CURRENT settings
    STRUCT(SETTINGS), FIELD(control), FIELD(writers), FIELD(ring), FIELD(blocks), FIELD(ring_mask), FIELD(block_size);
    FIELD(block_count), FIELD(on_full), FIELD(guard_level), FIELD(follows_forks), FIELD(buffer_size);
    FIELD(has_thread_stacks), FIELD(has_go_threads), FIELD(run), FIELD(request), FIELD(first_writer);
    FIELD(has_lock_limit), FIELD(must_stay_dumpable), FIELD(tables), FIELD(circle), FIELD(speculations);
    FIELD(loader_state), FIELD(token), FIELD(patch_sets), FIELD(modules), FIELD(module_count);
#undef CURRENT
#define CURRENT event
    STRUCT(EVENT), FIELD(cause), FIELD(pc), FIELD(signal), FIELD(has_address), FIELD(address), FIELD(old_value);
    FIELD(new_value);
#undef CURRENT
#define CURRENT watch
    STRUCT(WATCH), FIELD(cause), FIELD(address), FIELD(length), FIELD(value);
#undef CURRENT
#define CURRENT open_call
    STRUCT(OPEN_CALL), FIELD(tag), FIELD(began), FIELD(number), FIELD(length), FIELD(has_returned), FIELD(closer);
    FIELD(serial);
#undef CURRENT
#define CURRENT bootstrap
    STRUCT(BOOTSTRAP), FIELD(pthread_create), FIELD(pthread_detach), FIELD(errno_location), FIELD(state), FIELD(error);
    FIELD(lifeline), FIELD(holds_forks), FIELD(may_be_called);
    FIELD(register_atfork), FIELD(finalize), FIELD(tid);
#undef CURRENT
}

static void describe_guardian(void)
{
    GROUP(OPERATION);
    VALUE(HOLD_THREAD), VALUE(HOLD_PROCESS), VALUE(RELEASE_THREAD), VALUE(RELEASE_PROCESS), VALUE(RUN_THREAD);
    VALUE(SETTLE_THREAD), VALUE(SET_REGISTERS), VALUE(WRITE_DETOUR), VALUE(JUDGE_FILTERS), VALUE(LOAD_RUNTIME);
    VALUE(CALL_FUNCTION), VALUE(CHANGE_CODE), VALUE(REMOVE_RUN), VALUE(UNLOAD_RUNTIME), VALUE(WATCH_BUFFER);
    VALUE(FORGET_BUFFER), VALUE(SET_CLEAN_UP), VALUE(KEEP_FILES);
    GROUP(GUARDIAN);
    VALUE(UNTIL_EXEC), VALUE(UNTIL_ANY_CALL), VALUE(UNTIL_DETOUR), VALUE(STOP_TIMED_OUT), VALUE(STOP_CALL_ENTRY);
    VALUE(STOP_CALL_EXIT), VALUE(STOP_EXEC), VALUE(REMOVAL_WHOLE), VALUE(REMOVAL_OCCUPIED), VALUE(REMOVAL_RUNTIME_NEEDED), VALUE(NO_CALL);
    VALUE(UNREADABLE_FILTER), VALUE(FAILURE_ENDED), VALUE(FAILURE_NO_PERMISSION), VALUE(FAILURE_WOULD_NOT_STOP);
    VALUE(FAILURE_NOT_HELD), VALUE(FAILURE_NO_VDSO), VALUE(FAILURE_CALL_FAULTED), VALUE(FAILURE_CALL_TIMED_OUT);
    VALUE(FAILURE_MAPPING), VALUE(FAILURE_BUFFER), VALUE(FAILURE_CODE), VALUE(FAILURE_BUSY);
    VALUE(FAILURE_SHARED_THREAD_BLOCK), VALUE(FAILURE_GENERATED_CALL);
#define CURRENT order
    STRUCT(ORDER), FIELD(operation), FIELD(pid), FIELD(tid), FIELD(follows_exec), FIELD(is_patient), FIELD(payload_size);
    FIELD(arguments), FIELD(identity), FIELD(registers), FIELD(runtime);
#undef CURRENT
#define CURRENT reply
    STRUCT(REPLY), FIELD(failure), FIELD(tid), FIELD(result), FIELD(payload_size), FIELD(registers);
#undef CURRENT
#define CURRENT registers
    STRUCT(THREAD_REGISTERS), FIELD(r15), FIELD(r14), FIELD(r13), FIELD(r12), FIELD(rbp), FIELD(rbx), FIELD(r11);
    FIELD(r10), FIELD(r9), FIELD(r8), FIELD(rax), FIELD(rcx), FIELD(rdx), FIELD(rsi), FIELD(rdi), FIELD(orig_rax);
    FIELD(rip), FIELD(cs), FIELD(eflags), FIELD(rsp), FIELD(ss), FIELD(fs_base), FIELD(gs_base), FIELD(ds), FIELD(es);
    FIELD(fs), FIELD(gs);
#undef CURRENT
#define CURRENT runtime
    STRUCT(RUNTIME_ADDRESSES), FIELD(runtime_start), FIELD(runtime_data), FIELD(runtime_end), FIELD(call_stack_top);
    FIELD(gate), FIELD(settings), FIELD(thread_slots), FIELD(first_thread_block), FIELD(tid_offset), FIELD(agent_call), FIELD(begin_tracing);
    FIELD(end_tracing), FIELD(place_independent), FIELD(place_dependent);
    FIELD(guard_remove), FIELD(adopt_thread), FIELD(release_thread);
    FIELD(map_buffer_from_channel), FIELD(map_buffer_by_path), FIELD(go_inert);
    FIELD(unmap_everything);
#undef CURRENT
#define CURRENT interruption
    STRUCT(INTERRUPTION), FIELD(rip), FIELD(rax);
#undef CURRENT
#define CURRENT held_thread
    STRUCT(HELD_THREAD), FIELD(tid), FIELD(is_agents);
#undef CURRENT
#define CURRENT poke
    STRUCT(POKE), FIELD(address), FIELD(value), ENTRY("length", offsetof(struct poke, size));
#undef CURRENT
#define CURRENT code_change
    STRUCT(CODE_CHANGE), FIELD(undone_count), FIELD(placed_count), FIELD(poke_count), FIELD(only_withdrawn);
    FIELD(guard_before), FIELD(guard_after), FIELD(holds_all), FIELD(agent_tid), FIELD(buffer);
#undef CURRENT
}

static void describe_packer(void)
{
#define CURRENT buffer_layout
    STRUCT(BUFFER_LAYOUT), FIELD(speculations), FIELD(writers), FIELD(writer_count), FIELD(ring), FIELD(ring_length), FIELD(blocks);
    FIELD(block_size), FIELD(block_count), FIELD(circle);
#undef CURRENT
#define CURRENT cursor
    STRUCT(CURSOR), FIELD(position), FIELD(end), FIELD(pid), FIELD(tid);
#undef CURRENT
#define CURRENT probe_shape
    STRUCT(PROBE_SHAPE), FIELD(fixed_size), FIELD(max_size), FIELD(places_from), FIELD(are_all_callers), FIELD(count);
    FIELD(stack_status), FIELD(earlier_statuses);
#undef CURRENT
#define CURRENT interval
    STRUCT(INTERVAL), FIELD(from_ticks), FIELD(from_time), FIELD(to_ticks), FIELD(to_time);
#undef CURRENT
#define CURRENT queued
    STRUCT(QUEUED);
#undef CURRENT
#define CURRENT packer
    STRUCT(PACKER), FIELD(interval), FIELD(first_time), FIELD(last_time), FIELD(probe_count), FIELD(cursor_count);
    FIELD(chunk_size), FIELD(chunk_bytes), FIELD(record_bytes), FIELD(last_record), FIELD(stops_at_urls), FIELD(stopped_at);
#undef CURRENT
}

static void describe_kernel(void)
{
#define CURRENT signal_frame
    STRUCT(SIGNAL_FRAME), FIELD(context);
    SAVED(r8), SAVED(r9), SAVED(r10), SAVED(r11), SAVED(r12), SAVED(r13), SAVED(r14), SAVED(r15), SAVED(rdi);
    SAVED(rsi), SAVED(rbp), SAVED(rbx), SAVED(rdx), SAVED(rax), SAVED(rcx), SAVED(rsp), SAVED(rip), SAVED(eflags);
    SAVED(fpstate);
#undef CURRENT
    GROUP(XSAVE);
    ENTRY("xmm", offsetof(struct _fpstate_64, xmm_space));
    ENTRY("st", offsetof(struct _fpstate_64, st_space));
    ENTRY("legacy_size", sizeof(struct _fpstate_64));
    GROUP(SYSCALL);
    CALL(mmap), CALL(mprotect), CALL(munmap), CALL(brk), CALL(mremap), CALL(madvise), CALL(futex), CALL(clone);
    CALL(clone3), CALL(fork), CALL(vfork), CALL(rt_sigaction), CALL(rt_sigprocmask), CALL(rt_sigreturn);
    CALL(sigaltstack), CALL(rseq), CALL(execve), CALL(execveat), CALL(perf_event_open), CALL(unshare), CALL(setns), CALL(prctl);
    CALL(seccomp), CALL(close), CALL(getpid), CALL(gettid), CALL(set_tid_address), CALL(setrlimit), CALL(prlimit64);
    CALL(mlockall), CALL(ptrace), CALL(pkey_mprotect);
}

int main(void)
{
    printf("// Generated by native/tools/describe.c.\nexport const NATIVE = {\n");
    VALUE(CALL_ENTRY_RECORDED), VALUE(CALL_NUMBER_STEP), VALUE(CALL_NUMBER_RANGE), VALUE(LIMIT_IN_BURST);
    VALUE(MARK_ARMED), VALUE(MARK_REWINDING), VALUE(SPECULATED_TRACEPOINTS), VALUE(NEVER_RETURNING);
    VALUE(GOROUTINE_STACK_LOW), VALUE(GOROUTINE_STACK_HIGH), VALUE(GOROUTINE_SELF);
    VALUE(GOROUTINE_LANE_BITS), VALUE(UNNAMED_GOROUTINE_BITS);
    VALUE(STOP_LIMIT), VALUE(STOP_FULL), VALUE(WRITER_COUNT), VALUE(WRITER_BUSY);
    VALUE(ON_FULL_DROP), VALUE(ON_FULL_WAIT), VALUE(ON_FULL_STOP);
    VALUE(GUARD_NONE), VALUE(GUARD_FAULTS), VALUE(GUARD_TRAPS), VALUE(PATCH_DEPENDS), VALUE(PATCH_WITHDRAWN);
    VALUE(BOOTSTRAP_SHUT), VALUE(BOOTSTRAP_STARTING), VALUE(BOOTSTRAP_WAITING), VALUE(BOOTSTRAP_OPEN), VALUE(BOOTSTRAP_FAILED);
    VALUE(RESTORER_PREFIX_SIZE), VALUE(TEXT_TERMINATED), VALUE(TEXT_LITERAL);
    VALUE(REQUEST_LIBRARIES), VALUE(REQUEST_EXEC), VALUE(REQUEST_NO_AGENT), VALUE(REQUEST_SECCOMP), VALUE(REQUEST_UNHOOKED_CODE);
    VALUE(REQUEST_UNIT), VALUE(REQUEST_RAW_CLONE), VALUE(REQUEST_MEMORY_LIMIT), VALUE(REQUEST_NO_ACCESS), VALUE(NO_CODE);
    VALUE(POINT_FIRST), VALUE(POINT_INSIDE), VALUE(POINT_FOLLOWING), VALUE(POINT_SYSTEM_CALL), VALUE(POINT_HOOKED);
    VALUE(POINT_FOLLOWING_HOOKED), VALUE(TABLE_ROOM_SIZE);
    VALUE(POINT_EXIT), VALUE(POINT_CALLING), VALUE(POINT_KIND_BITS), VALUE(THREAD_MEMORY_SIZE), VALUE(STACK_CACHE_BITS);
    VALUE(STACK_KEY_OFFSET), VALUE(STACK_KEY_SPREAD), VALUE(STACK_ALIGNMENT_BITS), VALUE(STACK_TOP_OFFSET), VALUE(RESUMPTION_BIT);
    VALUE(STATUS_SHORT), VALUE(STATUS_FAILED), VALUE(PACKED_ALL), VALUE(CHUNK_FULL), VALUE(NEW_STACK), VALUE(NO_PLACES);
    VALUE(FOUND_URL);
    VALUE(MOST_MASKED_WORDS);
    VALUE(KEPT_OVERRUNS), VALUE(STRETCH_BITS);
    VALUE(CALL_SIZES), VALUE(SMALLEST_CALL_BITS), VALUE(CALL_SIZE_STEP_BITS), VALUE(CALL_TABLE_SIZE);
    VALUE(CALL_FRAME_BITS), VALUE(CALL_STACK_BITS), VALUE(CALL_STACK_SPREAD), VALUE(CALL_OPENER_BITS), VALUE(CHAIN_COUNT_BITS), VALUE(FIRST_OPENER);
    VALUE(WATCH_SIGNATURE), VALUE(FATAL_CAUSE);
    describe_guardian();
    describe_packer();
    describe_shared_buffer();
    describe_tables();
    describe_private_memory();
    describe_kernel();
    printf("} as const;\n");
    return 0;
}
// clang-format on
