// A string whose length lies before its characters, as in Redis.
typedef const char *counted;

__attribute__((noinline)) void look(counted name) { asm volatile("" : : "r"(name) : "memory"); }

int main(void) {
    look(&"\3x\0y"[1]);
    look(&"\1xy"[1]);
    look(0);
}
