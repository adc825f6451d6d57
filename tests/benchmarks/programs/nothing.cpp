// As little as a threaded C++ program with streams does.
#include <iostream>
#include <thread>

int main()
{
    std::jthread([] { std::cout << "hello\n"; });
}
