/* Uses hotlens_sunway.h on 64 pretended cores, whose counters advance by amounts that the tests know.
 * Usage: cores CYCLES [unpaired]   Core N spends CYCLES * (N + 1) in `force`, in two kernels. */
#include <assert.h>
#include <stdint.h>

static uint64_t registers[9];

#define HL_SW_READ_REGISTER(number, value) ((value) = registers[number])
#define HL_SW_WRITE_REGISTER(number, value) (registers[number] = (value))
#include "../../../include/hotlens_sunway.h"

enum {
    ALL,
    FORCE,
    HALO,
    UNUSED,
    REGION_COUNT
};

/* In 100 cycles, code C of counter N counts C + 10 * N + 1 events, if its bit in the control register is set. */
static void spend(uint64_t cycles)
{
    registers[4] += cycles;
    for (uint64_t counter = 0; counter < 3; counter++) {
        uint64_t *reg = &registers[5 + counter];
        uint64_t code = *reg >> 59;
        uint64_t count = *reg + cycles / 100 * (code + 10 * counter + 1);
        if (registers[8] >> (2 * counter) & 1)
            *reg = code << 59 | (count << 5 >> 5);
    }
}

static void kernel(struct hl_sw_profile *profile, unsigned id, uint64_t cycles, int is_unpaired)
{
    struct hl_sw_core core;
    hl_sw_enter(&core, profile, id);
    assert(registers[8] == 0x3f0015);
    registers[5] += ((uint64_t)1 << 59) - 3; /* about to overflow */
    spend(100);

    hl_sw_start(&core, ALL);
    hl_sw_start(&core, FORCE);
    hl_sw_start(&core, FORCE);
    spend(cycles * (id + 1) / 4);
    hl_sw_stop(&core, FORCE);
    spend(cycles * (id + 1) / 4);
    hl_sw_stop(&core, FORCE);
    if (id < 16) {
        hl_sw_start(&core, HALO);
        spend(cycles * 50);
        hl_sw_stop(&core, HALO);
    }
    hl_sw_stop(&core, ALL);

    if (is_unpaired) {
        hl_sw_stop(&core, HALO);
        hl_sw_start(&core, FORCE);
        hl_sw_start(&core, HL_SW_MAX_REGIONS);
        spend(cycles);
    }
    hl_sw_leave(&core);
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"all", "force", "halo \"x\" | y", "unused"};
    static struct hl_sw_profile profile;
    assert(hl_sw_init(&profile, names, HL_SW_MAX_REGIONS + 1, "0,0,0") == -1);
    if (argc < 2 || hl_sw_init(&profile, names, REGION_COUNT, NULL) != 0)
        return 2;
    puts("step 1 | energy -1.5 |");
    for (unsigned call = 0; call < 2 * HL_SW_CORES; call++)
        kernel(&profile, call % HL_SW_CORES, strtoull(argv[1], NULL, 10), argc > 2);
    return hl_sw_report(&profile, 0, stdout);
}
