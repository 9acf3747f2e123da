// Bounds the time, heap and stack of an agent script, from inside the process, so that it needs no host.
//
// Frida builds QuickJS without its check of the stack, gives it an allocator that has no limit, and exports none of its
// functions. So the script's runtime is found on the stack, and its allocator, interrupt handler and way into
// the parser are replaced.
#include "runtime.h"

struct js_allocator {
    void *(*allocate)(void *state, uint64_t size);
    void (*release)(void *state, void *block);
    void *(*resize)(void *state, void *block, uint64_t size);
    uint64_t (*size_of)(const void *block);
};

struct js_value {
    uint64_t payload;
    int64_t tag;
};

typedef struct js_value evaluator(void *context, struct js_value this, const char *source, uint64_t length,
                                  const char *file, int flags, int scope);

// `JSRuntime` and `JSContext`, as the pinned Frida has them.
// NOLINTBEGIN(readability-magic-numbers)
struct js_runtime {
    uint8_t arenas[1000];
    struct js_allocator allocator;
    uint64_t block_count;
    uint64_t byte_count;
    uint64_t unenforced_heap_limit;
    uint8_t atoms_and_classes[64];
    const void *first_context;
    const void *last_context;
    uint8_t collector[104];
    uint64_t unenforced_stack_limit;
    uint8_t stack_and_exception[48];
    int (*must_stop)(struct js_runtime *runtime, void *argument);
    void *must_stop_argument;
    void (*on_rejection)(void *context, struct js_value promise, struct js_value reason, int is_handled);
};

struct js_context {
    uint8_t header[16];
    struct js_runtime *runtime;
    const void *link[2];
    uint8_t prototypes[424];
    // Calls and backward jumps count this down. At zero it is set to USUAL_POLLS, and `must_stop` is asked.
    int32_t polls_left;
    const void *modules[2];
    const void *compile_regexp;
    evaluator *evaluate;
};
// NOLINTEND(readability-magic-numbers)

enum {
    KB = 1024,
    USUAL_POLLS = 10000,
    USUAL_STACK_LIMIT = KB * KB,
    SEARCHED_WORDS = 512,
    // So many nested calls take far less than a quarter of the stack's limit.
    POLLS_A_CHECK = 100,
    // The thread's clock takes a system call. A count of polls would not do, since one built-in function can take long.
    TICKS_A_CLOCK_READING = 1 << 20,
    TURN_NS = 20 * MILLISECOND,
    // After an interrupt, the script's library needs these to report it.
    CHECKS_OF_GRACE = 200,
    // Frida's bindings do not expect a small allocation to fail, so one succeeds for this long past the limit.
    LARGE_BLOCK = KB * KB,
    HEAP_OF_GRACE = 16 * KB * KB,
    // Of the parser's stack. The dearest token, an opening parenthesis, takes 480 bytes, and a function's nesting
    // 1,450.
    BYTES_A_TOKEN = 640,
    BYTES_A_BRACKET = 2 * KB,
    // In the flags of `evaluate`.
    SOURCE_KIND_MASK = 3,
    SOURCE_IS_MODULE = 1,
};

struct script_limits script_limits;

static struct {
    struct js_allocator allocator;
    struct js_context *context;
    evaluator *evaluate;
    uint64_t thread_block;
    uint64_t stack_top;
    int64_t heap_bytes;
    uint64_t clock_read_at;
    uint32_t grace;
    bool has_been_refused;
    uint32_t turn;
    int64_t turn_began;
} script;

static void condemn(enum script_verdict verdict)
{
    if (script_limits.verdict == SCRIPT_WITHIN_LIMITS)
        script_limits.verdict = verdict;
}

// Negative past the limit. Frida's Interceptor runs a script on other threads.
static int64_t stack_left(void)
{
    uint64_t used = fs_base() == script.thread_block ? script.stack_top - (uint64_t)__builtin_frame_address(0) : 0;
    return (int64_t)script_limits.stack_kb * KB - (int64_t)used;
}

// Gives whether even the room that is kept for reporting has gone.
static bool check_stack(void)
{
    int64_t excess = -stack_left();
    if (excess > 0)
        condemn(SCRIPT_OUT_OF_STACK);
    return excess > (int64_t)script_limits.stack_kb * KB / 2;
}

static void check_time(void)
{
    uint64_t ticks = __builtin_ia32_rdtsc();
    if (ticks - script.clock_read_at < TICKS_A_CLOCK_READING)
        return;
    script.clock_read_at = ticks;
    int64_t now = clock_reading(THREAD_TIME_CLOCK);
    if (script.turn != script_limits.turns) {
        script.turn = script_limits.turns;
        script.turn_began = now;
    }
    if (now - script.turn_began > TURN_NS)
        script_limits.should_yield = true;
    if (now - script.turn_began > (int64_t)script_limits.processor_ms * MILLISECOND)
        condemn(SCRIPT_OUT_OF_TIME);
}

// The error that this causes cannot be caught.
static int must_stop(struct js_runtime *runtime, void *argument)
{
    (void)runtime, (void)argument;
    script.context->polls_left = POLLS_A_CHECK;
    if (check_stack())
        return true;
    if (fs_base() == script.thread_block)
        check_time();
    if (script_limits.verdict == SCRIPT_WITHIN_LIMITS || script.grace-- > 0)
        return false;
    script.grace = CHECKS_OF_GRACE;
    return true;
}

// Frida would say nothing of an async function that throws.
static void on_rejection(void *context, struct js_value promise, struct js_value reason, int is_handled)
{
    (void)context, (void)promise, (void)reason;
    script_limits.rejections += is_handled ? -1 : 1;
}

// Recursion in QuickJS's own C, as in JSON.stringify, polls nothing but does allocate.
static bool may_grow_by(int64_t size)
{
    int64_t excess = script.heap_bytes + size - (int64_t)script_limits.heap_kb * KB;
    if (excess > 0)
        condemn(SCRIPT_OUT_OF_MEMORY);
    if (!check_stack() && excess <= (size >= LARGE_BLOCK ? 0 : HEAP_OF_GRACE))
        return true;
    // The first refusal is an error that the library reports, and an interrupt would cut that short.
    if (!script.has_been_refused)
        script.grace = CHECKS_OF_GRACE;
    script.has_been_refused = true;
    return false;
}

static int64_t size_of(const void *block)
{
    return block ? (int64_t)script.allocator.size_of(block) : 0;
}

static void *allocate(void *state, uint64_t size)
{
    void *block = may_grow_by((int64_t)size) ? script.allocator.allocate(state, size) : NULL;
    script.heap_bytes += size_of(block);
    return block;
}

static void release(void *state, void *block)
{
    script.heap_bytes -= size_of(block);
    script.allocator.release(state, block);
}

static void *resize(void *state, void *block, uint64_t size)
{
    int64_t before = size_of(block);
    if ((int64_t)size > before && !may_grow_by((int64_t)size - before))
        return NULL;
    void *resized = script.allocator.resize(state, block, size);
    if (resized || size == 0)
        script.heap_bytes += size_of(resized) - before;
    return resized;
}

static bool is_in_word(char letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
           letter == '_';
}

// Never too few, since strings and comments are taken for code.
static int64_t count_tokens(const char *source, uint64_t length)
{
    int64_t count = 0;
    for (const char *at = source; at < source + length; at++)
        count += (uint8_t)*at > ' ' && !(at > source && is_in_word(at[0]) && is_in_word(at[-1]));
    return count;
}

static int64_t depth_of_brackets(const char *source, uint64_t length)
{
    int64_t depth = 0;
    int64_t deepest = 0;
    for (const char *at = source; at < source + length; at++) {
        depth += *at == '(' || *at == '[' || *at == '{';
        depth -= depth > 0 && (*at == ')' || *at == ']' || *at == '}');
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest;
}

// The parser recurses with no poll and no allocation, and any token can take it deeper. So text that a script makes
// must fit however it nests. A module, which is the script itself with its packages, is too long for that rule.
static struct js_value evaluate(void *context, struct js_value this, const char *source, uint64_t length,
                                const char *file, int flags, int scope)
{
    static const char REFUSAL[] = "throw new RangeError('the source is too long or too deep for the stack')";
    int64_t need = (flags & SOURCE_KIND_MASK) == SOURCE_IS_MODULE ? depth_of_brackets(source, length) * BYTES_A_BRACKET
                                                                  : count_tokens(source, length) * BYTES_A_TOKEN;
    bool fits = need <= stack_left();
    return script.evaluate(context, this, fits ? source : REFUSAL, fits ? length : sizeof REFUSAL - 1, file, flags,
                           scope);
}

static bool is_context(uint64_t address)
{
    struct js_context context = {0};
    struct js_runtime runtime = {0};
    const void *link = (const void *)(address + offsetof(struct js_context, link));
    return copy_by_kernel(&context, address, sizeof context) &&
           copy_by_kernel(&runtime, (uint64_t)context.runtime, sizeof runtime) && runtime.first_context == link &&
           runtime.last_context == link && runtime.unenforced_heap_limit == UINT64_MAX &&
           runtime.unenforced_stack_limit == USUAL_STACK_LIMIT && runtime.must_stop && context.polls_left > 0 &&
           context.polls_left <= USUAL_POLLS;
}

// The script's library calls this as it loads, with the limits set. False where the runtime is not as it is known here.
bool limit_script(void)
{
    const uint64_t *frame = __builtin_frame_address(0);
    for (const uint64_t *word = frame; word < frame + SEARCHED_WORDS; word++) {
        if (!is_context(*word))
            continue;
        struct js_context *context = (struct js_context *)*word;
        struct js_runtime *runtime = context->runtime;
        script = (typeof(script)){runtime->allocator, context,         context->evaluate,
                                  fs_base(),          (uint64_t)frame, .turn = UINT32_MAX};
        runtime->allocator.allocate = allocate;
        runtime->allocator.release = release;
        runtime->allocator.resize = resize;
        context->evaluate = evaluate;
        runtime->must_stop = must_stop;
        runtime->on_rejection = on_rejection;
        context->polls_left = POLLS_A_CHECK;
        return true;
    }
    return false;
}
