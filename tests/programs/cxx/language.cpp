// The language and its threads, a part for each name given. Each prints what it would on Linux.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <chrono>
#include <condition_variable>
#include <coroutine>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <future>
#include <latch>
#include <map>
#include <memory>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <typeinfo>
#include <vector>

using namespace std::chrono_literals;

namespace {

// Streams take longer to build than all the rest, so library.cpp has them.
struct Printer {
    Printer &operator<<(const std::string &text) { return std::fputs(text.c_str(), stdout), *this; }
    Printer &operator<<(long number) { return *this << std::to_string(number); }
} cout;

struct Noisy {
    std::string name;
    explicit Noisy(std::string given) : name(std::move(given)) { cout << "+" << name << "\n"; }
    ~Noisy() { cout << "-" << name << " " << std::uncaught_exceptions() << "\n"; }
};

Noisy global("global");

void in_threads(int count, const std::function<void(int)> &work)
{
    std::vector<std::jthread> threads;
    for (int i = 0; i < count; i++)
        threads.emplace_back(work, i);
}

struct Shape {
    virtual ~Shape() = default;
    virtual int sides() const = 0;
};
struct Named {
    virtual ~Named() = default;
};
struct Square final : virtual Shape, Named {
    int sides() const override { return 4; }
};
struct Wide {
    long words[5];
};

[[gnu::noinline]] long sum(Wide wide)
{
    if (!wide.words[0])
        throw wide;
    return wide.words[0] + wide.words[4];
}

void types()
{
    std::unique_ptr<Named> named = std::make_unique<Square>();
    auto &shape = dynamic_cast<Shape &>(*named);
    int (Shape::*member)() const = &Shape::sides;
    cout << (shape.*member)() << (typeid(shape) == typeid(Square)) << "\n";
    try {
        Named plain;
        cout << dynamic_cast<Shape &>(plain).sides();
    } catch (const std::bad_cast &) {
        cout << "bad cast\n";
    }
    struct alignas(256) Aligned {
        char byte;
    };
    cout << reinterpret_cast<std::uintptr_t>(std::make_unique<Aligned>().get()) % 256 << "\n";
}

void exceptions()
{
    try {
        Noisy outer("outer");
        try {
            Noisy inner("inner");
            cout << std::vector<int>().at(0);
        } catch (const std::logic_error &) {
            std::throw_with_nested(std::runtime_error("wrapped"));
        }
    } catch (const std::exception &error) {
        cout << error.what() << "\n";
    }
    try {
        int numbers[] = {2, 1};
        std::qsort(numbers, 2, sizeof(int), [](const void *, const void *) -> int { throw 7; });
    } catch (int number) {
        cout << "through qsort " << number << "\n";
    }
    static Wide wide{{0, 0, 0, 0, 9}};
    try {
        cout << sum(wide);
    } catch (Wide thrown) {
        cout << thrown.words[4] << "\n";
    }
}

void objects()
{
    static std::atomic<int> tries;
    struct Fussy {
        Fussy()
        {
            if (tries++ == 0)
                throw std::runtime_error("not yet");
        }
    };
    in_threads(4, [](int) {
        try {
            static Fussy fussy;
        } catch (const std::runtime_error &) {
        }
    });
    cout << tries << " tries\n";
    auto use = [](const char *name) {
        thread_local Noisy first(name), second(name + std::string(" again"));
    };
    std::thread(use, "thread").join();
    use("main");
    static Noisy local("static");
}

template <class Mutex> int count_under()
{
    Mutex mutex;
    int count = 0;
    in_threads(3, [&](int) {
        for (int i = 0; i < 3; i++) {
            std::scoped_lock lock(mutex);
            count++;
        }
    });
    return count;
}

void locks()
{
    cout << count_under<std::mutex>() << count_under<std::recursive_mutex>()
         << count_under<std::timed_mutex>() << count_under<std::recursive_timed_mutex>()
         << count_under<std::shared_mutex>() << count_under<std::shared_timed_mutex>() << "\n";
    std::shared_timed_mutex held;
    std::shared_lock reading(held);
    std::thread([&] { cout << held.try_lock_for(1ms) << "\n"; }).join();
    std::once_flag once;
    in_threads(3, [&](int) { std::call_once(once, [] { cout << "once\n"; }); });
}

void conditions()
{
    std::mutex mutex;
    std::condition_variable changed;
    int turn = 0;
    in_threads(3, [&](int own) {
        std::unique_lock lock(mutex);
        changed.wait(lock, [&] { return turn == own; });
        cout << turn++;
        changed.notify_all();
    });
    std::unique_lock lock(mutex);
    cout << " " << changed.wait_for(lock, 1ms, [] { return false; }) << "\n";
    lock.unlock();
    std::condition_variable_any any;
    std::jthread waiter([&](std::stop_token stop) {
        std::unique_lock waiting(mutex);
        cout << "stopped " << any.wait(waiting, stop, [] { return false; }) << "\n";
    });
}

void futures()
{
    std::promise<std::string> promise;
    std::shared_future<std::string> word = promise.get_future().share();
    auto length = std::async(std::launch::async, [word] { return word.get().size(); });
    std::packaged_task<int()> task([]() -> int { throw std::runtime_error("from a task"); });
    auto failed = task.get_future();
    std::jthread worker(std::move(task));
    promise.set_value("promised");
    cout << length.get() << "\n";
    try {
        failed.get();
    } catch (const std::runtime_error &error) {
        cout << error.what() << "\n";
    }
}

void waits()
{
    int phases = 0, inside = 0, parts[3] = {};
    std::latch ready(3);
    std::barrier barrier(3, [&]() noexcept { phases += parts[0] + parts[1] + parts[2]; });
    std::binary_semaphore door(1);
    std::atomic<int> turn;
    in_threads(3, [&](int own) {
        ready.arrive_and_wait();
        for (int round = 0; round < 2; round++) {
            parts[own]++;
            barrier.arrive_and_wait();
        }
        door.acquire();
        inside++;
        door.release();
        for (int seen; (seen = turn.load()) != own;)
            turn.wait(seen);
        cout << own;
        turn++;
        turn.notify_all();
    });
    door.acquire();
    cout << " " << phases << " " << inside << " " << door.try_acquire_for(1ms) << "\n";
}

void pointers()
{
    std::vector<std::jthread> threads;
    auto shared = std::make_shared<Noisy>("shared");
    std::weak_ptr<Noisy> weak = shared;
    for (int i = 0; i < 3; i++)
        threads.emplace_back([shared, weak] { return weak.lock()->name.size(); });
    shared.reset();
    threads.clear();
    cout << weak.expired() << "\n";
}

struct Task {
    struct promise_type {
        std::coroutine_handle<> caller = std::noop_coroutine();
        int value = 0;
        Task get_return_object() { return {Handle::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        auto final_suspend() noexcept
        {
            struct Back : std::suspend_always {
                auto await_suspend(Handle own) noexcept { return own.promise().caller; }
            };
            return Back{};
        }
        void return_value(int given) { value = given; }
        void unhandled_exception() { value = -1; }
    };
    using Handle = std::coroutine_handle<promise_type>;
    Handle handle;
    ~Task() { handle.destroy(); }
    bool await_ready() { return false; }
    auto await_suspend(std::coroutine_handle<> caller)
    {
        handle.promise().caller = caller;
        return handle;
    }
    int await_resume() { return handle.promise().value; }
};

Task depth(int left)
{
    if (!left)
        throw std::runtime_error("at the bottom");
    co_return 2 + co_await depth(left - 1);
}

void coroutines()
{
    Task task = depth(20);
    std::thread([&] { task.handle.resume(); }).join();
    cout << task.await_resume() << "\n";
}

} // namespace

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> parts = {
        {"types", types},       {"exceptions", exceptions}, {"objects", objects},
        {"locks", locks},       {"conditions", conditions}, {"futures", futures},
        {"waits", waits},       {"pointers", pointers},     {"coroutines", coroutines}};
    for (auto &[name, part] : parts)
        if (argc == 1 || std::count(argv + 1, argv + argc, name)) {
            cout << name << ":\n";
            part();
        }
}
