// Threads, an exception and a stream, for a first use of the C++ library.
#include <atomic>
#include <iostream>
#include <stdexcept>
#include <thread>

int main()
{
    std::atomic<int> count;
    auto add = [&] { for (int i = 0; i < 100; i++) count++; };
    std::thread first(add), second(add);
    first.join(), second.join();
    try {
        throw std::runtime_error("counted ");
    } catch (const std::exception &error) {
        std::cout << error.what() << count << '\n';
    }
}
