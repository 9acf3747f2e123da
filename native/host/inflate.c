// Inflates a section on a thread of its own, while the host does something else.
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

// host/debuginfo/elf/inflate.ts finds these in libdeflate.
struct inflater {
    void *(*make)(void);
    int (*inflate)(void *state, const void *from, size_t size, void *to, size_t inflated_size, size_t *found_size);
    void (*free)(void *state);
};

struct inflation {
    struct inflater inflater;
    const void *from;
    size_t size;
    void *to;
    size_t inflated_size;
    pthread_t thread;
    bool is_joined;
    bool is_sound;
};

static void *inflate_all(void *argument)
{
    struct inflation *job = argument;
    void *state = job->inflater.make();
    job->is_sound = state && job->inflater.inflate(state, job->from, job->size, job->to, job->inflated_size, NULL) == 0;
    job->inflater.free(state);
    return NULL;
}

static bool start_thread(struct inflation *job)
{
    // The host's signals are for its own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&job->thread, NULL, inflate_all, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error == 0;
}

// NULL where there is no room for it. `from` must last until `await_inflation` or `free_inflation`.
struct inflation *begin_inflation(const struct inflater *inflater, const void *from, size_t size, size_t inflated_size)
{
    void *to = mmap(NULL, inflated_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (to == MAP_FAILED)
        return NULL;
    // A fault for each small page would take half as long again.
    madvise(to, inflated_size, MADV_HUGEPAGE);
    struct inflation *job = malloc(sizeof *job);
    if (job) {
        *job = (struct inflation){*inflater, from, size, to, inflated_size, 0, false, false};
        if (start_thread(job))
            return job;
    }
    munmap(to, inflated_size);
    free(job);
    return NULL;
}

// Gives the bytes, or NULL where the stream is damaged.
void *await_inflation(struct inflation *job)
{
    if (!job->is_joined)
        pthread_join(job->thread, NULL);
    job->is_joined = true;
    return job->is_sound ? job->to : NULL;
}

void free_inflation(struct inflation *job)
{
    await_inflation(job);
    munmap(job->to, job->inflated_size);
    free(job);
}
