// Planted bugs in C++. The first argument names one, and a second one corrects it.
#include <atomic>
#include <cassert>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

static bool is_fixed;

template <class First, class Second> static void together(First first, Second second)
{
    std::jthread one(first), other(second);
}

namespace bank {

struct Account {
    std::mutex mutex;
    int balance = 10;
};
Account alice, bob;

void transfer(Account &from, Account &to)
{
    if (is_fixed) {
        std::scoped_lock both(from.mutex, to.mutex);
        from.balance--, to.balance++;
        return;
    }
    std::lock_guard first(from.mutex);
    std::lock_guard second(to.mutex); // lock_order
    from.balance--, to.balance++;
}

} // namespace bank

static void lock_order()
{
    using namespace bank;
    together([] { transfer(alice, bob); }, [] { transfer(bob, alice); });
}

static void load_then_store()
{
    static std::atomic<int> tickets;
    auto take = [] {
        if (is_fixed)
            tickets++;
        else
            tickets.store(tickets.load() + 1); // load_then_store
    };
    together(take, take);
    assert(tickets == 2);
}

struct Entry {
    int key;
    explicit Entry(int given) : key(given) {}
};

static void unlocked_vector()
{
    std::vector<Entry> entries;
    std::mutex mutex;
    entries.reserve(2);
    auto add = [&] {
        std::unique_lock lock(mutex, std::defer_lock);
        if (is_fixed)
            lock.lock();
        entries.emplace_back(1); // unlocked_vector
    };
    together(add, add);
    assert(entries.size() == 2);
}

static void lost_wakeup()
{
    std::mutex mutex;
    std::condition_variable changed;
    std::atomic<bool> is_ready;
    together(
        [&] {
            std::unique_lock lock(mutex);
            changed.wait(lock, [&] {
                return is_ready.load();
            });
        },
        [&] {
            std::unique_lock lock(mutex, std::defer_lock);
            if (is_fixed)
                lock.lock();
            is_ready = true;
            changed.notify_one(); // lost_wakeup
        });
}

static void missing_notify()
{
    std::atomic<int> stage;
    together([&] { stage.wait(0); }, // missing_notify
             [&] {
                 stage = 1;
                 if (is_fixed)
                     stage.notify_one();
             });
}

static void empty_queue()
{
    std::mutex mutex;
    std::deque<int> jobs = {1};
    auto work = [&] {
        std::unique_lock lock(mutex);
        if (jobs.empty())
            return;
        if (!is_fixed)
            lock.unlock(), lock.lock();
        assert(jobs.at(0) == 1); // empty_queue
        jobs.pop_front();
    };
    together(work, work);
}

static void expired_pointer()
{
    auto owner = std::make_shared<Entry>(7);
    std::weak_ptr<Entry> weak = owner;
    together([&] { owner.reset(); },
             [&] {
                 auto held = is_fixed ? weak.lock() : nullptr;
                 if (is_fixed ? held != nullptr : !weak.expired())
                     assert(weak.lock()->key == 7); // expired_pointer
             });
}

static void set_twice()
{
    std::promise<int> first;
    std::atomic<bool> is_set;
    auto finish = [&] {
        if (is_fixed ? is_set.exchange(true) : is_set.load())
            return;
        first.set_value(1); // set_twice
        is_set = true;
    };
    together(finish, finish);
    assert(first.get_future().get() == 1);
}

int main(int argc, char **argv)
{
    is_fixed = argc > 2;
#define BUG(name)                       \
    if (!std::strcmp(argv[1], #name)) \
    return name(), 0
    BUG(lock_order);
    BUG(load_then_store);
    BUG(unlocked_vector);
    BUG(lost_wakeup);
    BUG(missing_notify);
    BUG(empty_queue);
    BUG(expired_pointer);
    BUG(set_twice);
    return 2;
}
