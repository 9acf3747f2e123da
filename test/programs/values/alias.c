static volatile long total;

__attribute__((noipa)) long own_name(long n) { return total += n; }
long other_name(long n) __attribute__((alias("own_name")));

int main(void) { return other_name(1) - 1; }
