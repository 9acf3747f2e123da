#include "events.h"
#include "points.h"

void record_event(rover_code rover, struct ucontext *context, struct event *event)
{
    // The handler has faults blocked, whatever the thread's marks say.
    uint64_t marks = thread_marks();
    change_marks(MARK_NEVER_FAULT, 0);
    rover(context, event);
    change_marks(0, MARK_NEVER_FAULT & ~marks);
}

struct part *roving_part(void)
{
    struct part *part = settings.parts;
    while (part && (part->is_retired || !part->rover))
        part = part->next;
    return part;
}

void record_fatal_signal(int signal, const siginfo_t *info, struct ucontext *context)
{
    const struct part *part = roving_part();
    sigset_t with_address = FAULT_SIGNALS | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGILL);
    struct event event = {
        .cause = FATAL_CAUSE,
        .pc = program_address(context->uc_mcontext.rip),
        .signal = (uint64_t)signal,
        .has_address = (SIGNAL_BIT(signal) & with_address) && SI_FROMKERNEL(info) && info->si_code != SI_KERNEL,
        .address = (uint64_t)info->si_addr,
    };
    if (part && part->watches_fatal)
        record_event(part->rover, context, &event);
}
