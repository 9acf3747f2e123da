// Tail recursion that becomes a loop, beside loops that the source has. Each `n` is dead at the marked line.

#define KEEP __attribute__((noinline))

static volatile int left, seen;

// Counts down from 3, over and over.
KEEP int more(int n) {
    seen = n;
    left = (left + 3) % 4;
    return left;
}

KEEP void clobber(void) {
    __asm__ volatile("" ::: "memory", "rdi");
}

KEEP int plain(int n) {
    int m = more(n);
    clobber(); // in plain
    if (!m) return 0;
    return plain(m * 100);
}

KEEP int switched(int n) {
    int m = more(n);
    clobber(); // in switched
    switch (m) {
    case 0: return 0;
    case 1: seen = 5; return switched(100);
    case 2: seen += 6; return switched(200);
    case 3: seen ^= 7; return switched(300);
    case 4: return seen * 3;
    case 5: return seen - 9;
    default: return -1;
    }
}

static int inner(int n) {
    int m = more(n);
    clobber(); // in inner
    if (!m) return 0;
    return inner(m * 100);
}

KEEP int outer(int start) {
    return inner(start) + seen;
}

static int folded(int n) {
    int m = more(n);
    clobber(); // in folded
    if (m < 1) return 1;
    return folded(m * 100);
}

KEEP int constant(void) {
    return folded(7) + seen;
}

KEEP int stacked(int a, int b, int c, int d, int e, int f, int n) {
    int m = more(n);
    clobber(); // in stacked
    if (!m) return 0;
    return stacked(a, b, c, d, e, f, m * 100);
}

KEEP void counted(int n) {
    for (int i = n; i > 3; i--) {
        clobber(); // in counted
    }
}

KEEP void endless(int n) {
    for (;;) {
        clobber(); // in endless
        if (!more(0)) return;
    }
}

int main(int count, char **arguments) {
    int n = count + 6;
    seen = plain(n);
    seen = switched(n);
    seen = outer(n);
    seen = constant();
    seen = stacked(n, n, n, n, n, n, n);
    counted(n);
    endless(n);
    return 0;
}
