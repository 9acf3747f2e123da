// How to get from a frame to its caller, at one instruction.
#pragma once

#include "runtime.h"

// DWARF's numbers.
enum {
    RBX = 3,
    RBP = 6,
    RSP = 7,
    R12 = 12,
    R13,
    R14,
    R15,
    RETURN_ADDRESS,
    GENERAL_REGISTERS = RETURN_ADDRESS
};

// The registers that a call keeps, and the return address.
enum {
    FOLLOWED_COUNT = 7,
    FOLLOWED_RBP = 1,
    FOLLOWED_RETURN_ADDRESS = FOLLOWED_COUNT - 1
};
static const uint8_t FOLLOWED[FOLLOWED_COUNT] = {RBX, RBP, R12, R13, R14, R15, RETURN_ADDRESS};

enum keeping {
    UNCHANGED,
    UNDEFINED,
    NOT_UNDERSTOOD,
    AT_FRAME_OFFSET,
    AT_REGISTER_OFFSET
};

struct saved_register {
    uint8_t how;
    uint8_t base_register;
    int16_t offset;
};

enum frame_kind {
    FRAME_NOT_UNDERSTOOD,
    FRAME_AT_REGISTER,
    FRAME_THROUGH_MEMORY,
    FRAME_OF_SIGNAL
};

// The frame address is `frame_register` + `frame_offset`; or, through memory, the word there + `frame_addend`.
struct unwind_rule {
    int32_t frame_offset;
    int32_t frame_addend;
    uint8_t frame_kind;
    // The code is in no module that was there when the run began, so other code may come to take its place.
    bool transient;
    uint16_t frame_register;
    struct saved_register saved[FOLLOWED_COUNT];
} __attribute__((aligned(WORD)));

// The .eh_frame_hdr of the library that starts nearest below `pc`, or zero.
uint64_t late_unwind_index(uint64_t pc);

// Reads the loaded module's .eh_frame. Where it has nothing for `pc`, the rule's frame is not understood.
struct unwind_rule find_unwind_rule(uint64_t pc, bool have_libraries_changed);

// For when a library has come or gone.
void forget_unwind_rules(void);
