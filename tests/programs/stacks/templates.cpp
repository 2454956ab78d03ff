// Keeps the compiler deep in recursive instantiation.
#include <map>
#include <regex>
#include <string>
#include <tuple>

template <int Depth, int Seed> struct Nested {
    using Inner = Nested<Depth - 1, Seed>;
    static constexpr int value = Inner::value + sizeof(std::tuple<Inner *, int>);
};

template <int Seed> struct Nested<0, Seed> {
    static constexpr int value = Seed;
};

int count_matches(const std::map<std::string, std::string> &texts)
{
    int count = Nested<40, 1>::value + Nested<40, 2>::value;
    for (const auto &text : texts)
        count += static_cast<int>(std::regex_search(text.second, std::regex(text.first)));
    return count;
}
