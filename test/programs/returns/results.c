// Each function returns a value that the source states, in another of the ways that the ABI has.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

struct pair { int id; double weight; };
struct big { long a, b, c; };
struct request { char path[16]; const char *user; int size; };

volatile long sink;

KEEP double as_double(double x) { return x / 4; }
KEEP float as_float(float x) { return x + 0.5f; }
KEEP long double as_long_double(long double x) { return x * 2; }
KEEP struct pair as_pair(int id) { return (struct pair){id, id * 1.5}; }
KEEP struct big as_big(long a, struct big from) { return (struct big){a, from.b + 1, from.c}; }
KEEP const char *as_text(int which) { return which ? "yes" : "no"; }
KEEP void as_nothing(int x) { sink = x; }

KEEP long fib(long n)
{
    long result = n < 2 ? n : fib(n - 1) + fib(n - 2);
    sink = result;
    return result;
}

KEEP int serve(struct request *request, int size)
{
    strcpy(request->path, "/after");
    request->size = size;
    size = sink = 0;
    usleep(20000);
    return request->size + size;
}

KEEP long tail_last(long x) { return x * 3 + sink * 0; }
KEEP long tail_middle(long x) { return tail_last(x + 1); }
KEEP long tail_first(long x) { return tail_middle(x + 1); }
KEEP size_t tail_library(const char *text) { return strlen(text + 1); }
KEEP long tail_pointer(long (*next)(long), long x) { return next(x); }
KEEP int is_odd(int n);
KEEP int is_even(int n) { return n == 0 ? 1 : is_odd(n - 1); }
KEEP int is_odd(int n) { return n == 0 ? 0 : is_even(n - 1); }

KEEP int choose(int which)
{
    switch (which) {
    case 0: return sink = 10;
    case 1: return sink += 11;
    case 2: return sink -= 2;
    case 3: return sink *= 3;
    case 4: return sink ^= 1;
    default: return -1;
    }
}

static jmp_buf escape;
KEEP long risky(long x)
{
    if (x % 2)
        longjmp(escape, 1);
    return x * 10;
}
KEEP long jumps_to_risky(long x) { return risky(x); }

static ucontext_t home, coroutines[2];
KEEP long pause_in(long which)
{
    swapcontext(&coroutines[which], &home);
    return which + 100;
}
static void run_coroutine(int which) { sink = pause_in(which); }

static void interleave(void)
{
    static char stacks[2][65536];
    for (int which = 0; which < 2; which++) {
        getcontext(&coroutines[which]);
        coroutines[which].uc_stack = (stack_t){.ss_sp = stacks[which], .ss_size = sizeof stacks[which]};
        coroutines[which].uc_link = &home;
        makecontext(&coroutines[which], (void (*)(void))run_coroutine, 1, which);
        swapcontext(&home, &coroutines[which]);
    }
    for (int which = 0; which < 2; which++)
        swapcontext(&home, &coroutines[which]);
}

int main(int argc, char **argv)
{
    struct request request = {"/before", "ann", 1};
    long total = as_double(argc * 10) + as_float(argc) + as_long_double(argc + 0.25L) + as_pair(argc + 1).weight;
    total += as_big(argc, (struct big){1, argc + 1, 3}).b + *as_text(argc);
    as_nothing(argc);
    total += fib(argc + 3) + serve(&request, argc + 6);
    total += tail_first(argc);
    total += tail_last(argc);
    total += tail_library(request.user);
    total += tail_pointer(tail_last, argc);
    total += is_even(argc + 4);
    for (int which = 0; which < 6; which++)
        total += choose(which);
    for (volatile long x = 1; x <= 4; x++)
        if (!setjmp(escape))
            sink = (x == 2 ? risky : jumps_to_risky)(x);
    interleave();
    printf("%ld\n", total);
}
