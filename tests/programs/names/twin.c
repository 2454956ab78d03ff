static volatile int sink;

static __attribute__((noinline)) void namesake(void)
{
    sink++;
}

void call_twin(void);
void never_called(void);

void call_twin(void)
{
    namesake();
    sink++;
}

static inline __attribute__((always_inline)) void stir(void)
{
    sink += 3;
    sink ^= 5;
    sink *= 7;
    sink -= 9;
}

#define TWICE(code) code code
#define TIMES_16(code) TWICE(TWICE(TWICE(TWICE(code))))

/* --gc-sections drops it and leaves its debug information at address 0, from where it reaches over the real code. */
void never_called(void)
{
    TIMES_16(TIMES_16(stir();))
}
