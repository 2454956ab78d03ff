"""Each CPU's formulas, on counts given by raw code, against the same arithmetic written out here."""

from pathlib import Path

import pytest

from harness import findings, hotlens, report

C = 1_000_000


def diagnose(counts, *arguments):
    lines = (f"{value},,{f'r{event:x}' if isinstance(event, int) else event},1000,100.00,,\n"
             for event, value in counts.items())
    Path("counts.csv").write_text("".join(lines))
    return report(*arguments, file="counts.csv")


def metrics(document):
    return {row["metric"]: row["value"] for row in document["tables"]["metrics"]}


def check_tree(cpu, counts, expected, *arguments):
    rows = diagnose(counts, "--cpu", cpu, *arguments)["tables"]["topdown"]
    assert all(0 < share < 1 for share in expected.values())
    assert {row["metric"]: row["share"] for row in rows} == pytest.approx(expected)
    return {row["metric"]: row for row in rows}


def with_remainders(tree):
    for rest, parent, part in [("fetch_bandwidth", "frontend_bound", "fetch_latency"),
                               ("machine_clears", "bad_speculation", "branch_mispredicts"),
                               ("core_bound", "backend_bound", "memory_bound"),
                               ("light_operations", "retiring", "heavy_operations")]:
        if part in tree:
            tree.setdefault(rest, tree[parent] - tree[part])
    return tree


def test_hip08():
    n = {0x11: C, 0x08: 1_200_000, 0x1B: 1_500_000, 0x2014: 700_000, 0x201D: 110_000, 0x10: 9000, 0x2013: 1000,
         0x7001: 420_000, 0x7002: 11_000, 0x7003: 23_000, 0x7004: 250_000, 0x7005: 30_000, 0x7006: 170_000,
         0x7007: 90_000, 0x30: 700, 0x2E: 50, 0x27: 2100, 0x28: 130, 0x1001: 1700, 0x1010: 1900, 0x1013: 290,
         0x1016: 310, 0x100D: 370, 0x2012: 410, 0x2010: 4300, 0x2004: 47_000, 0x2005: 5300, 0x201E: 5900, 0x2006: 610,
         0x2007: 670, 0x2008: 710}
    rows = check_tree("hip08", n, with_remainders(dict(
        frontend_bound=0.175, bad_speculation=0.075, retiring=0.3, backend_bound=0.45, fetch_latency=0.11,
        branch_mispredicts=0.075 * 0.9, memory_bound=0.28, core_bound=0.14, itlb_miss=(15 * 650 + 100 * 50) / C,
        icache_miss=(15 * 1970 + 100 * 130) / C, mispredict_flush=0.045, ooo_flush=0.005, static_predictor_flush=0.0085,
        indirect_branch=19 / 90, push_branch=6 / 90, pop_branch=3.7 / 90, other_branch=61.3 / 90, nuke_flush=0.41,
        other_flush=0.59, sync_stall=0.0043, rob_stall=0.047, pc_buffer_stall=0.0053, save_op_queue_stall=0.0059,
        register_tag_stall=0.00199, divider=0.011, fsu_stall=0.023, ports_utilization=0.106, l1_bound=0.08,
        l2_bound=0.08, l3_or_dram_bound=0.09, store_bound=0.03)))
    assert [(rows[name]["depth"], rows[name]["of"]) for name in ("backend_bound", "memory_bound", "pop_branch")] == [
        (0, "slots"), (1, "cycles"), (2, "parent")]
    finding = findings(diagnose(n, "--cpu", "hip08"))["backend_bound"]
    assert "Memory bound 28.0%, then L3 or DRAM bound 9.0%" in finding["message"]
    assert "-M bandwidth" in finding["advice"]


@pytest.mark.parametrize("cpu, width, frontend_flushes, backend_flushes, erratum", [
    ("hip09", 6, 0, 0, 0), ("arm", 7, 0, 0, 0), ("neoverse-v1", 8, 4, 0, 0), ("neoverse-v2", 8, 1, 3, 0),
    ("neoverse-n2", 5, 1, 3, 0), ("neoverse-n2-r0p0", 5, 1, 3, C)])
def test_arm_slots(cpu, width, frontend_flushes, backend_flushes, erratum):
    fe, be, retired, flushes, slots = 1_400_000, 2_100_000, 0.9, 0.003, width * C
    issued = 1 - (fe + be - erratum) / slots
    backend = be / slots - backend_flushes * flushes
    check_tree(cpu, {0x11: C, 0x3E: fe, 0x3D: be, 0x3F: fe + be, 0x3A: 900_000, 0x3B: C, 0x10: 3000, 0x24: 400_000,
                     0x4005: 100_000},
               with_remainders(dict(
                   frontend_bound=(fe - erratum) / slots - frontend_flushes * flushes, backend_bound=backend,
                   retiring=retired * issued, memory_bound=backend / 4,
                   bad_speculation=(1 - retired) * issued + (frontend_flushes + backend_flushes) * flushes)),
               *(["--slots", width] if cpu == "arm" else []))


def test_neoverse_n1():
    rows = check_tree("neoverse-n1", {0x11: C, 0x23: 120_000, 0x24: 530_000},
                      dict(frontend_bound=0.12, backend_bound=0.53))
    assert rows["backend_bound"]["of"] == "cycles"


@pytest.mark.parametrize("cpu, width, starved, resync", [
    ("zen4", 6, 0x1060001A0, 0x96), ("zen5", 8, 0x1080001A0, 0x19F)])
def test_zen(cpu, width, starved, resync):
    slots = width * C
    check_tree(cpu, {0x76: C, 0x1000001A0: 900_000, starved: 70_000, 0x100001EA0: 2_300_000, 0x1000060A0: 500_000,
                     0x7AA: 2_200_000, 0xC1: 1_900_000, 0x1000000C2: 190_000, 0xC3: 8000, resync: 2000, 0x2D6: 600_000,
                     0xA2D6: 450_000},
               with_remainders(dict(
                   frontend_bound=900_000 / slots, bad_speculation=300_000 / slots, backend_bound=2_300_000 / slots,
                   retiring=1_900_000 / slots, smt_contention=500_000 / slots, fetch_latency=0.07,
                   branch_mispredicts=240_000 / slots, memory_bound=0.75 * 2_300_000 / slots,
                   heavy_operations=190_000 / slots)))


INTEL_STALLS = {0xC5: 6000, 0x010401C3: 2000, 0x140014A3: 210_000, 0x040004A3: 330_000, 0x02A6: 90_000, 0x04A6: 130_000}


def intel_memory(backend, retiring):
    return backend * (210_000 + 17_000) / (330_000 + 90_000 + retiring * 130_000 + 17_000)


@pytest.mark.parametrize("counts, clocks, recovery", [
    ({0x010D: 20_000}, C, 20_000), ({0x20010D: 20_000, 0x023C: 600, 0x013C: 1000}, 0.8 * C, 10_000)])
def test_skylake(counts, clocks, recovery):
    slots = 4 * clocks
    frontend, bad, retiring = 600_000 / slots, (200_000 + 4 * recovery) / slots, 1_500_000 / slots
    backend = 1 - frontend - bad - retiring
    check_tree("skylake", {0x3C: C, 0xC0: 1_450_000, 0x019C: 600_000, 0x0400019C: 80_000, 0x010E: 1_700_000,
                           0x02C2: 1_500_000, 0x04C2: 110_000, 0x40A6: 17_000, **INTEL_STALLS, **counts},
               with_remainders(dict(
                   frontend_bound=frontend, bad_speculation=bad, retiring=retiring, backend_bound=backend,
                   fetch_latency=320_000 / slots, branch_mispredicts=0.75 * bad, heavy_operations=160_000 / slots,
                   memory_bound=intel_memory(backend, retiring))))


REGISTER = {0x0400: 5_100_000, 0x8000: 2 * C, 0x8100: C // 2, 0x8200: C, 0x8300: 3 * C // 2}


def test_icelake():
    frontend, backend = 0.2 - 0.01, 0.3 + 0.005
    bad = 1 - frontend - backend - 0.4
    check_tree("icelake", {**REGISTER, **INTEL_STALLS, 0x100D: 51_000, 0x0104010D: 5100, 0x0500019C: 102_000,
                           0x020040A6: 17_000},
               with_remainders(dict(
                   frontend_bound=frontend, backend_bound=backend, retiring=0.4, bad_speculation=bad,
                   fetch_latency=0.09, branch_mispredicts=0.75 * bad, memory_bound=intel_memory(backend, 0.4))))


def test_sapphire_rapids():
    check_tree("sapphirerapids", {**REGISTER, 0x10AD: 51_000, 0x8400: 250_000, 0x8500: 400_000, 0x8600: 600_000,
                                  0x8700: 1_100_000},
               with_remainders(dict(frontend_bound=0.19, backend_bound=0.3, retiring=0.4, bad_speculation=0.11,
                                    heavy_operations=0.05, branch_mispredicts=0.08, fetch_latency=0.11,
                                    memory_bound=0.22)))


@pytest.mark.parametrize("cpu, backend, frontend", [("neoverse-n1", 0x24, 0x23), ("zen4", 0x100001EA0, 0x1000001A0),
                                                    ("generic", "stalled-cycles-backend", "stalled-cycles-frontend")])
def test_the_backends_share_of_stalls(cpu, backend, frontend):
    assert metrics(diagnose({backend: 900, frontend: 100}, "--cpu", cpu))["backend_stall_share"] == 0.9


def test_miss_rates():
    found = metrics(diagnose({"l1d_cache": 1000, "l1d_cache_refill": 52, "l2d_cache": 400, "l2d_cache_refill": 100,
                              "l3d_cache": 100, "l3d_cache_refill": 70, "l1d_tlb": 900, "l1d_tlb_refill": 9,
                              "br_retired": 500, "br_mis_pred_retired": 10}))
    assert found == pytest.approx(dict(l1d_miss_rate=0.052, l2_miss_rate=0.25, l3_miss_rate=0.7, dtlb_miss_rate=0.01,
                                       branch_miss_rate=0.02))


@pytest.mark.parametrize("metric, event, base, verdicts", [
    ("ipc", "instructions", "cycles", {1_510_000: "healthy", 1_500_000: "warning", C: "warning", 990_000: "severe"}),
    ("l1d_miss_rate", "l1d_cache_refill", "l1d_cache", {29_000: "healthy", 30_000: "warning", 100_000: "warning",
                                                        101_000: "severe"}),
    ("mispredicts_per_instruction", "branch-misses", "instructions", {990: "healthy", 1000: "warning",
                                                                      10_000: "warning", 10_100: "severe"})])
def test_health_limits(metric, event, base, verdicts):
    for count, verdict in verdicts.items():
        rows = diagnose({base: C, event: count})["tables"]["metrics"]
        assert [row["verdict"] for row in rows if row["metric"] == metric] == [verdict]


@pytest.mark.parametrize("backend, frontend, severity", [
    (1_170_000, 20_000, None), (1_180_000, 20_000, "severe"), (1_900_000, 100_000, "warning"),
    (1_590_000, 410_000, None)])
def test_the_share_of_stalls_counts_only_if_a_fifth_of_the_slots_stall(backend, frontend, severity):
    document = diagnose({"cycles": C, "stall_slot_backend": backend, "stall_slot_frontend": frontend}, "--cpu", "hip09")
    assert findings(document).get("backend_stalls", {}).get("severity") == severity
    assert metrics(document)["stalled_slots"] == pytest.approx((backend + frontend) / 6 / C)


def test_a_heavy_frontend_leads_on_to_cache_tlb_and_decode():
    counts = {"cycles": C, "stall_slot_backend": 100_000, "stall_slot_frontend": 3 * C}
    for arguments, name in [(["--cpu", "hip09"], "frontend_bound"), ([], "frontend_stalls")]:
        advice = findings(diagnose(counts, *arguments))[name]["advice"]
        assert all(word in advice for word in ("instruction cache", "iTLB", "decode", "-M frontend"))


def test_counts_that_cannot_fit_the_named_core_are_called_out():
    counts = {"cycles": C, "stall_slot_backend": 6 * C, "stall_slot_frontend": C}
    assert "wrong_core" in findings(diagnose(counts, "--cpu", "neoverse-n2"))
    assert "wrong_core" not in findings(diagnose(counts, "--cpu", "neoverse-v1"))


def test_a_user_can_override_the_limits():
    counts = {"cycles": C, "instructions": 1_730_000, "l2d_cache": 100, "l2d_cache_refill": 60}
    Path("limits").write_text("#\r\ncheck | IPC | below | 3 | 2\r\n  check | l2_miss_rate | above | 50% | -\r\n")
    found = findings(diagnose(counts, "--thresholds", "limits"))
    assert (found["low_ipc"]["severity"], found["l2_miss_rate"]["severity"]) == ("severe", "warning")
    Path("limits").write_text("\ncheck | ipc | below | 1,5 | 1\n")
    assert "line 2" in hotlens("report", "counts.csv", "--thresholds", "limits", status=2).stderr


def test_user_and_kernel_counts_and_kinds_of_core_are_never_mixed():
    assert "ipc" not in metrics(diagnose({"cycles:k": C, "instructions:u": C}))
    rows = diagnose({"cpu_atom/cycles/": C, "cpu_core/cycles/": 2 * C, "cpu_atom/instructions/": C // 2,
                     "cpu_core/instructions/": 6 * C})["tables"]["metrics"]
    assert [(row["scope"], row["value"]) for row in rows] == [("cpu_core", 3), ("cpu_atom", 0.5)]


def test_bandwidth_of_both_hisilicon_generations():
    tables = diagnose({"duration_time": 2 * 10**9, "hisi_sccl1_ddrc0/flux_rd/": 10**8,
                       "hisi_sccl1_ddrc0/event=0x0/": 10**7,
                       "hisi_sccl1_ddrc1/flux_rd/": 2 * 10**8, "hisi_sccl1_ddrc1/flux_wr/": 0,
                       "hisi_sccl11_ddrc0_1/event=0x84/": 10**9, "hisi_sccl11_ddrc0_1/flux_wr/": 10**8,
                       "hisi_sccl11_ddrc0_1/event=0x0/": 7, "hisi_sccl11_l3c0/l3c_hit/": 30,
                       "hisi_sccl11_l3c0/l3c_ref/": 100, "hisi_sccl11_l3c0/dat_access/": 999,
                       "hisi_sccl1_l3c2/rd_hit_cpipe/": 200, "hisi_sccl1_l3c2/wr_hit_cpipe/": 40,
                       "hisi_sccl1_l3c2/rd_cpipe/": 250, "hisi_sccl1_l3c2/wr_cpipe/": 50})["tables"]
    assert [(row["name"], row["read_gb_per_s"], row["write_gb_per_s"]) for row in tables["bandwidth"]] == [
        ("machine", 20.8, 1.76), ("sccl1", 4.8, 0.16), ("hisi_sccl1_ddrc0", 1.6, 0.16), ("hisi_sccl1_ddrc1", 3.2, 0),
        ("sccl11", 16, 1.6), ("hisi_sccl11_ddrc0_1", 16, 1.6)]
    assert [row["hit_rate"] for row in tables["l3_hits"]] == [0.675, 0.8, 0.8, 0.3, 0.3]
    assert "machine-wide" in hotlens("report", "counts.csv").stdout


@pytest.mark.parametrize("line", ["1,024.00 MiB  uncore_imc/cas_count_read/", "16,777,216  unc_m_cas_count.rd",
                                  "1,024.00 MiB  cas_count_read [uncore_imc_3]",
                                  "16,777,216  amd_umc_1/event=0xa,rdwrmask=1/"])
def test_x86_bandwidth_applies_the_line_size_once(line):
    Path("counts").write_text(f" Performance counter stats for 'x':\n\n {line}\n\n 0.5 seconds time elapsed\n")
    total = report(file="counts")["tables"]["bandwidth"][0]
    assert (total["read_bytes"], total["write_bytes"]) == (2**30, None)
    assert total["read_gb_per_s"] == pytest.approx(2**31 / 1e9)
