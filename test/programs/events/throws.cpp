// Throws one thing after another, and prints the type and the message of each as it is caught.
#include <cstdio>
#include <cxxabi.h>
#include <filesystem>
#include <map>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

namespace app {
struct ParseError : std::runtime_error {
    using runtime_error::runtime_error;
};
struct Tagged {
    virtual ~Tagged() {}
    long tag = 7;
};
struct Mixed : Tagged, virtual std::logic_error {
    Mixed() : logic_error("mixed in") {}
};
struct Overriding : std::runtime_error {
    Overriding() : runtime_error("of the base") {}
    const char *what() const noexcept override { return "its own"; }
};
struct Computing : std::runtime_error {
    Computing() : runtime_error("of the base") {}
    const char *what() const noexcept override
    {
        static char text[32];
        snprintf(text, sizeof text, "computed at %d", __LINE__);
        return text;
    }
};
enum class Level { low, high };
template <typename T, int N, bool B, Level L> struct Box {};
template <typename... T> struct Pack {};
} // namespace app

namespace {
struct Hidden {};
} // namespace

static void report(const char *what)
{
    printf("%s|%s\n", abi::__cxa_demangle(abi::__cxa_current_exception_type()->name(), 0, 0, 0), what);
}

template <typename F> __attribute__((noinline)) void attempt(F work)
{
    try {
        work();
    } catch (const app::Computing &) {
        report("");
    } catch (const std::exception &error) {
        report(error.what());
    } catch (const char *text) {
        report(text);
    } catch (const std::string &text) {
        report(text.c_str());
    } catch (...) {
        report("");
    }
}

__attribute__((noinline)) void parse(const char *, int line)
{
    struct Local {};
    if (line == 0)
        throw Local();
    throw app::ParseError("bad line " + std::to_string(line));
}

static void *leave(void *)
{
    try {
        pthread_exit(nullptr);
    } catch (...) {
        throw;
    }
}

int main()
{
    attempt([] { parse("", 12); });
    attempt([] { parse("", 0); });
    attempt([] { (void)std::vector<int>().at(3); });
    attempt([] { throw app::Mixed(); });
    attempt([] { throw app::Overriding(); });
    attempt([] { throw app::Computing(); });
    attempt([] { throw std::bad_alloc(); });
    attempt([] { throw std::system_error(ENOENT, std::generic_category(), "open"); });
    attempt([] { throw 42; });
    attempt([] { throw "a literal"; });
    attempt([] { throw std::string("short"); });
    attempt([] { throw std::string(40, 'x'); });
    attempt([] { throw Hidden(); });
    attempt([] { throw app::Box<app::Tagged *, -3, true, app::Level::high>(); });
    attempt([] { throw app::Pack<std::map<std::string, app::Tagged>, app::Pack<>, app::Tagged>(); });
    attempt([] {
        try {
            throw std::range_error("twice");
        } catch (const std::exception &error) {
            report(error.what());
            throw;
        }
    });
    attempt([] { std::rethrow_exception(std::make_exception_ptr(std::domain_error("kept"))); });
#ifdef __GLIBCXX__
    pthread_t thread;
    pthread_create(&thread, nullptr, leave, nullptr);
    pthread_join(thread, nullptr);
#endif
}
