// usage: crowd THREADS CALLS
// Prints "ready". For each line that it reads, each of its threads calls pass() CALLS times more, and then it prints
// the number of the round.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

char baggage[60000];
static long calls, rounds;

__attribute__((noipa)) long pass(long thread, long index)
{
    return thread * 1000003 + index;
}

static void *work(void *thread)
{
    for (long index = rounds * calls; index < (rounds + 1) * calls; index++)
        pass((long)thread, index);
    return NULL;
}

int main(int argc, char **argv)
{
    long count = atol(argv[1]);
    pthread_t threads[count];
    calls = atol(argv[2]);
    puts("ready");
    for (fflush(stdout); getchar() != EOF; fflush(stdout)) {
        for (long each = 0; each < count; each++)
            pthread_create(&threads[each], NULL, work, (void *)each);
        for (long each = 0; each < count; each++)
            pthread_join(threads[each], NULL);
        printf("round %ld\n", ++rounds);
    }
}
