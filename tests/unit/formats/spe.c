#include "formats/spe/meaning.h"
#include "formats/spe/metadata.h"
#include "unit.h"

/* A load that went to DRAM after a TLB walk, as perf 6.1 decodes it. */
static const uint8_t dram_load[] = {
    0xb0, 0x08, 0x01, 0x40, 0x00, 0x00, 0x00, 0x00, 0x80, 0x49, 0x00, 0x52, 0x3e, 0x03, 0x99,
    0x04, 0x00, 0x98, 0x2c, 0x01, 0xb2, 0x00, 0x30, 0x00, 0x00, 0x00, 0x7f, 0x00, 0x00, 0x9a,
    0x01, 0x00, 0x43, 0x0e, 0x71, 0xb0, 0x04, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
};

/* From memory of just that size, so that ASan sees any read past the end. */
static size_t decode_all(const void *bytes, size_t size, uint64_t offset, struct spe_record *last,
                         struct spe_damage *damage)
{
    g_autofree uint8_t *copy = g_memdup2(bytes, size);
    struct spe_decoder decoder = {0};
    spe_decoder_feed(&decoder, copy, size, offset);
    size_t count = 0;
    for (struct spe_record record; spe_decode(&decoder, &record); count++)
        *last = record;
    *damage = decoder.damage;
    return count;
}

TEST(a_record_keeps_its_three_latencies)
{
    struct spe_record record;
    struct spe_damage damage;
    struct spe_sample sample;
    assert_int_equal(decode_all(dram_load, sizeof dram_load, 0, &record, &damage), 1);
    spe_interpret(&record, spe_sources_of(0x413fd0c1), &sample);
    assert_int_equal(record.payloads[SPE_TIMESTAMP], 1200);
    assert_int_equal(sample.pc, 0x400108);
    assert_int_equal(sample.access.address, 0x7f0000003000);
    assert_int_equal(sample.access.latency, 300);
    assert_int_equal(sample.access.issue_latency, 4);
    assert_int_equal(sample.access.translation_latency, 1);
    assert_int_equal(sample.access.kind.level, LEVEL_RAM);
    spe_interpret(&record, spe_sources_of(0x481fd010), &sample);
    assert_int_equal(sample.access.kind.level, LEVEL_L3_MISS);

    record.payloads[SPE_DATA_ADDRESS] |= UINT64_C(0x0b) << 56; /* a pointer's tag */
    spe_interpret(&record, NULL, &sample);
    assert_int_equal(sample.access.address, 0x7f0000003000);
}

TEST(extended_headers_and_unknown_indexes_are_legal)
{
    // clang-format off
    static const uint8_t bytes[] = {
        0x20, 0xb0, 1, 2, 3, 4, 0, 0, 0, 0x80, /* the PC, in the long form */
        0x22, 0x00, 0xff, 0xff, 0xff,          /* from offset 11 to 16 */
        0xb4, 1, 1, 1, 1, 1, 1, 1, 1,          /* the previous branch's target */
        0x21, 0x98, 0x01, 0x71,                /* counter 8, which is not the total latency */
        0x20, 0x98, 7, 0,
        0x72, 2, 0, 0, 0, 0, 0, 0, 0x80,
        0x01,
    };
    // clang-format on
    struct spe_record record = {0};
    struct spe_damage damage;
    assert_int_equal(decode_all(bytes, sizeof bytes, 1, &record, &damage), 1);
    assert_int_equal(damage.invalid_packets, 0);
    assert_int_equal(record.present, 1 << SPE_PC | 1 << SPE_TOTAL_LATENCY | 1 << SPE_EVENTS);
    assert_int_equal(record.payloads[SPE_PC], 0x8000000004030201);
    assert_int_equal(record.payloads[SPE_TOTAL_LATENCY], 7);
    assert_int_equal(record.payloads[SPE_EVENTS], 0x8000000000000002);
}

TEST(a_cut_record_is_dropped)
{
    for (size_t size = 1; size < sizeof dram_load; size++) {
        struct spe_record record;
        struct spe_damage damage;
        assert_int_equal(decode_all(dram_load, size, 0, &record, &damage), 0);
        assert_int_equal(damage.invalid_packets, 1);
    }
}

/* A changed payload cannot be noticed, but no change may reach beyond the next record. */
TEST(every_change_of_one_byte_is_over_within_two_records)
{
    uint8_t bytes[4][sizeof dram_load];
    for (size_t place = 0; place < sizeof dram_load; place++) {
        for (unsigned value = 0; value < 256; value++) {
            for (size_t i = 0; i < 4; i++)
                memcpy(bytes[i], dram_load, sizeof dram_load);
            bytes[1][place] = (uint8_t)value;
            struct spe_record last = {0};
            struct spe_damage damage;
            size_t count = decode_all(bytes, sizeof bytes, 0, &last, &damage);
            assert_in_range(count, 2, 4);
            assert_true(count == 4 || damage.invalid_packets);
            assert_int_equal(last.payloads[SPE_TOTAL_LATENCY], 300);
            assert_int_equal(last.payloads[SPE_TIMESTAMP], 1200);
        }
    }
}

TEST(the_clock_survives_its_record_and_does_not_drift)
{
    static const uint64_t rates[] = {19200000, 24000000, 25000000, 100000000, 1000000000, 1050000000};
    for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
        struct spe_clock made = spe_clock_through(rates[i], UINT64_C(1) << 55, 5000);
        byte_buffer body = {0};
        spe_clock_encode(&made, &body);
        struct spe_clock clock = spe_clock_read(cursor_over(body.items, body.count));
        vec_clear(&body);
        assert_true(clock.multiplier <= UINT32_MAX);
        assert_int_equal(spe_clock_ns(&clock, UINT64_C(1) << 55), 5000);
        assert_in_range(spe_clock_ns(&clock, (UINT64_C(1) << 55) + 1000 * rates[i]), 1000000004700, 1000000005300);
    }
    struct spe_clock wrapping = {0, 2, 100, .base_ticks = 0x1f0, .tick_mask = 0xff};
    assert_int_equal(spe_clock_ns(&wrapping, 0x05), 100 + 2 * 0x205);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_record_keeps_its_three_latencies),
                                       cmocka_unit_test(extended_headers_and_unknown_indexes_are_legal),
                                       cmocka_unit_test(a_cut_record_is_dropped),
                                       cmocka_unit_test(every_change_of_one_byte_is_over_within_two_records),
                                       cmocka_unit_test(the_clock_survives_its_record_and_does_not_drift)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
