/* Named as in V8, whose generated routines are part of its binary. */
__attribute__((noinline)) void callback(void)
{
    __asm__ volatile("");
}

// NOLINTNEXTLINE(readability-identifier-naming)
__attribute__((noinline)) void Builtins_CallApiCallback(void)
{
    callback();
    __asm__ volatile("");
}

int main(void)
{
    Builtins_CallApiCallback();
    callback();
    callback();
    return 0;
}
