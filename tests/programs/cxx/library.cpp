// The parts of the standard library that take too long to build for `make test`.
#include <algorithm>
#include <any>
#include <charconv>
#include <complex>
#include <cxxabi.h>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <memory_resource>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <regex>
#include <set>
#include <sstream>
#include <thread>
#include <unordered_map>
#include <valarray>
#include <variant>

namespace fs = std::filesystem;
using std::cout;

template <class Error> static void throws(const std::function<void()> &work)
{
    try {
        work();
        cout << "nothing thrown\n";
    } catch (const Error &) {
        cout << "thrown\n";
    }
}

static void files()
{
    fs::create_directories("tree/inner");
    std::ofstream("tree/inner/a.txt") << "hello";
    fs::copy_file("tree/inner/a.txt", "tree/b.txt");
    fs::rename("tree/b.txt", "tree/c.txt");
    std::set<fs::path> found{fs::recursive_directory_iterator("tree"), {}};
    for (const auto &path : found)
        cout << path << " " << (fs::is_regular_file(path) ? fs::file_size(path) : 0) << "\n";
    cout << fs::relative(fs::canonical("tree/inner/.."), fs::current_path()) << "\n";
    cout << fs::remove_all("tree") << "\n";
    throws<fs::filesystem_error>([] { cout << fs::file_size("tree"); });
}

static void text()
{
    cout << std::regex_replace("a1b22", std::regex("[[:digit:]]+"), "<$&>") << "\n";
    throws<std::regex_error>([] { std::regex("("); });
    char digits[32];
    cout << std::string(digits, std::to_chars(digits, digits + 32, 0.1).ptr) << "\n";
    std::wostringstream wide;
    wide << 12.5L << L' ' << true;
    std::tm day = {.tm_mday = 2, .tm_mon = 1, .tm_year = 100};
    cout << wide.str().size() << " " << std::put_time(&day, "%Y-%m-%d") << "\n";
    char *name = abi::__cxa_demangle(typeid(int (*)(char)).name(), nullptr, nullptr, nullptr);
    cout << name << "\n";
    std::free(name);
}

static void values()
{
    std::pmr::monotonic_buffer_resource pool;
    std::pmr::vector<int> numbers(20, &pool);
    std::generate(numbers.begin(), numbers.end(), [random = std::mt19937(1)]() mutable {
        return random() % 100;
    });
    std::sort(numbers.begin(), numbers.end());
    std::unordered_map<int, int> counts;
    for (int number : numbers | std::views::take(10))
        counts[number / 10]++;
    cout << counts.size() << " " << std::reduce(numbers.begin(), numbers.end()) << " "
         << std::valarray<double>(1.5, 4).sum() << " " << std::complex(1., 2.) * std::complex(3., 4.)
         << " " << std::bind(std::minus(), 9, std::placeholders::_1)(2) << "\n";
    std::random_device()();
    throws<std::bad_any_cast>([] { std::any_cast<int>(std::any("")); });
    throws<std::bad_optional_access>([] { std::optional<int>().value(); });
    throws<std::bad_variant_access>([] { std::get<1>(std::variant<int, char>()); });
    throws<std::bad_function_call>([] { std::function<void()>()(); });
    throws<std::bad_alloc>([] { cout << (void *)new char[1ul << 60]; });
}

static void streams()
{
    std::istringstream in("12 2.5 word");
    int whole;
    double real;
    std::string word;
    in >> whole >> real >> word;
    std::ofstream("kept.txt") << std::hex << whole << std::setw(8) << std::fixed
                              << std::setprecision(2) << real << " " << std::quoted(word) << "\n";
    cout << std::ifstream("kept.txt").rdbuf() << std::to_string(std::stod("1e3")) << std::endl;
    std::remove("kept.txt");
    auto read_day = [] { // the library sets up its names of days in whichever thread comes first
        std::tm time = {};
        std::wistringstream(L"Wednesday") >> std::get_time(&time, L"%A");
    };
    std::jthread one(read_day), other(read_day);
}

int main()
{
    files();
    streams();
    text();
    values();
}
