// Functions to which GCC gives no linkage name, all of them inlined.
#define INLINE inline __attribute__((always_inline))

static volatile long sink;

namespace shapes
{
namespace
{
struct circle {
    INLINE void grow(const char *by) const
    {
        sink = sink + *by;
    }
};
} // namespace

static INLINE void scale(int by)
{
    sink = sink * by;
}

static INLINE void scale(const double &by)
{
    sink = sink - static_cast<long>(by);
}
} // namespace shapes

int main(int argc, char **argv)
{
    auto first = [](int by) { sink = sink ^ by; };
    auto second = [](int by) { sink = sink | by; };
    shapes::circle().grow(argv[0]);
    shapes::scale(argc);
    shapes::scale(argc * 0.5);
    first(argc);
    second(argc);
    return 0;
}
