// For --max-overhead. What a thread's hits cost is a debt, which time pays off at the share that is allowed. The larger
// the debt, the more hits a trampoline lets go by before it examines the next.
#include "runtime.h"

#include <x86gprintrin.h>

// In milliseconds of debt.
enum {
    FREE_DEBT = 10,
    DEBT_A_DOUBLING = 4,
    // By now the hits that go by cost too much by themselves, and only taking their sites out can help.
    HOPELESS_DEBT = 200,
    MOST_DEBT = 250,
};

enum {
    MOST_DOUBLINGS = 12,
    // A hit that took longer than this part of a millisecond was preempted.
    LONGEST_HIT_DIVISOR = 10,
    // Threads or tracepoints that share an account are only sampled down further than they need be.
    THREAD_ACCOUNTS = 1024,
    TRACEPOINT_ACCOUNTS = 30,
    JITTER_SHIFT = 32,
};

static struct accounts {
    uint32_t tid;
    // Each is the time, in ticks, at which a debt will have been paid.
    uint64_t thread;
    uint64_t tracepoints[TRACEPOINT_ACCOUNTS];
} accounts[THREAD_ACCOUNTS] OWN_CACHE_LINE LARGE_TABLE;

static uint32_t newest_accounts;

// A new thread takes on the debts of the one before it, or a program with a thread a request would never have any.
static struct accounts *accounts_of(const struct writer *writer)
{
    uint32_t index = (uint64_t)writer / sizeof *writer % THREAD_ACCOUNTS;
    uint32_t tid = LOAD(writer->owner) & TID_MASK;
    struct accounts *own = &accounts[index];
    if (own->tid == tid)
        return own;
    const struct accounts *newest = &accounts[LOAD(newest_accounts)];
    own->tid = tid;
    own->thread = max(own->thread, newest->thread);
    for (int number = 0; number < TRACEPOINT_ACCOUNTS; number++)
        own->tracepoints[number] = max(own->tracepoints[number], newest->tracepoints[number]);
    STORE(newest_accounts, index);
    return own;
}

static uint64_t debt_at(uint64_t paid_at, uint64_t now)
{
    return paid_at > now ? paid_at - now : 0;
}

static void charge(uint64_t *paid_at, uint64_t now, uint64_t time, const struct throttle *throttle)
{
    *paid_at = now + min(debt_at(*paid_at, now) + (time >> STRETCH_BITS), MOST_DEBT * throttle->ticks_a_ms);
}

// The number is random about its mean, so that it cannot fall into step with a loop.
static uint32_t hits_to_pass(uint64_t debt, uint64_t now, const struct throttle *throttle)
{
    if (debt <= FREE_DEBT * throttle->ticks_a_ms)
        return 0;
    uint64_t doublings = (debt - FREE_DEBT * throttle->ticks_a_ms) / (DEBT_A_DOUBLING * throttle->ticks_a_ms);
    uint64_t mean = 1UL << min(doublings, MOST_DOUBLINGS);
    return (now * GOLDEN_RATIO >> JITTER_SHIFT) % (2 * mean);
}

// At the end of a hit that was examined, while its writer is still busy.
void throttle_hits(struct writer *writer, const struct throttle *throttle, uint32_t probe)
{
    uint64_t now = __rdtsc();
    struct accounts *own = accounts_of(writer);
    uint64_t *tracepoint = &own->tracepoints[throttle->tracepoint % TRACEPOINT_ACCOUNTS];
    // A tracepoint may use what others leave, and is always left its own part.
    uint64_t debt = min(debt_at(own->thread, now), debt_at(*tracepoint, now));
    uint32_t passing = hits_to_pass(debt, now, throttle);
    uint64_t cost = min(now - writer->hit_began, throttle->ticks_a_ms / LONGEST_HIT_DIVISOR) + throttle->untimed_ticks +
                    (passing + 1) * throttle->passing_ticks;
    charge(&own->thread, now, cost * throttle->stretch, throttle);
    charge(tracepoint, now, cost * throttle->stretch * throttle->tracepoint_count, throttle);

    struct countdown *countdown = (struct countdown *)((uint8_t *)writer + throttle->countdown);
    // This hit has taken one from it. A stale countdown has others left.
    int64_t more = (int64_t)passing - (countdown->left + 1);
    if (more != 0)
        __atomic_fetch_add(&throttle->counters->unsampled, more, __ATOMIC_RELAXED);
    *countdown = (struct countdown){.left = (int32_t)passing};
    if (debt > HOPELESS_DEBT * throttle->ticks_a_ms)
        STORE(throttle->overruns->probes[INCREMENT(throttle->overruns->count) % KEPT_OVERRUNS], probe + 1);
}
