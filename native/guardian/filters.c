// Reading a thread's seccomp filters.
#include "../common/seccomp.h"
#include "guardian.h"

static uint64_t count_filters(const char *status_path)
{
    char text[PAGE_SIZE];
    read_text(status_path, text, sizeof text);
    // The strict mode has no filter.
    return number_after(text, "Seccomp:", DECIMAL) ? max(number_after(text, "Seccomp_filters:", DECIMAL), 1) : 0;
}

static uint64_t filters_of(int32_t tid)
{
    char path[PATH_SIZE];
    return count_filters(format_path(path, "/proc/%/status", tid, 0));
}

bool has_filter(int32_t tid)
{
    return filters_of(tid) > 0;
}

// The threads of a process mostly have the same filters, and a long one takes a while to run.
static void judge_unless_seen(const struct sock_filter *filter, uint32_t length, struct denied_calls *denied)
{
    static struct judged {
        uint32_t length;
        struct sock_filter filter[BPF_MAXINSNS];
        struct denied_calls denied;
    } recent[4];
    static uint32_t oldest;
    struct judged *judged = recent;
    while (judged < recent + COUNT_OF(recent) &&
           (judged->length != length || !same_bytes(judged->filter, filter, length * sizeof *filter)))
        judged++;
    if (judged == recent + COUNT_OF(recent)) {
        judged = &recent[oldest++ % COUNT_OF(recent)];
        judged->length = length;
        judged->denied = (struct denied_calls){0};
        copy_bytes(judged->filter, filter, length * sizeof *filter);
        judge_filter(filter, length, &judged->denied);
    }
    add_denied(denied, &judged->denied);
}

// To read a filter takes CAP_SYS_ADMIN, and having none oneself.
bool read_denied_calls(const struct held *thread, struct denied_calls *denied)
{
    static struct sock_filter filter[BPF_MAXINSNS];
    long length = 0;
    for (uint64_t index = 0; (length = trace(PTRACE_SECCOMP_GET_FILTER, thread, index, filter)) > 0; index++)
        judge_unless_seen(filter, length, denied);
    if (length == -ENOENT)
        return true;
    uint64_t count = filters_of(thread->tid);
    // A filter that we share, as a container's, is one under which we make the same calls ourselves.
    bool is_known = count == 0 || count <= count_filters("/proc/self/status");
    if (!is_known)
        deny_rare_calls(denied);
    return is_known;
}

bool may_call(const struct held *thread, long number)
{
    struct denied_calls denied = {0};
    read_denied_calls(thread, &denied);
    return !is_denied(&denied, number);
}
