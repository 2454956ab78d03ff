// Indexes a made-up text with the standard library's templates, so that most frames are inlined ones.
// Prints the seconds that the work took. An argument repeats the work.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

static std::string make_text(std::mt19937 &random)
{
    std::ostringstream text;
    std::geometric_distribution<int> rank(0.0005);
    for (int i = 0; i < 20000; i++)
        text << "word" << rank(random) << (i % 12 == 0 ? ". " : " ");
    return text.str();
}

static std::vector<std::string> split(const std::string &text)
{
    const std::regex word("[a-z]+[0-9]*");
    return {std::sregex_token_iterator(text.begin(), text.end(), word), std::sregex_token_iterator()};
}

static size_t commonest_pair(const std::vector<std::string> &words)
{
    std::map<std::string, std::unordered_map<std::string, size_t>> followers;
    for (size_t i = 1; i < words.size(); i++)
        followers[words[i - 1]][words[i]]++;

    std::vector<std::pair<size_t, std::string>> pairs;
    for (const auto &[first, counts] : followers)
        for (const auto &[second, count] : counts)
            pairs.emplace_back(count, first + second);
    std::sort(pairs.begin(), pairs.end());
    return pairs.back().first;
}

int main(int argc, char **argv)
{
    const int texts = 60 * (argc > 1 ? std::atoi(argv[1]) : 1);
    const auto start = std::chrono::steady_clock::now();
    std::mt19937 random(1);
    size_t total = 0;
    for (int i = 0; i < texts; i++)
        total += commonest_pair(split(make_text(random)));
    std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return total == 0;
}
