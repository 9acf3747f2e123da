// A library with a thread-local, a variable that its user copies, an IFUNC and two versions of one function.
__thread int per_thread = 5;
int shared_level = 1;

__attribute__((noipa)) int touch(int amount)
{
    per_thread += amount;
    return per_thread + shared_level;
}

static int plain_sum(int value) { return value + 1; }
static int fast_sum(int value) { return value + 2; }
static volatile int prefer_fast = 1;
static int (*choose(void))(int) { return prefer_fast ? fast_sum : plain_sum; }
int sum(int value) __attribute__((ifunc("choose")));
int unused_sum(int value) __attribute__((ifunc("choose")));

__attribute__((symver("convert@@V2"), noipa)) int convert_new(int value) { return value * 2; }
__attribute__((symver("convert@V1"))) int convert_old(int value) { return convert_new(value) + 1; }
