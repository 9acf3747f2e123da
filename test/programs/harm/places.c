// places PLACE [PLUGIN]:     a plain program that first puts itself somewhere awkward.
// places PLACE -- COMMAND...: runs a command there instead.
#include "harm.h"
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    SET_MDWE = 65,
    MDWE_REFUSE_EXEC_GAIN = 1,
    SPARE = 900 * KB,
    ALLOCATION = 768 * KB,
    MOST_STEPS = 256
};

#ifndef THREAD_LOCALS
#define THREAD_LOCALS 1
#endif
__thread volatile char thread_locals[THREAD_LOCALS];

static char **words;

TRACED long work(const long *number)
{
    return *number * 2;
}

// Seccomp filters, which allow whatever no rule names.

static struct sock_filter steps[MOST_STEPS];
static unsigned short step_count;

static void add_step(int code, uint32_t operand, int skip_if_false)
{
    steps[step_count++] = (struct sock_filter){code, 0, skip_if_false, operand};
}

// The rule holds where the argument has all of `bits`.
static void rule_if(int call, int argument, uint32_t bits, uint32_t verdict)
{
    add_step(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0);
    add_step(BPF_JMP | BPF_JEQ | BPF_K, call, bits ? 4 : 1);
    if (bits) {
        add_step(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t), 0);
        add_step(BPF_ALU | BPF_AND | BPF_K, bits, 0);
        add_step(BPF_JMP | BPF_JEQ | BPF_K, bits, 1);
    }
    add_step(BPF_RET | BPF_K, verdict, 0);
}

static void rule(int call, uint32_t verdict)
{
    rule_if(call, 0, 0, verdict);
}

static void install_filter(void)
{
    add_step(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){step_count, steps}) == 0);
}

#define DENIED (SECCOMP_RET_ERRNO | EPERM)

static void filter_like_docker(void)
{
    static const int denied[] = {
        SYS_pidfd_getfd,
        SYS_kcmp,
        SYS_process_madvise,
        SYS_perf_event_open,
        SYS_bpf,
        SYS_userfaultfd,
        SYS_unshare,
        SYS_setns,
        SYS_mount,
        SYS_umount2,
        SYS_pivot_root,
        SYS_open_tree,
        SYS_move_mount,
        SYS_fsopen,
        SYS_keyctl,
        SYS_add_key,
        SYS_request_key,
        SYS_io_uring_setup,
        SYS_io_uring_enter,
        SYS_io_uring_register,
        SYS_mbind,
        SYS_get_mempolicy,
        SYS_set_mempolicy,
        SYS_move_pages,
        SYS_migrate_pages,
        SYS_open_by_handle_at,
        SYS_acct,
        SYS_fanotify_init,
        SYS_syslog,
        SYS_reboot,
        SYS_swapon,
        SYS_init_module,
        SYS_kexec_load,
        SYS_settimeofday,
    };
    for (size_t index = 0; index < COUNT(denied); index++)
        rule(denied[index], DENIED);
    rule_if(SYS_clone, 0, CLONE_NEWUSER, DENIED);
    rule(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS);
    install_filter();
}

// MemoryDenyWriteExecute=yes, on a kernel that has no PR_SET_MDWE.
static void filter_like_systemd(void)
{
    rule_if(SYS_mmap, 2, PROT_WRITE | PROT_EXEC, DENIED);
    rule_if(SYS_mprotect, 2, PROT_EXEC, DENIED);
    rule_if(SYS_pkey_mprotect, 2, PROT_EXEC, DENIED);
    rule_if(SYS_shmat, 2, SHM_EXEC, DENIED);
    install_filter();
}

static void kill_on_unneeded_calls(void)
{
    static const int fatal[] = {SYS_mount,  SYS_reboot, SYS_init_module,    SYS_ptrace, SYS_bpf,
                                SYS_setns,  SYS_chroot, SYS_execve,         SYS_bind,   SYS_listen,
                                SYS_setuid, SYS_unlink, SYS_perf_event_open};
    for (size_t index = 0; index < COUNT(fatal); index++)
        rule(fatal[index], SECCOMP_RET_KILL_PROCESS);
    install_filter();
}

static void kill_on_mmap(void)
{
    rule(SYS_mmap, SECCOMP_RET_KILL_PROCESS);
    install_filter();
}

static void deny_write_execute(void)
{
    REQUIRE(prctl(SET_MDWE, MDWE_REFUSE_EXEC_GAIN, 0, 0, 0) == 0);
}

static long (*plugin_work)(long);

static void load_in_new_namespace(void)
{
    void *plugin = dlmopen(LM_ID_NEWLM, words[2], RTLD_NOW);
    REQUIRE(plugin && (plugin_work = dlsym(plugin, "plugin_work")));
}

static void load_another_namespace(void)
{
    REQUIRE(plugin_work(21) == 42);
    load_in_new_namespace();
}

static void *touch_thread_locals(void *unused)
{
    thread_locals[THREAD_LOCALS - 1] = 1;
    return NULL;
}

static void run_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_LOCALS + 4 * MB);
    REQUIRE(pthread_create(&thread, &attributes, touch_thread_locals, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void enter_chroot(void)
{
    REQUIRE(chroot(".") == 0);
}

static void forbid_threads(void)
{
    REQUIRE(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}) == 0);
}

static void fail_to_start_thread(void)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, touch_thread_locals, NULL) == EAGAIN);
}

static struct rlimit address_space;

static void limit_address_space(rlim_t spare, bool is_hard)
{
    FILE *sizes = fopen("/proc/self/statm", "r");
    rlim_t pages;
    REQUIRE(fscanf(sizes, "%lu", &pages) == 1);
    address_space = (struct rlimit){pages * PAGE + spare, is_hard ? pages * PAGE + spare : RLIM_INFINITY};
    REQUIRE(setrlimit(RLIMIT_AS, &address_space) == 0);
}

static void meet_soft_limit(void)
{
    limit_address_space(SPARE, false);
}

static void meet_hard_limit(void)
{
    limit_address_space(SPARE, true);
}

static void near_hard_limit(void)
{
    limit_address_space(20 * MB, true);
}

static void allocate(void)
{
    void *memory = mmap(NULL, ALLOCATION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    munmap(memory, ALLOCATION);
}

static void start_polling_thread(void)
{
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL, .sq_thread_idle = 1};
    REQUIRE(syscall(SYS_io_uring_setup, 1, &parameters) >= 0);
}

// These two are what a run may make a thread wait for.

static void load_plugin(void)
{
    void *plugin = dlopen(words[2], RTLD_NOW);
    REQUIRE(plugin && (plugin_work = dlsym(plugin, "plugin_work")) && plugin_work(21) == 42);
}

static void run_child(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(execl("/bin/true", "true", NULL));
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static const struct {
    const char *name;
    void (*enter)(void), (*each_round)(void);
} places[] = {
    {"plain"},
    {"threads", NULL, run_thread},
    {"dlmopen", load_in_new_namespace, load_another_namespace},
    {"chroot", enter_chroot},
    {"thread_limit", forbid_threads, fail_to_start_thread},
    {"at_soft_limit", meet_soft_limit, allocate},
    {"at_hard_limit", meet_hard_limit, allocate},
    {"near_hard_limit", near_hard_limit, allocate},
    {"io_uring", start_polling_thread},
    {"mdwe", deny_write_execute},
    {"systemd", filter_like_systemd},
    {"docker", filter_like_docker, run_thread},
    {"kill_unneeded", kill_on_unneeded_calls},
    {"kill_mmap", kill_on_mmap},
    {"dlopen", NULL, load_plugin},
    {"exec", NULL, run_child},
};

int main(int count, char **arguments)
{
    words = arguments;
    size_t index = 0;
    while (!is(words[1], places[index].name))
        REQUIRE(++index < COUNT(places));
    if (places[index].enter)
        places[index].enter();
    if (count > 3 && is(words[2], "--"))
        REQUIRE(execvp(words[3], words + 3) == 0);

    say_ready();
    for (long number = 11; next_round(); number++) {
        if (places[index].each_round)
            places[index].each_round();
        printf("%ld\nend of round\n", work(&number));
    }
    struct rlimit limit;
    REQUIRE(!address_space.rlim_cur ||
            (getrlimit(RLIMIT_AS, &limit) == 0 && memcmp(&limit, &address_space, sizeof limit) == 0));
}
