// Finding the signal frames on a thread's stacks.
#include "guardian.h"

enum {
    DEEPEST_SEARCH = 1 << 20,
    CHUNK_SIZE = 1 << 15,
    MOST_STACKS = 4,
    // With the floating-point state and the red zone above it.
    LARGEST_FRAME = 1 << 14,
    // cs, gs and fs, which are the same in every frame of a 64-bit thread.
    FIXED_SELECTOR_BITS = 48,
};

// A frame knows its own address, by its pointer to the state above it, and holds its mask twice.
static bool is_frame(const struct signal_frame *frame, uint64_t address)
{
    const struct sigcontext *saved = &frame->context.uc_mcontext;
    return *(const uint64_t *)&saved->cs << (64 - FIXED_SELECTOR_BITS) == (uint64_t)USER_CODE_SELECTOR
                                                                              << (64 - FIXED_SELECTOR_BITS) &&
           saved->oldmask == frame->context.uc_sigmask && frame_address_under((uint64_t)saved->fpstate) == address;
}

bool is_frame_at(uint64_t address)
{
    struct signal_frame frame;
    return READ(frame, address) && is_frame(&frame, address);
}

uint64_t program_stack_from(uint64_t rsp)
{
    const uint64_t alignment = 1 << STACK_ALIGNMENT_BITS;
    uint64_t top = ((rsp - STACK_TOP_OFFSET + alignment - 1) & -alignment) + STACK_TOP_OFFSET;
    struct hit_stack stack;
    return READ(stack, top) && stack.signature == top ? stack.program_stack : rsp;
}

// Stacks may share a mapping, as all of Go's do, so a search can run on into another thread's alternate stack.
static bool is_on_other_stack(const struct signal_frame *frame, uint64_t address, uint64_t rsp)
{
    return is_on_stack(frame->context.uc_stack, address) && !is_on_stack(frame->context.uc_stack, rsp);
}

// Adds those of one stack to the list's end. Gives the stack pointer of a frame that leads to another stack, or zero.
static uint64_t search_stack(uint64_t rsp, struct found_frame ***end)
{
    static uint8_t chunk[CHUNK_SIZE + sizeof(struct signal_frame)] __attribute__((aligned(WORD)));
    const struct mapping *stack = mapping_at(rsp);
    uint64_t limit = stack ? min(stack->end, rsp + DEEPEST_SEARCH) : 0;
    // A handler that has just returned has popped the frame's first word.
    for (uint64_t start = stack ? max(stack->start, (rsp & -(uint64_t)WORD) - WORD) : 0; start < limit;
         start += CHUNK_SIZE) {
        uint64_t size = read_some(chunk, start, min(sizeof chunk, limit - start));
        for (uint64_t at = 0; at < CHUNK_SIZE && at + sizeof(struct signal_frame) <= size; at += WORD) {
            const struct signal_frame *frame = (const struct signal_frame *)(chunk + at);
            bool is_own = is_frame(frame, start + at) && !is_on_other_stack(frame, start + at, rsp);
            struct found_frame *found = is_own ? allocate(sizeof *found) : NULL;
            if (!found)
                continue;
            *found = (struct found_frame){.address = start + at, .frame = *frame};
            **end = found;
            *end = &found->next;
            uint64_t interrupted = frame->context.uc_mcontext.rsp;
            if (interrupted - found->address > LARGEST_FRAME)
                return interrupted;
        }
    }
    return 0;
}

struct found_frame *find_frames(const struct held *thread)
{
    struct found_frame *first = NULL;
    struct found_frame **end = &first;
    uint64_t rsp = thread->registers.rsp;
    for (int stacks = 0; rsp && stacks < MOST_STACKS; stacks++)
        rsp = search_stack(program_stack_from(rsp), &end);
    return first;
}

void store_frame(struct found_frame *found)
{
    found->frame.context.uc_mcontext.oldmask = found->frame.context.uc_sigmask;
    WRITE(found->address + offsetof(struct signal_frame, context), found->frame.context);
}
