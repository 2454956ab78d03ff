void (*volatile chosen)(void);
volatile int sink;

__attribute__((noinline)) void heavy(void)
{
    sink = 1; /* the work */
}

__attribute__((noinline)) void light(void)
{
    sink = 2;
}

static inline __attribute__((always_inline)) void wrapper(void)
{
    light(); /* the wrapped call */
}

__attribute__((noinline)) void walk(int depth)
{
    heavy();   /* the direct call */
    wrapper(); /* the wrapper */
    chosen();  /* the indirect call */
    if (depth)
        walk(depth - 1); /* the recursion */
    sink = 3;
}

int main(void)
{
    walk(2); /* the first call */
    return sink;
}
