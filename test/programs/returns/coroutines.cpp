// Coroutines of the usual kinds. Each prints its name, its id, and the nanoseconds that its body lasted and ran.
#include <chrono>
#include <coroutine>
#include <cstdio>
#include <deque>
#include <thread>
#include <utility>

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

static std::deque<std::coroutine_handle<>> sleepers;

struct Pause {
    bool await_ready() { return false; }
    void await_suspend(std::coroutine_handle<> handle) { sleepers.push_back(handle); }
    void await_resume() {}
};

// It starts when it is awaited, and ends by resuming whoever awaits it.
struct Lazy {
    struct promise_type {
        std::coroutine_handle<> waiting = std::noop_coroutine();
        long value = 0;
        struct Transfer {
            bool await_ready() noexcept { return false; }
            auto await_suspend(std::coroutine_handle<promise_type> own) noexcept { return own.promise().waiting; }
            void await_resume() noexcept {}
        };
        Lazy get_return_object() { return Lazy(std::coroutine_handle<promise_type>::from_promise(*this)); }
        std::suspend_always initial_suspend() { return {}; }
        Transfer final_suspend() noexcept { return {}; }
        void return_value(long given) { value = given; }
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;

    explicit Lazy(std::coroutine_handle<promise_type> given) : handle(given) {}
    Lazy(Lazy &&other) : handle(std::exchange(other.handle, nullptr)) {}
    ~Lazy() { if (handle) handle.destroy(); }
    bool await_ready() { return false; }
    auto await_suspend(std::coroutine_handle<> waiting)
    {
        handle.promise().waiting = waiting;
        return handle;
    }
    long await_resume() { return handle.promise().value; }
};

// It starts at once, and frees itself.
struct Detached {
    struct promise_type {
        Detached get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};

__attribute__((noinline)) static Clock::duration work(long id)
{
    asm volatile("" : : "r"(id));
    auto start = Clock::now();
    while (Clock::now() - start < 2ms) {}
    return Clock::now() - start;
}

Lazy fetch(long id, int pauses)
{
    auto start = Clock::now();
    auto ran = work(id);
    for (int i = 0; i < pauses; i++) {
        co_await Pause();
        ran += work(id);
    }
    std::printf("fetch %ld %ld %ld\n", id, (long)(Clock::now() - start).count(), (long)ran.count());
    co_return id * 7;
}

static Detached serve(long id)
{
    auto start = Clock::now();
    work(10 + id);
    long got = id == 0 ? 0 : co_await fetch(id, id);
    work(20 + id);
    std::printf("serve %ld %ld 0\n", id + 0 * got, (long)(Clock::now() - start).count());
}

int main(int count, char **)
{
    {
        // Destroyed half way, so it has no return.
        Lazy dropped = fetch(99, count);
        dropped.handle.resume();
        sleepers.clear();
    }
    for (long id = 0; id < 2 + count; id++)
        serve(id);
    while (!sleepers.empty()) {
        std::this_thread::sleep_for(10ms);
        work(0);
        auto next = sleepers.front();
        sleepers.pop_front();
        next.resume();
    }
}
