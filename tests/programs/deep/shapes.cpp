// As shapes.c, in C++.
#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace
{
bool is_fixed;
volatile double sink;

struct Matrix {
    size_t side;
    std::vector<float> cells;

    float &at(size_t row, size_t column)
    {
        return cells[row * side + column];
    }
};

void columns()
{
    Matrix matrix{1500, std::vector<float>(size_t{1500} * 1500, 1)};
    for (int round = 0; round < 10; round++)
        for (size_t i = 0; i < matrix.side; i++)
            for (size_t j = 0; j < matrix.side; j++)
                (is_fixed ? matrix.at(i, j) : matrix.at(j, i)) *= 1.5F; /* columns */
    sink = matrix.at(1, 1);
}

void filter()
{
    std::mt19937 random(std::random_device{}());
    std::vector<int> values(200000);
    for (int &value : values)
        value = static_cast<int>(random() % 256);
    if (is_fixed)
        std::sort(values.begin(), values.end());
    std::vector<int> large;
    for (int round = 0; round < 200; round++) {
        large.clear();
        for (int value : values)
            if (value >= 128) /* filter */
                large.push_back(value);
    }
    sink = static_cast<double>(large.size());
}

void tally()
{
    std::mutex mutex;
    std::unordered_map<int, long> shared;
    auto work = [&] {
        std::unordered_map<int, long> own;
        for (int i = 0; i < 3000000; i++) {
            if (is_fixed) {
                own[i % 64]++;
                continue;
            }
            const std::lock_guard<std::mutex> guard(mutex); /* tally */
            shared[i % 64]++;
        }
    };
    std::thread threads[] = {std::thread(work), std::thread(work), std::thread(work)};
    for (std::thread &thread : threads)
        thread.join();
}

void doze()
{
    for (int i = 0; i < 40 && !is_fixed; i++)
        std::this_thread::sleep_for(std::chrono::milliseconds(5)); /* doze */
}

void labels()
{
    const std::string prefix = "a prefix too long for the string itself/";
    std::string reused;
    size_t total = 0;
    for (int i = 0; i < 6000000; i++)
        total += is_fixed ? reused.assign(prefix).append("x").size() : (prefix + "x").size(); /* labels */
    sink = static_cast<double>(total);
}

struct Event {
    long fields[6];
};

__attribute__((noinline)) void handle(Event *event)
{
    sink = static_cast<double>(event->fields[0]++);
}

void events()
{
    Event reused{};
    for (int i = 0; i < 12000000; i++)
        handle(is_fixed ? &reused : std::make_unique<Event>().get()); /* events */
}

__attribute__((noinline)) void blend(std::vector<double> &out, const std::vector<double> &in)
{
    for (size_t i = 0; i < out.size(); i++)
        out[i] = 0.5 * out[i] + in[i]; /* alias */
}

__attribute__((noinline)) void blend_apart(std::vector<double> &out, const std::vector<double> &in)
{
    const size_t count = out.size();
    double *to = out.data();
    const double *from = in.data();
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        to[i] = 0.5 * to[i] + from[i];
}

void alias()
{
    std::vector<double> out(1000);
    const std::vector<double> in(1000, 1);
    for (int round = 0; round < 100000; round++)
        (is_fixed ? blend_apart : blend)(out, in);
    sink = out[0];
}
} // namespace

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> shapes = {{"columns", columns}, {"filter", filter}, {"tally", tally},
                                                      {"doze", doze},       {"labels", labels}, {"events", events},
                                                      {"alias", alias}};
    is_fixed = argc > 2;
    shapes.at(argv[1])();
}
