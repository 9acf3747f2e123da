// Types that only their author can describe.
#include <stddef.h>

typedef struct { const char *data; size_t length; } slice_t;
struct list_head { struct list_head *next, *prev; };
struct task { int id; slice_t name; struct list_head link; };
struct run_queue { struct list_head tasks; };
struct node { struct node *left, *right; int key; double weight; };
struct index { struct node *root; long count; };
struct ring { unsigned head, tail; short slots[4]; };
struct café { int is_set, value; };
struct self_shown { struct self_shown *other; };

static void append(struct list_head *list, struct list_head *link) {
    *link = (struct list_head){list, list->prev};
    list->prev = list->prev->next = link;
}

__attribute__((noinline)) int schedule(slice_t name, struct run_queue *queue, struct index *index, struct ring *ring,
                                       struct café *setting, struct self_shown *loop) {
    asm volatile("" : : "r"(queue), "r"(index), "r"(ring), "r"(setting), "r"(loop) : "memory");
    return name.data[name.length - 1];
}

int main(void) {
    struct task tasks[] = {{1, {"first of all", 5}}, {2, {"second", 6}}};
    struct run_queue queue = {{&queue.tasks, &queue.tasks}};
    struct node low = {0, 0, 10, 0.5}, high = {0, 0, 30, 2.5}, root = {&low, &high, 20, 1.5};
    struct self_shown loop = {&loop};
    static const char *volatile names = "north-south";
    schedule((slice_t){names, 5}, &queue, &(struct index){0, 0}, &(struct ring){0}, &(struct café){0, 0}, &loop);
    append(&queue.tasks, &tasks[0].link), append(&queue.tasks, &tasks[1].link);
    schedule((slice_t){names + 6, 5}, &queue, &(struct index){&root, 3}, &(struct ring){3, 6, {2, 3, 0, 1}}, &(struct café){1, 8}, &loop);
}
