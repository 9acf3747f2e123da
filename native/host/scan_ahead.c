// Scans a unit's entries on a thread of its own, while the host looks at those of an earlier unit.
#include <stdint.h>
#include <stdlib.h>

#include "thread.h"

struct row;

// In entries.c.
long scan_unit(const uint8_t *section, size_t unit_offset, size_t start, size_t end, int version, int offset_size,
               const uint8_t *abbreviations, size_t abbreviations_start, size_t abbreviations_end,
               const uint8_t *wanted_by_tag, size_t tag_count, struct row *rows, long capacity);

struct scan {
    const uint8_t *section;
    size_t unit_offset, start, end;
    int version, offset_size;
    const uint8_t *abbreviations;
    size_t abbreviations_start, abbreviations_end;
    const uint8_t *wanted_by_tag;
    size_t tag_count;
    struct row *rows;
    long capacity;
    long result;
    pthread_t thread;
};

static void *run_scan(void *argument)
{
    struct scan *it = argument;
    it->result = scan_unit(it->section, it->unit_offset, it->start, it->end, it->version, it->offset_size,
                           it->abbreviations, it->abbreviations_start, it->abbreviations_end, it->wanted_by_tag,
                           it->tag_count, it->rows, it->capacity);
    return NULL;
}

// Takes what `scan_unit` does, and all of that must last until `end_scan`. NULL where no thread can be started.
struct scan *begin_scan(const uint8_t *section, size_t unit_offset, size_t start, size_t end, int version,
                        int offset_size, const uint8_t *abbreviations, size_t abbreviations_start,
                        size_t abbreviations_end, const uint8_t *wanted_by_tag, size_t tag_count, struct row *rows,
                        long capacity)
{
    struct scan *job = malloc(sizeof *job);
    if (job) {
        *job = (struct scan){section,
                             unit_offset,
                             start,
                             end,
                             version,
                             offset_size,
                             abbreviations,
                             abbreviations_start,
                             abbreviations_end,
                             wanted_by_tag,
                             tag_count,
                             rows,
                             capacity,
                             0,
                             0};
        if (start_quiet_thread(&job->thread, run_scan, job))
            return job;
    }
    free(job);
    return NULL;
}

// Waits for the thread, frees the job, and gives the result of `scan_unit`.
long end_scan(struct scan *job)
{
    pthread_join(job->thread, NULL);
    long result = job->result;
    free(job);
    return result;
}
