/* The expected codes are those of Arm's architecture manual and of Linux's tables of Intel and AMD events. */
#include "pmu/presets.h"
#include "unit.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>

static void put(const char *root, const char *pmu, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(root, "sys/bus/event_source/devices", pmu, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    assert_true(g_file_set_contents(path, text, -1, NULL));
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int kind,
                        G_GNUC_UNUSED struct FTW *walk)
{
    return remove(path);
}

struct listed_event {
    const char *name, *terms;
};

/* Gives each event as "type:config", with a "p" if it is precise, and then what is lacking or wrong. */
static char *expand(const char *model, const struct listed_event *listed, const char *preset)
{
    g_autofree char *root = g_dir_make_tmp("presets-XXXXXX", NULL);
    const char *pmu = listed ? "armv8_pmuv3_0" : "cpu";
    put(root, pmu, "type", listed ? "8" : "4");
    put(root, pmu, "format/event", "config:0-15");
    if (listed)
        put(root, pmu, "cpus", "0");
    for (; listed && listed->name; listed++) {
        g_autofree char *name = g_strconcat("events/", listed->name, NULL);
        put(root, pmu, name, listed->terms);
    }
    struct pmu_host *host = pmu_host_new(root);
    host->model = cpu_model_named(model, NULL);

    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) lacking = g_ptr_array_new_with_free_func(g_free);
    bool is_expanded = preset_expand(host, preset, false, NULL, &(struct preset_choice){events, lacking}, NULL);
    GString *text = g_string_new(is_expanded ? "" : "refused ");
    for (unsigned i = 0; is_expanded && i < events->len; i++) {
        g_auto(event_list) specs = {0};
        assert_true(event_list_parse(host, events->pdata[i], NULL, &specs, NULL));
        const struct perf_event_attr *attr = &specs.items->attr;
        assert_int_equal(attr->exclude_kernel, g_str_has_suffix(preset, ":u"));
        g_string_append_printf(text, "%u:%" PRIx64 "%s ", attr->type, (uint64_t)attr->config,
                               attr->precise_ip ? "p" : "");
    }
    for (unsigned i = 0; is_expanded && i < lacking->len; i++)
        g_string_append_printf(text, "no %s ", (char *)lacking->pdata[i]);
    pmu_host_free(host);
    nftw(root, remove_entry, 8, FTW_DEPTH);
    return g_strchomp(g_string_free(text, FALSE));
}

static void check(const char *model, const struct listed_event *listed, const char *preset, const char *expected)
{
    g_autofree char *found = expand(model, listed, preset);
    assert_string_equal(found, expected);
}

TEST(arm_takes_what_sysfs_lists)
{
    static const struct listed_event listed[] = {
        {"l1d_cache_refill", "event=0x03"}, {"l2d_cache_refill", "event=0x17"},
        {"l3d_cache_refill", "event=0x2a"}, {"br_mis_pred_retired", "event=0x22"},
        {"l1d_tlb_refill", "event=0x05"},   {"dtlb_walk", "event=0x34"},
        {"itlb_walk", "event=0x35"},        {"stall_frontend", "event=0x23"},
        {"stall_backend", "event=0x24"},    {0}};
    check("neoverse-n1", listed, "cache", "0:0 8:3 8:17 8:2a");
    check("neoverse-n1", listed, "branch:u", "0:0 8:22");
    check("neoverse-n1", listed, "tlb", "0:0 8:5 8:34 8:35");
    check("neoverse-n1", listed, "stalls", "0:0 8:23 8:24 no stalls on loads");
    check("hip08", listed, "stalls", "0:0 8:23 8:24 8:7004");
}

TEST(intel_samples_loads_precisely)
{
    check("skylake", NULL, "cache:u", "0:0 4:8d1p 4:10d1p 4:20d1p");
    check("sapphirerapids", NULL, "cache", "0:0 4:8d1p 4:10d1p 4:20d1p");
    check("icelake", NULL, "branch", "0:0 4:c5p");
    check("icelake", NULL, "tlb", "0:0 4:2008 4:e08 4:e85");
    check("sapphirerapids", NULL, "tlb", "0:0 4:2012 4:e12 4:e11");
    check("skylake", NULL, "stalls", "0:0 4:400019c 4:40004a3 4:140014a3");
}

TEST(amd_counts_fills_by_source)
{
    check("zen4", NULL, "cache", "0:0 4:ff44 4:de44 4:4844");
    check("zen5", NULL, "branch", "0:0 0:5");
    check("zen5", NULL, "tlb", "0:0 4:ff45 4:f045 4:f85");
    check("zen4", NULL, "stalls", "0:0 4:1060001a0 4:2d6 4:a2d6");
}

TEST(another_cpu_gets_the_kernels_events)
{
    check("generic", NULL, "cache", "0:0 3:10000 3:10002 no L2 misses");
}

TEST(names_tell_roles)
{
    assert_int_equal(event_role("cpu_core/cycles/u"), ROLE_WORK);
    assert_int_equal(event_role("armv8_pmuv3_0/L2D_CACHE_REFILL,period=9/"), ROLE_L2_MISS);
    assert_int_equal(event_role("ex_no_retire.load_not_complete"), ROLE_MEMORY_STALL);
    assert_int_equal(event_role("cache-misses:pp"), ROLE_UNKNOWN); /* L1's on Arm, L2's on AMD, L3's on Intel */
    assert_int_equal(event_role("l1d_cache"), ROLE_UNKNOWN);
    assert_true(is_preset("tlb:u") && !is_preset("tlb:tlb_flush") && !is_preset("branches"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arm_takes_what_sysfs_lists), cmocka_unit_test(intel_samples_loads_precisely),
        cmocka_unit_test(amd_counts_fills_by_source), cmocka_unit_test(another_cpu_gets_the_kernels_events),
        cmocka_unit_test(names_tell_roles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
