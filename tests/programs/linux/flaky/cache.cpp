// A value is made twice, since the lock is dropped between the look and the insertion.
#include <cassert>
#include <map>
#include <mutex>
#include <string>
#include <thread>

static std::mutex lock;
static std::map<std::string, int> cache;
static int made;

static bool has(const std::string &key)
{
    std::lock_guard guard(lock);
    return cache.count(key);
}

static void fill(const std::string &key)
{
    if (has(key))
        return;
    std::lock_guard guard(lock);
    cache[key] = ++made;
}

int main()
{
    std::thread first(fill, "answer"), second(fill, "answer");
    first.join();
    second.join();
    assert(made == 1);
}
