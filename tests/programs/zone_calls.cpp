// Known numbers of calls, for -finstrument-functions; and zones that an exception leaves.
#include "../../include/hotlens.h"

namespace maths
{
int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
} // namespace maths

template <typename Error> static void thrower(Error error)
{
    HL_ZONE("thrown through");
    throw error; // NOLINT(cert-err09-cpp,cert-err61-cpp,misc-throw-by-value-catch-by-reference)
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 3; i++) {
        try {
            thrower(1);
        } catch (int error) {
            caught += error;
        }
    }
    return maths::fibonacci(15) == 610 && caught == 3 ? 0 : 1;
}
