// The snapshots of one chunk as columns. host/trace/unpack.ts owns the memory, and says what each column holds.
#pragma once

#include <stdint.h>

struct rows {
    uint32_t count;
    double first_frame;
    uint64_t first_row;
    double *time;
    uint32_t *probe;
    uint32_t *pid;
    uint32_t *tid;
    double *call_frame;
    double *call_number;
    double *duration;
    double *goroutine;
    uint32_t *start;
    uint64_t *words;
};
