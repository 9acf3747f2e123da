// usage: allocate (c | c++) THREADS N
// Each thread replaces N blocks of mixed sizes, from stacks of several depths. Prints nanoseconds an allocation.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

constexpr unsigned LIVE_BLOCKS = 4096;
constexpr unsigned DEPTHS = 8;
constexpr unsigned LARGEST = 256;

static bool uses_new;

__attribute__((noipa)) static char *make(unsigned depth, size_t size)
{
    char *block = depth > 0 ? make(depth - 1, size) : uses_new ? new char[size] : static_cast<char *>(malloc(size));
    *block = static_cast<char>(depth);
    return block;
}

static void drop(char *block)
{
    uses_new ? delete[] block : free(block);
}

static void churn(long count)
{
    char *blocks[LIVE_BLOCKS] = {};
    uint64_t random = 1;
    for (long turn = 0; turn < count; turn++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        char *&block = blocks[(random >> 48) % LIVE_BLOCKS];
        drop(block);
        block = make((random >> 40) % DEPTHS, 1 + (random >> 32) % LARGEST);
    }
    for (char *block : blocks)
        drop(block);
}

int main(int, char **argv)
{
    uses_new = strcmp(argv[1], "c++") == 0;
    std::vector<std::thread> threads(atoi(argv[2]));
    long count = atol(argv[3]);
    auto start = std::chrono::steady_clock::now();
    for (auto &thread : threads)
        thread = std::thread(churn, count);
    for (auto &thread : threads)
        thread.join();
    std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
    fprintf(stderr, "ns/call %.2f\n", elapsed.count() / count / threads.size());
}
