// Three workers each handle requests 1 to N. Every 16th request misses the cache and is slow.
// usage: service N
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define WORKERS 3
#define TRACED __attribute__((noipa))

struct request {
    long id;
    const char *user;
    int size;
    struct {
        double weight;
        short ports[3];
    } route;
};

static long requests;

static void wait_for(long microseconds)
{
    nanosleep(&(struct timespec){0, 1000 * microseconds}, NULL);
}

TRACED int parse_body(const struct request *request)
{
    wait_for(request->size);
    return request->size / 10;
}

TRACED long read_disk(long key)
{
    wait_for(4000);
    return key;
}

TRACED long look_up(long key)
{
    wait_for(300);
    return key % 16 == 0 ? read_disk(key) + 1 : key;
}

TRACED long render(long row, int fields)
{
    wait_for(20 * fields);
    return row + fields;
}

TRACED long handle(const struct request *request)
{
    int fields = parse_body(request);
    long row = look_up(request->id);
    return render(row, fields) + 1;
}

static void *worker(void *number)
{
    static const char *const users[] = {"ada", "grace", "<img src=x onerror=alert(1)>\033[2J\xe2\x80\xae"};
    for (long id = 1; id <= requests; id++) {
        struct request request = {id, users[(long)number], 100 + id * 37 % 400, {id / 4.0, {80, 443, -id}}};
        handle(&request);
        wait_for(200);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[WORKERS];
    requests = atol(argv[argc - 1]);
    for (long i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, worker, (void *)i);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
}
