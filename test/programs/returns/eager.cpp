// Private coroutines that start at once: overloads, instances of a template, and a lambda. They end in the order 5, 2, 3, 4, 1.
#include <coroutine>
#include <deque>

static std::deque<std::coroutine_handle<>> sleepers;

struct Pause {
    bool await_ready() { return false; }
    void await_suspend(std::coroutine_handle<> handle) { sleepers.push_back(handle); }
    void await_resume() {}
};

struct Eager {
    struct promise_type {
        promise_type() {}
        long value = 0;
        Eager get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_value(long given) { value = given; }
        void unhandled_exception() {}
    };
};

template <typename Number> static Eager doubled(Number id)
{
    co_await Pause();
    co_return 2 * id;
}

static Eager doubled(long id, int pauses)
{
    while (pauses-- > 0)
        co_await Pause();
    co_return 2 * id;
}

int main(int count, char **)
{
    auto lambda = [](long id) -> Eager {
        co_await Pause();
        co_return 2 * id;
    };
    doubled(count, 1 + count);
    doubled(1 + count);
    doubled(2L + count);
    lambda(3 + count);
    doubled(4 + count, count - 1);
    for (; !sleepers.empty(); sleepers.pop_front())
        sleepers.front().resume();
}
