// Loaded by dlopen, with thread-locals too large for the room that every thread is born with.
__thread char padding[1 << 16];
__thread long visits = 70;

void visit(void)
{
    padding[0] = 1;
    visits++;
}
