#include "events.h"
#include "points.h"

void record_event(signal_probe_code signal_probe, struct ucontext *context, struct event *event)
{
    // The handler has faults blocked, whatever the thread's marks say.
    uint64_t marks = thread_marks();
    change_marks(MARK_NEVER_FAULT, 0);
    signal_probe(context, event);
    change_marks(0, MARK_NEVER_FAULT & ~marks);
}

struct patch_set *set_with_signal_probe(void)
{
    struct patch_set *set = settings.patch_sets;
    while (set && (set->is_retired || !set->signal_probe))
        set = set->next;
    return set;
}

void record_fatal_signal(int signal, const siginfo_t *info, struct ucontext *context)
{
    const struct patch_set *set = set_with_signal_probe();
    sigset_t with_address = FAULT_SIGNALS | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL);
    struct event event = {
        .cause = FATAL_CAUSE,
        .pc = program_address(context->uc_mcontext.rip),
        .signal = (uint64_t)signal,
        .has_address = (SIGNAL_BIT(signal) & with_address) && SI_FROMKERNEL(info) && info->si_code != SI_KERNEL,
        .address = (uint64_t)info->si_addr,
    };
    if (set && set->watches_fatal)
        record_event(set->signal_probe, context, &event);
}
