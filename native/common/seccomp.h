// Works out which of tracepin's system calls a seccomp filter forbids, by running the filter over them.
#pragma once

#include "system.h"

#include <linux/filter.h>

#pragma GCC visibility push(hidden)

enum {
    NO_CALL = -1
};

// Adds to `denied` each call that the filter may do anything with but let through.
void judge_filter(const struct sock_filter *filter, uint32_t length, struct denied_calls *denied);
// For a filter that cannot be read: adds the calls that tracing seldom needs.
void deny_rare_calls(struct denied_calls *denied);
// The first call without which a process cannot be traced, or NO_CALL.
int first_missing_call(const struct denied_calls *denied);

#pragma GCC visibility pop
