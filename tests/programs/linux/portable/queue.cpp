// Producers and consumers share a queue, and an exception crosses from one thread to another.
#include <condition_variable>
#include <future>
#include <iostream>
#include <map>
#include <mutex>
#include <queue>
#include <stdexcept>
#include <thread>
#include <vector>

int main()
{
    std::mutex lock;
    std::condition_variable filled;
    std::queue<int> items;
    std::map<int, int> remainders;
    std::vector<std::thread> threads;
    for (int first = 0; first < 2; first++) {
        threads.emplace_back([&, first] {
            for (int i = first; i < 1000; i += 2) {
                std::lock_guard<std::mutex> held(lock);
                items.push(i * i);
                filled.notify_one();
            }
        });
        threads.emplace_back([&] {
            for (int i = 0; i < 500; i++) {
                std::unique_lock<std::mutex> held(lock);
                filled.wait(held, [&] { return !items.empty(); });
                remainders[items.front() % 7]++;
                items.pop();
            }
        });
    }
    for (auto &thread : threads)
        thread.join();
    for (auto [remainder, count] : remainders)
        std::cout << remainder << ": " << count << '\n';
    try {
        std::async(std::launch::async, [] { throw std::runtime_error("from afar"); }).get();
    } catch (const std::exception &error) {
        std::cout << "caught " << error.what() << '\n';
    }
}
