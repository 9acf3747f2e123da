// A key store with three planted bugs, for the agent scripts beside it. Its argument is how many keys it takes.
#include <stdio.h>
#include <stdlib.h>

struct node {
    long key;
    struct node *left, *right;
};

struct request {
    int session;
    long key;
};

struct node *root;
int open_sessions;

// In a real program these would be in other files. `noipa` keeps the compiler from merging them into main.
__attribute__((noipa)) void session_open(int session)
{
    open_sessions += session >= 0;
}

__attribute__((noipa)) void session_use(int session)
{
    (void)session;
}

__attribute__((noipa)) void session_close(int session)
{
    open_sessions -= session >= 0;
}

__attribute__((noipa)) int insert(const struct request *request)
{
    if (request->key < 0)
        return -1;
    struct node **link = &root;
    while (*link)
        link = request->key < (*link)->key ? &(*link)->left : &(*link)->right;
    *link = calloc(1, sizeof **link);
    (*link)->key = request->key;
    return 0;
}

__attribute__((noipa)) void checkpoint(long keys)
{
    printf("stored %ld keys\n", keys);
}

int main(int argc, char **argv)
{
    long keys = argc > 1 ? atol(argv[1]) : 100000;
    for (int session = 1; session <= 4; session++) {
        session_open(session);
        // Session 3 is closed too soon.
        if (session == 3)
            session_close(session);
        session_use(session);
        if (session != 3)
            session_close(session);
    }

    // One request has a bad key.
    for (long index = 1; index <= keys + 1; index++)
        insert(&(struct request){(int)(index % 4), index == 1000 ? -1 : index * 618033 % 1000003});

    // A stray store puts a key on the wrong side of the root.
    struct node *last = root->left;
    while (last->right)
        last = last->right;
    last->key = 999999;
    checkpoint(keys);
}
