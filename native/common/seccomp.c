#include "seccomp.h"
#include "sockets.h"

#include <asm/signal.h>
#include <linux/audit.h>
#include <linux/mman.h>
#include <linux/seccomp.h>

enum need {
    NEEDED,
    // Without it, something is slower or missing.
    USUAL,
    // The same, and seldom made.
    RARE,
};

enum {
    ARGUMENTS = 6,
    // Stands for a pointer, a size or an id.
    ANY = -1,
    READ_WRITE = PROT_READ | PROT_WRITE,
    READ_EXECUTE = PROT_READ | PROT_EXEC,
    ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS,
    // A test of an argument that is not known takes both ways. Past these bounds a call counts as forbidden.
    MOST_OPEN_BRANCHES = 32,
    MOST_STEPS = 1 << 18,
};

#define NO_ARGUMENTS_KNOWN                                                                                             \
    {                                                                                                                  \
        ANY, ANY, ANY, ANY, ANY, ANY                                                                                   \
    }

// Every call that the runtime makes, or that the guardian has a thread make. docs/limits.md lists them for users.
static const struct call {
    int16_t number;
    uint8_t need;
    int32_t arguments[ARGUMENTS];
} CALLS[] = {
    {__NR_mmap, NEEDED, {ANY, ANY, READ_WRITE, ANONYMOUS, ANY, 0}},
    {__NR_mmap, NEEDED, {ANY, ANY, READ_WRITE, ANONYMOUS | MAP_FIXED, ANY, 0}},
    {__NR_mmap, NEEDED, {ANY, ANY, READ_EXECUTE, ANONYMOUS | MAP_FIXED, ANY, 0}},
    {__NR_mmap, NEEDED, {ANY, ANY, READ_EXECUTE, ANONYMOUS | MAP_FIXED_NOREPLACE, ANY, 0}},
    {__NR_mmap, NEEDED, {ANY, ANY, READ_WRITE, MAP_SHARED | MAP_FIXED, ANY, 0}},
    {__NR_munmap, NEEDED, NO_ARGUMENTS_KNOWN},
    {__NR_madvise, NEEDED, {ANY, ANY, MADV_WIPEONFORK, 0, 0, 0}},
    {__NR_madvise, NEEDED, {ANY, ANY, MADV_DONTFORK, 0, 0, 0}},
    {__NR_madvise, NEEDED, {ANY, ANY, MADV_DONTDUMP, 0, 0, 0}},
    {__NR_close, NEEDED, NO_ARGUMENTS_KNOWN},
    {__NR_getpid, NEEDED, NO_ARGUMENTS_KNOWN},
    {__NR_gettid, NEEDED, NO_ARGUMENTS_KNOWN},
    {__NR_rt_sigreturn, NEEDED, NO_ARGUMENTS_KNOWN},
    {__NR_rt_sigaction, NEEDED, {ANY, ANY, ANY, sizeof(sigset_t), 0, 0}},
    {__NR_rt_sigprocmask, NEEDED, {ANY, ANY, ANY, sizeof(sigset_t), ANY, ANY}},
    {__NR_sigaltstack, NEEDED, NO_ARGUMENTS_KNOWN},
    {__NR_socketpair, USUAL, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ANY, 0, 0}},
    {__NR_recvmsg, USUAL, NO_ARGUMENTS_KNOWN},
    {__NR_process_vm_readv, USUAL, NO_ARGUMENTS_KNOWN},
    {__NR_clock_nanosleep, USUAL, {0, 0, ANY, 0, 0, 0}},
    {__NR_clock_gettime, USUAL, NO_ARGUMENTS_KNOWN},
    {__NR_restart_syscall, USUAL, NO_ARGUMENTS_KNOWN},
    {__NR_tkill, USUAL, NO_ARGUMENTS_KNOWN},
    {__NR_getppid, USUAL, NO_ARGUMENTS_KNOWN},
    {__NR_mprotect, USUAL, {ANY, ANY, READ_WRITE | PROT_EXEC, 0, 0, 0}},
    {__NR_mprotect, USUAL, {ANY, ANY, READ_EXECUTE, 0, 0, 0}},
    {__NR_openat, USUAL, NO_ARGUMENTS_KNOWN},
    {__NR_pwrite64, USUAL, NO_ARGUMENTS_KNOWN},
    {__NR_rt_tgsigqueueinfo, RARE, NO_ARGUMENTS_KNOWN},
    {__NR_fstat, RARE, NO_ARGUMENTS_KNOWN},
    {__NR_mincore, RARE, NO_ARGUMENTS_KNOWN},
    {__NR_sched_yield, RARE, NO_ARGUMENTS_KNOWN},
    {__NR_prlimit64, RARE, {0, ANY, ANY, ANY, 0, 0}},
    {__NR_ppoll, RARE, NO_ARGUMENTS_KNOWN},
    {__NR_getsockopt, RARE, {ANY, SOL_SOCKET, ANY, ANY, ANY, 0}},
};

// A 32-bit value, which may be unknown.
typedef int64_t value;

struct state {
    uint32_t next;
    value accumulator;
    value index;
    value scratch[BPF_MEMWORDS];
};

static value load_from_call(const struct call *call, uint32_t offset)
{
    if (offset == offsetof(struct seccomp_data, nr))
        return call->number;
    if (offset == offsetof(struct seccomp_data, arch))
        return AUDIT_ARCH_X86_64;
    uint32_t half = (offset - offsetof(struct seccomp_data, args)) / sizeof(uint32_t);
    if (half >= 2 * ARGUMENTS || call->arguments[half / 2] == ANY)
        return ANY;
    return half % 2 == 0 ? call->arguments[half / 2] : 0;
}

static value load(const struct state *state, const struct call *call, const struct sock_filter *step)
{
    switch (BPF_MODE(step->code)) {
    case BPF_ABS:
        return load_from_call(call, step->k);
    case BPF_MEM:
        return state->scratch[step->k % BPF_MEMWORDS];
    case BPF_LEN:
        return sizeof(struct seccomp_data);
    default:
        return step->k;
    }
}

static value compute(uint16_t operation, value left, value right)
{
    uint32_t a = left;
    uint32_t b = right;
    if (left == ANY || right == ANY)
        return operation == BPF_AND && (left == 0 || right == 0) ? 0 : ANY;
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return (uint32_t)(a * b);
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    case BPF_NEG:
        return -a;
    default:
        return operation == BPF_DIV && b != 0 ? (value)(a / b) : ANY;
    }
}

static value compare(uint16_t operation, value left, value right)
{
    if (left == ANY || right == ANY)
        return ANY;
    if (operation == BPF_JSET)
        return (left & right) != 0;
    return operation == BPF_JEQ ? left == right : left > right || (operation == BPF_JGE && left == right);
}

static bool lets_through(value result)
{
    uint32_t action = result & SECCOMP_RET_ACTION_FULL;
    return result != ANY && (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG);
}

static bool always_allows(const struct sock_filter *filter, uint32_t length, const struct call *call)
{
    struct state open[MOST_OPEN_BRANCHES];
    struct state *state = open;
    *state = (struct state){0};
    for (uint32_t steps = 0; steps < MOST_STEPS && state->next < length; steps++) {
        const struct sock_filter *step = &filter[state->next++];
        value operand = BPF_SRC(step->code) == BPF_X ? state->index : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            state->accumulator = load(state, call, step);
            break;
        case BPF_LDX:
            state->index = load(state, call, step);
            break;
        case BPF_ST:
        case BPF_STX:
            state->scratch[step->k % BPF_MEMWORDS] =
                BPF_CLASS(step->code) == BPF_ST ? state->accumulator : state->index;
            break;
        case BPF_ALU:
            state->accumulator = compute(BPF_OP(step->code), state->accumulator, operand);
            break;
        case BPF_MISC:
            if (BPF_MISCOP(step->code) == BPF_TAX)
                state->index = state->accumulator;
            else
                state->accumulator = state->index;
            break;
        case BPF_RET:
            if (!lets_through(BPF_RVAL(step->code) == BPF_A ? state->accumulator : step->k))
                return false;
            if (state-- == open)
                return true;
            break;
        default:
            if (BPF_OP(step->code) == BPF_JA) {
                state->next += step->k;
                break;
            }
            value holds = compare(BPF_OP(step->code), state->accumulator, operand);
            if (holds == ANY && state == &open[MOST_OPEN_BRANCHES - 1])
                return false;
            if (holds == ANY) {
                state[1] = state[0];
                state++->next += step->jf;
            }
            state->next += holds ? step->jt : step->jf;
        }
    }
    return false;
}

static void deny(struct denied_calls *denied, int number)
{
    __atomic_fetch_or(&denied->words[number / 64], 1UL << number % 64, __ATOMIC_RELAXED);
}

void judge_filter(const struct sock_filter *filter, uint32_t length, struct denied_calls *denied)
{
    for (const struct call *call = CALLS; call < CALLS + COUNT_OF(CALLS); call++)
        if (!always_allows(filter, length, call))
            deny(denied, call->number);
}

void deny_rare_calls(struct denied_calls *denied)
{
    for (const struct call *call = CALLS; call < CALLS + COUNT_OF(CALLS); call++)
        if (call->need == RARE)
            deny(denied, call->number);
}

int first_missing_call(const struct denied_calls *denied)
{
    for (const struct call *call = CALLS; call < CALLS + COUNT_OF(CALLS); call++)
        if (call->need == NEEDED && is_denied(denied, call->number))
            return call->number;
    return NO_CALL;
}
