// Two calls of a coroutine, each resumed three times and destroyed.
#include <coroutine>

volatile int seen;

struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};

__attribute__((noinline)) Task climb(int from)
{
    for (int level = from;; level++) {
        seen = level; // each resumption
        co_await std::suspend_always{};
    }
}

int main(int argc, char **)
{
    for (volatile int from = 10; from <= 20; from = from + 10) {
        Task task = climb(from);
        for (volatile int turn = 0; turn < 3; turn = turn + 1)
            task.handle.resume();
        task.handle.destroy();
    }
}
