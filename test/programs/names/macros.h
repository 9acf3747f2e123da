#define LIMIT 100
#define GREETING "hello" ", " "world"
#define FLAG(n) (1u << (n))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define FIELD(p, name) ((p)->m_##name)
#define NAME_OF(x) #x
#define SECOND(first, ...) FIRST(__VA_ARGS__)
#define FIRST(first, rest...) first
#define container_of(p, type, member) ((type *)((char *)(p) - offsetof(type, member)))
#define STEP 1

static inline __attribute__((always_inline)) int stepped(int n) {
  return sink = n + STEP; // in the header
}

#undef STEP
#define STEP 2
