// Containers, virtual calls, recursion and exceptions, in an order that depends on no address.
#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace
{
struct Shape {
    virtual ~Shape() = default;
    virtual long area() const = 0;
};

template <long Side> struct Square : Shape {
    long area() const override
    {
        return Side * Side;
    }
};

__attribute__((noinline)) long fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__attribute__((noinline)) long fail_at_depth(int depth)
{
    const std::string needs_cleanup(40, 'x');
    if (!depth)
        throw std::runtime_error(needs_cleanup);
    return fail_at_depth(depth - 1) + 1;
}

__attribute__((noinline)) long catch_failures()
{
    long caught = 0;
    for (int i = 0; i < 20; i++) {
        try {
            fail_at_depth(i % 4);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    return caught;
}

__attribute__((noinline)) long sort_words()
{
    std::map<std::string, int> counts;
    std::vector<unsigned> numbers;
    for (unsigned i = 0, seed = 1; i < 5000; i++, seed = seed * 1103515245 + 12345) {
        counts[std::to_string(seed >> 22)]++;
        numbers.push_back(seed);
    }
    std::sort(numbers.begin(), numbers.end());
    return static_cast<long>(counts.size() + numbers[100]);
}
} // namespace

int main()
{
    std::vector<std::unique_ptr<Shape>> shapes;
    shapes.reserve(100);
    for (int i = 0; i < 100; i++)
        shapes.emplace_back(i % 3 ? static_cast<Shape *>(new Square<2>) : new Square<3>);
    long area = 0;
    for (const auto &shape : shapes)
        area += shape->area();
    std::printf("%ld %ld %ld %ld\n", area, fibonacci(18), catch_failures(), sort_words());
}
