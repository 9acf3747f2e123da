// Prints, as TypeScript, the layouts and numbers that the host shares with the runtime and the kernel.
#include "../host/pool.h"
#include "../runtime/layout.h"
#include "../runtime/signals.h"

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
    STRUCT(CONTROL), FIELD(host_mutex), FIELD(stop_request), FIELD(server), FIELD(command), FIELD(result);
    FIELD(changing), FIELD(ended), FIELD(unfollowed), FIELD(taken), FIELD(given);
#undef CURRENT
#define CURRENT writer
    STRUCT(WRITER), FIELD(owner), FIELD(cursor), FIELD(limit), FIELD(stack), FIELD(pid), FIELD(hit_began);
#undef CURRENT
#define CURRENT counters
    STRUCT(COUNTERS), FIELD(passed), FIELD(begun), FIELD(lost), FIELD(undecided), FIELD(unsampled);
#undef CURRENT
#define CURRENT complaints
    STRUCT(COMPLAINTS), FIELD(count), FIELD(probes);
#undef CURRENT
#define CURRENT countdown
    STRUCT(COUNTDOWN), FIELD(left), FIELD(is_stale);
#undef CURRENT
#define CURRENT pace
    STRUCT(PACE), FIELD(counters), FIELD(complaints), FIELD(ticks_a_ms), FIELD(passing_ticks), FIELD(untimed_ticks);
    FIELD(stretch), FIELD(countdown), FIELD(tracepoint), FIELD(tracepoint_count);
#undef CURRENT
#define CURRENT block
    STRUCT(BLOCK);
#undef CURRENT
#define CURRENT record
    STRUCT(RECORD), FIELD(probe), FIELD(length), FIELD(ticks);
#undef CURRENT
}

static void describe_private_memory(void)
{
#define CURRENT gate
    STRUCT(GATE), FIELD(is_watched), FIELD(writers), FIELD(pid);
#undef CURRENT
#define CURRENT patch
    STRUCT(PATCH), FIELD(address), FIELD(mapping_start), FIELD(mapping_size), FIELD(protection), FIELD(flags);
    FIELD(length), FIELD(original), FIELD(replacement);
#undef CURRENT
#define CURRENT route
    STRUCT(ROUTE), FIELD(from), FIELD(to);
#undef CURRENT
#define CURRENT part
    STRUCT(PART), FIELD(next), FIELD(journal), FIELD(journal_length), FIELD(traps), FIELD(trap_count), FIELD(faults);
    FIELD(is_retired), FIELD(fault_count), FIELD(semaphores), FIELD(semaphore_count), FIELD(code_start), FIELD(code_end);
    FIELD(origins), FIELD(origin_count), FIELD(rover), FIELD(watches), FIELD(watch_count), FIELD(watches_fatal);
    FIELD(tripwires), FIELD(tripwire_tables);
#undef CURRENT
#define CURRENT tripwires
    STRUCT(TRIPWIRES), FIELD(mapping_start), FIELD(mapping_size), FIELD(protection), FIELD(base), FIELD(offsets);
    FIELD(originals), FIELD(count), FIELD(tripped), FIELD(first_bit), FIELD(laid_bit);
    FIELD(dropped_bit), FIELD(is_as_in_file);
#undef CURRENT
#define CURRENT module
    STRUCT(MODULE), FIELD(start), FIELD(end), FIELD(unwind_index);
#undef CURRENT
#define CURRENT settings
    STRUCT(SETTINGS), FIELD(control), FIELD(writers), FIELD(ring), FIELD(blocks), FIELD(ring_mask), FIELD(block_size);
    FIELD(block_count), FIELD(on_full), FIELD(guard_level), FIELD(follows_forks), FIELD(buffer_size);
    FIELD(trusts_seccomp), FIELD(request), FIELD(first_writer);
    FIELD(loader_state), FIELD(token), FIELD(parts), FIELD(modules), FIELD(module_count);
#undef CURRENT
#define CURRENT event
    STRUCT(EVENT), FIELD(cause), FIELD(pc), FIELD(signal), FIELD(has_address), FIELD(address), FIELD(old_value);
    FIELD(new_value);
#undef CURRENT
#define CURRENT watch
    STRUCT(WATCH), FIELD(cause), FIELD(address), FIELD(length), FIELD(value);
#undef CURRENT
#define CURRENT open_call
    STRUCT(OPEN_CALL), FIELD(tag), FIELD(began), FIELD(length), FIELD(has_returned), FIELD(closer);
#undef CURRENT
#define CURRENT door
    STRUCT(DOOR), FIELD(pthread_create), FIELD(pthread_detach), FIELD(errno_location), FIELD(state), FIELD(error);
    FIELD(buffer_file);
    FIELD(register_atfork), FIELD(finalize), FIELD(tid);
#undef CURRENT
}

static void describe_packer(void)
{
#define CURRENT buffer_layout
    STRUCT(BUFFER_LAYOUT), FIELD(writers), FIELD(writer_count), FIELD(ring), FIELD(ring_length), FIELD(blocks);
    FIELD(block_size), FIELD(block_count);
#undef CURRENT
#define CURRENT cursor
    STRUCT(CURSOR), FIELD(position), FIELD(end), FIELD(pid), FIELD(tid);
#undef CURRENT
#define CURRENT probe_shape
    STRUCT(PROBE_SHAPE), FIELD(fixed_size), FIELD(max_size), FIELD(places_from), FIELD(are_all_callers), FIELD(count);
#undef CURRENT
#define CURRENT interval
    STRUCT(INTERVAL), FIELD(from_ticks), FIELD(from_time), FIELD(to_ticks), FIELD(to_time);
#undef CURRENT
#define CURRENT packer
    STRUCT(PACKER), FIELD(interval), FIELD(first_time), FIELD(last_time), FIELD(probe_count), FIELD(cursor_count);
    FIELD(chunk_size), FIELD(chunk_bytes), FIELD(record_bytes), FIELD(last_record);
#undef CURRENT
}

static void describe_kernel(void)
{
#define CURRENT signal_frame
    STRUCT(SIGNAL_FRAME), FIELD(return_address), FIELD(context);
    ENTRY("flags", offsetof(struct signal_frame, context.uc_flags));
    ENTRY("stack_flags", offsetof(struct signal_frame, context.uc_stack.ss_flags));
    ENTRY("mask", offsetof(struct signal_frame, context.uc_sigmask));
    SAVED(r8), SAVED(r9), SAVED(r10), SAVED(r11), SAVED(r12), SAVED(r13), SAVED(r14), SAVED(r15), SAVED(rdi);
    SAVED(rsi), SAVED(rbp), SAVED(rbx), SAVED(rdx), SAVED(rax), SAVED(rcx), SAVED(rsp), SAVED(rip), SAVED(eflags);
    SAVED(cs), SAVED(oldmask), SAVED(fpstate);
#undef CURRENT
#define CURRENT _fpx_sw_bytes
    STRUCT(XSAVE_DESCRIPTION), FIELD(magic1), FIELD(extended_size), FIELD(xfeatures), FIELD(xstate_size);
#undef CURRENT

    GROUP(XSAVE);
    ENTRY("xmm", offsetof(struct _fpstate_64, xmm_space));
    ENTRY("description", offsetof(struct _fpstate_64, sw_reserved));
    ENTRY("st", offsetof(struct _fpstate_64, st_space));
    ENTRY("legacy_size", sizeof(struct _fpstate_64));
    ENTRY("features_in_use", offsetof(struct _xstate, xstate_hdr.xfeatures));
    VALUE(FP_XSTATE_MAGIC1), VALUE(FP_XSTATE_MAGIC2), VALUE(UC_FP_XSTATE);

    GROUP(SYSCALL);
    CALL(read), CALL(write), CALL(readv), CALL(writev), CALL(mmap), CALL(mprotect), CALL(munmap);
    CALL(brk), CALL(mremap), CALL(madvise), CALL(futex), CALL(clone), CALL(clone3), CALL(fork), CALL(vfork);
    CALL(rt_sigaction), CALL(rt_sigprocmask), CALL(rt_sigreturn), CALL(rt_sigtimedwait);
    CALL(epoll_wait), CALL(epoll_pwait), CALL(epoll_pwait2), CALL(semop), CALL(semtimedop), CALL(io_getevents);
    CALL(io_uring_enter), CALL(accept), CALL(accept4), CALL(connect), CALL(recvfrom), CALL(recvmsg), CALL(recvmmsg);
    CALL(sendto), CALL(sendmsg), CALL(sendmmsg), CALL(execve), CALL(execveat), CALL(pidfd_open), CALL(pidfd_getfd);
    CALL(perf_event_open), CALL(getpid), CALL(unshare), CALL(setns), CALL(prctl), CALL(seccomp);
}

int main(void)
{
    printf("// Generated by native/tools/describe.c.\nexport const NATIVE = {\n");
    VALUE(STOP_LIMIT), VALUE(STOP_FULL), VALUE(WRITER_COUNT), VALUE(WRITER_BUSY);
    VALUE(COMMAND_NONE), VALUE(COMMAND_PATCH), VALUE(COMMAND_UNPATCH), VALUE(COMMAND_UNGUARD), VALUE(COMMAND_LEAVE);
    VALUE(COMMAND_LIFT), VALUE(COMMAND_UNPATCH_LEANING), VALUE(ON_FULL_DROP), VALUE(ON_FULL_WAIT), VALUE(ON_FULL_STOP);
    VALUE(GUARD_NONE), VALUE(GUARD_FAULTS), VALUE(GUARD_TRAPS), VALUE(PATCH_LEANS), VALUE(PATCH_WITHDRAWN), VALUE(COMMAND_WITHDRAW);
    VALUE(DOOR_SHUT), VALUE(DOOR_OPEN), VALUE(DOOR_DISMISSED), VALUE(TEXT_TERMINATED), VALUE(TEXT_LITERAL);
    VALUE(REQUEST_LIBRARIES), VALUE(REQUEST_EXEC), VALUE(REQUEST_NO_AGENT), VALUE(REQUEST_SECCOMP);
    VALUE(REQUEST_UNIT), VALUE(RESUMABLE_BIT), VALUE(NO_CODE);
    VALUE(MARK_AGENT), VALUE(MARK_TRAP_BLOCKED), VALUE(MARK_NEVER_FAULT), VALUE(ALL_MARKS);
    VALUE(STATUS_SHORT), VALUE(STATUS_FAILED), VALUE(PACKED_ALL), VALUE(CHUNK_FULL), VALUE(NEW_STACK), VALUE(NO_PLACES);
    VALUE(KEPT_COMPLAINTS), VALUE(STRETCH_BITS);
    VALUE(CALL_SIZES), VALUE(SMALLEST_CALL_BITS), VALUE(CALL_SIZE_STEP_BITS), VALUE(CALL_TABLE_SIZE);
    VALUE(CALL_FRAME_BITS), VALUE(CALL_STACK_BITS), VALUE(CALL_STACK_SPREAD), VALUE(CALL_OPENER_BITS), VALUE(FIRST_OPENER);
    VALUE(COMMAND_UNGUARD_PARTLY), VALUE(WATCH_SIGNATURE), VALUE(FATAL_CAUSE), VALUE(TRAP_FLAG);
    describe_packer();
    describe_shared_buffer();
    describe_private_memory();
    describe_kernel();
    printf("} as const;\n");
    return 0;
}
// clang-format on
