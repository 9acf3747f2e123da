#include "events.h"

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

const struct route *route_before(const struct route *routes, uint64_t count, uint64_t from)
{
    uint64_t low = 0;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (routes[middle].from <= from)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &routes[low - 1] : NULL;
}

const struct part *part_holding(uint64_t pc)
{
    const struct part *part = settings.parts;
    while (part && (pc < part->code_start || pc >= part->code_end))
        part = part->next;
    return part;
}

uint64_t program_address(uint64_t pc)
{
    const struct part *part = part_holding(pc);
    const struct route *origin = part ? route_before(part->origins, part->origin_count, pc) : NULL;
    return origin ? origin->to : pc;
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
