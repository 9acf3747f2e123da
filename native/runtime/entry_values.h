#pragma once

#include "runtime.h"

#pragma GCC visibility push(hidden)

void remember_entry_value(uint64_t frame, uint64_t slot, uint64_t value);
struct outcome recall_entry_value(uint64_t frame, uint64_t slot);

#pragma GCC visibility pop
