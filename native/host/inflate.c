// Inflates a section on a thread of its own, while the host does something else.
#include <stdlib.h>
#include <sys/mman.h>

#include "thread.h"

// host/symbols/elf/inflate.ts finds the first three in libdeflate, or else the last in libzstd.
struct inflater {
    void *(*make)(void);
    int (*inflate)(void *state, const void *from, size_t size, void *to, size_t inflated_size, size_t *found_size);
    void (*free)(void *state);
    size_t (*unzstd)(void *to, size_t inflated_size, const void *from, size_t size);
};

struct inflation {
    struct inflater inflater;
    const void *from;
    size_t size;
    void *to;
    size_t inflated_size;
    pthread_t thread;
    bool is_sound;
};

static void *inflate_all(void *argument)
{
    struct inflation *job = argument;
    if (job->inflater.unzstd) {
        job->is_sound = job->inflater.unzstd(job->to, job->inflated_size, job->from, job->size) == job->inflated_size;
        return NULL;
    }
    void *state = job->inflater.make();
    job->is_sound = state && job->inflater.inflate(state, job->from, job->size, job->to, job->inflated_size, NULL) == 0;
    job->inflater.free(state);
    return NULL;
}

// A private mapping of a file, with zeroes after it up to `size`. NULL where there is no room for it.
void *map_with_room(int descriptor, size_t file_size, size_t size)
{
    void *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (image == MAP_FAILED)
        return NULL;
    // A fault for each small page would take half as long again.
    madvise(image, size, MADV_HUGEPAGE);
    if (mmap(image, file_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, descriptor, 0) == image)
        return image;
    munmap(image, size);
    return NULL;
}

// NULL where no thread can be started. `from` and `to` must last until `end_inflation`.
struct inflation *begin_inflation(const struct inflater *inflater, const void *from, size_t size, void *to,
                                  size_t inflated_size)
{
    struct inflation *job = malloc(sizeof *job);
    if (job) {
        *job = (struct inflation){*inflater, from, size, to, inflated_size, 0, false};
        if (start_quiet_thread(&job->thread, inflate_all, job))
            return job;
    }
    free(job);
    return NULL;
}

// Waits for the thread, and frees the job. False where the stream is damaged.
bool end_inflation(struct inflation *job)
{
    pthread_join(job->thread, NULL);
    bool is_sound = job->is_sound;
    free(job);
    return is_sound;
}
