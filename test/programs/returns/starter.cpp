#include <coroutine>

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

__attribute__((noinline)) Task fetch(long) { co_await std::suspend_always{}; }

int main(int count, char **)
{
    Task task = fetch(count);
    while (!task.handle.done())
        task.handle.resume();
    task.handle.destroy();
}
