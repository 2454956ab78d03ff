#include "formats/spe/metadata.h"

#include "base/clock.h"

enum {
    AUXTRACE_KIND_SPE = 4,
    VERSION = 2,
    VERSION_1_BYTES = 16,
    HEADER_WORDS = 4,
    CPU_WORDS = 3, /* after the count; later releases of perf add more */
};

static const uint64_t CPU_MAGIC = 0x1010101010101010;

bool spe_metadata_is(struct cursor body)
{
    return cursor_u32(&body) == AUXTRACE_KIND_SPE;
}

bool spe_metadata_read(struct cursor body, struct spe_metadata *metadata)
{
    cursor_u64(&body);
    if (body.remaining <= VERSION_1_BYTES) {
        metadata->pmu_type = (uint32_t)cursor_u64(&body);
        return !body.overrun;
    }
    uint64_t version = cursor_u64(&body);
    uint64_t header_words = cursor_u64(&body);
    metadata->pmu_type = (uint32_t)cursor_u64(&body);
    uint64_t count = cursor_u64(&body);
    cursor_take_array(&body, header_words - HEADER_WORDS, 8);
    for (uint64_t i = 0; i < count && version == VERSION && cursor_u64(&body) == CPU_MAGIC; i++) {
        struct spe_cpu cpu = {.number = cursor_u64(&body)};
        uint64_t words = cursor_u64(&body);
        cpu.midr = cursor_u64(&body);
        cpu.pmu_type = (int64_t)cursor_u64(&body);
        cpu.least_interval = cursor_u64(&body);
        if (cursor_take_array(&body, words - CPU_WORDS, 8))
            vec_push(&metadata->cpus, cpu);
    }
    return version == VERSION && !body.overrun && metadata->cpus.count == count;
}

void spe_metadata_encode(const struct spe_metadata *metadata, byte_buffer *out)
{
    const uint64_t header[] = {AUXTRACE_KIND_SPE, VERSION, HEADER_WORDS, metadata->pmu_type, metadata->cpus.count};
    buffer_put(out, header, sizeof header);
    VEC_EACH(cpu, &metadata->cpus) {
        const uint64_t block[] = {CPU_MAGIC,          cpu->number, CPU_WORDS, cpu->midr, (uint64_t)cpu->pmu_type,
                                  cpu->least_interval};
        buffer_put(out, block, sizeof block);
    }
}

const struct spe_cpu *spe_metadata_cpu(const struct spe_metadata *metadata, uint64_t number)
{
    const struct spe_cpu *first = NULL;
    VEC_EACH(cpu, &metadata->cpus) {
        if (cpu->number == number)
            return cpu;
        if (!first && cpu->pmu_type != SPE_NO_PMU)
            first = cpu;
    }
    return first;
}

struct spe_clock spe_clock_read(struct cursor body)
{
    struct spe_clock clock = {.shift = cursor_u64(&body) % 64};
    clock.multiplier = cursor_u64(&body);
    clock.zero_ns = cursor_u64(&body);
    clock.base_ticks = cursor_u64(&body);
    uint64_t mask = cursor_u64(&body);
    cursor_u8(&body);
    clock.tick_mask = cursor_u8(&body) ? mask : 0;
    return clock.multiplier ? clock : (struct spe_clock){0};
}

void spe_clock_encode(const struct spe_clock *clock, byte_buffer *out)
{
    const uint64_t has_zero_and_wraps = 1 | (clock->tick_mask ? 1 << 8 : 0);
    const uint64_t words[] = {clock->shift,      clock->multiplier, clock->zero_ns,
                              clock->base_ticks, clock->tick_mask,  has_zero_and_wraps};
    buffer_put(out, words, sizeof words);
}

struct spe_clock spe_clock_through(uint64_t hertz, uint64_t ticks, uint64_t time_ns)
{
    /* perf keeps 32 bits of the multiplier. */
    struct spe_clock clock = {.shift = 32};
    while ((clock.multiplier = ((NS_PER_SECOND << clock.shift) + hertz / 2) / hertz) > UINT32_MAX)
        clock.shift--;
    clock.zero_ns = time_ns - spe_clock_ns(&clock, ticks);
    return clock;
}
