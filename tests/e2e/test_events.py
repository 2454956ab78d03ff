"""perf's event syntax, the CPU models' encodings, and the groups that metrics are counted in."""

import json
import os
import platform
import shutil
from pathlib import Path

import pytest

from harness import hotlens, report, run, table
from pmutree import TOPDOWN, X86_FORMAT, Tree

# From the Arm Architecture Reference Manual.
ARM_COMMON = dict(
    cpu_cycles=0x11, inst_retired=0x08, inst_spec=0x1B, op_retired=0x3A, op_spec=0x3B, stall=0x3C, stall_slot=0x3F,
    stall_slot_backend=0x3D, stall_slot_frontend=0x3E, stall_frontend=0x23, stall_backend=0x24,
    stall_backend_mem=0x4005, br_retired=0x21, br_pred=0x12, l1d_cache=0x04, l1d_cache_refill=0x03, l2d_cache=0x16,
    l2d_cache_refill=0x17, l3d_cache=0x2B, l3d_cache_refill=0x2A, l3d_cache_allocate=0x29, ll_cache=0x32,
    ll_cache_miss=0x33, ll_cache_rd=0x36, ll_cache_miss_rd=0x37, br_mis_pred=0x10, br_mis_pred_retired=0x22,
    remote_access=0x31, l1d_tlb=0x25, l1d_tlb_refill=0x05, l2d_tlb=0x2F, l2d_tlb_refill=0x2D, dtlb_walk=0x34,
    itlb_walk=0x35, l1i_tlb=0x26, l1i_tlb_refill=0x02, l2i_tlb=0x30, l2i_tlb_refill=0x2E, l1i_cache=0x14,
    l1i_cache_refill=0x01, l2i_cache=0x27, l2i_cache_refill=0x28, mem_access=0x13, bus_access=0x19, memory_error=0x1A,
    bus_cycles=0x1D)


def events(*arguments, tree=None):
    return json.loads(hotlens("events", "--format", "json", *arguments, env=tree and tree.env).stdout)


def encodings(tree, *arguments):
    return [(row["event"], row["type"], row["config"] and int(row["config"], 16), row["group"], row["cpus"])
            for row in events(*arguments, tree=tree)["tables"]["encodings"]]


def groups(*arguments, tree=None):
    found = {}
    for row in events(*arguments, tree=tree)["tables"]["groups"]:
        found.setdefault(row["group"], []).append(row["event"])
    return list(found.values())


def test_lists_every_arm_common_event_with_its_code_and_meaning():
    rows = events("--cpu", "neoverse-v2")["tables"]["events"]
    assert {row["event"]: int(row["encoding"], 16) for row in rows} == ARM_COMMON
    assert all(row["meaning"] for row in rows)


def test_searches_names_and_meanings():
    assert [row["event"] for row in events("--cpu", "n1", "refills", "l2d*")["tables"]["events"]] == [
        "l2d_cache_refill", "l2d_tlb_refill"]


@pytest.mark.parametrize("wrong, right", [("l1d_cach_refil", "l1d_cache_refill"), ("instrctions", "instructions"),
                                          ("page-fualts", "page-faults"), ("L1-dcache-load-miss", "load-misses")])
def test_a_misspelt_name_gets_the_nearest(wrong, right):
    for command in ("stat", "record"):
        assert f"{right}?" in hotlens(command, "-e", wrong, "true", status=125).stderr


def test_terms_fill_the_bits_that_sysfs_names():
    tree = Tree().x86("AuthenticAMD", 25, 17).pmu("cpu", 4, {**X86_FORMAT, "event": "config:0-7,32-35"},
                                                  {"mem-loads": "event=0xcd,umask=0x1,ldlat=3"})
    rows = events("-e", "cpu/event=0x1a0,umask=1,cmask=6,name=mine/u,cpu/mem-loads,ldlat=30/pp,r1c2,ex_ret_ops:k",
                  tree=tree)["tables"]["encodings"]
    assert [(row["event"], row["type"], row["config"], row["config1"]) for row in rows] == [
        ("mine", 4, "0x1060001a0", None), ("cpu/mem-loads,ldlat=30/pp", 4, "0x1cd", "0x1e"), ("r1c2", 4, "0x1c2", None),
        ("ex_ret_ops:k", 4, "0xc1", None)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="libpfm4 holds only its own architecture's events")
def test_the_makers_names_come_from_libpfm():
    tree = Tree().x86("GenuineIntel", 6, 0x55).pmu("cpu", 4, X86_FORMAT)
    rows = encodings(tree, "-e", "mem_inst_retired.all_loads:pp,cpu/L1D.REPLACEMENT/,cycle_activity.stalls_l3_miss")
    assert [row[1:3] for row in rows] == [(4, 0x81D0), (4, 0x0151), (4, 0x060006A3)]  # from Intel's event lists
    assert "all_loads?" in hotlens("events", "-e", "mem_inst_retired.all_lods", env=tree.env, status=2).stderr
    assert [row["encoding"] for row in events("--cpu", "skylake", "l1d.replacement")["tables"]["events"]] == ["0x151"]


def test_the_default_holds_the_whole_health_check():
    counted = sum(groups("--cpu", "neoverse-v2", "-M", "default"), [])
    assert {"l2d_cache_refill", "ll_cache_miss_rd", "l1d_tlb_refill", "br_retired"} <= set(counted)


@pytest.mark.parametrize("text, complaint", [
    ("cpu/umask=0x100/", "8 bits"), ("cpu/umsak=1/", "did you mean umask?"), ("cpu/event=x/", "not a number"),
    ("cpu/event=1", "missing"), ("{cycles,instructions", "write a group"), ("cycles:z", "modifiers"),
    ("cycles,", "''")])
def test_bad_syntax_is_explained(text, complaint):
    assert complaint in hotlens("events", "-e", text, env=Tree().pmu("cpu", 4, X86_FORMAT).env, status=2).stderr


def test_an_arm_event_that_sysfs_does_not_list_is_absent_not_zero():
    tree = Tree().arm(0x410FD0C0, {"l1d_cache": 4})
    rows = events("-e", "L1D_CACHE,l1d_cache/period=9/u,stall_slot,cycles", tree=tree)["tables"]["encodings"]
    assert [(row["type"], row["config"]) for row in rows] == [(10, "0x4"), (10, "0x4"), (None, None), (0, "0x0")]
    assert "does not implement" in rows[2]["problem"]


def test_a_hybrid_cpu_has_each_event_and_group_on_both_kinds_of_core():
    tree = Tree().x86("GenuineIntel", 6, 0x97)
    tree.pmu("cpu_core", 4, X86_FORMAT, TOPDOWN, cpus="0-1").pmu("cpu_atom", 8, X86_FORMAT, cpus="2-3")
    assert encodings(tree, "-e", "{cycles,instructions}:u,slots,cpu_atom/r3c/") == [
        ("cpu_core/cycles/u", 0, 4 << 32, 1, "0,1"), ("cpu_core/instructions/u", 0, 4 << 32 | 1, 1, "0,1"),
        ("cpu_atom/cycles/u", 0, 8 << 32, 3, "2,3"), ("cpu_atom/instructions/u", 0, 8 << 32 | 1, 3, "2,3"),
        ("cpu_core/slots/", 4, 0x400, None, "0,1"), ("cpu_atom/r3c/", 8, 0x3C, None, "2,3")]


def test_a_pattern_or_a_stem_takes_every_instance():
    tree = Tree()
    for number in (0, 2, 10):
        tree.pmu(f"uncore_imc_{number}", 20 + number, X86_FORMAT, {"cas_count_read": "event=0x04,umask=0x0f"},
                 cpumask="0,16")
    expected = [(f"uncore_imc_{number}/cas_count_read/", 20 + number, 0xF04, None, "0,16") for number in (0, 2, 10)]
    for text in ("uncore_imc/cas_count_read/", "imc/cas_count_read/", "uncore_imc_*/cas_count_read/", "cas_count_read"):
        assert encodings(tree, "-e", text) == expected


def test_tracepoints_take_patterns():
    tree = Tree()
    for number, name in enumerate(["sched/sched_switch", "sched/sched_wakeup", "irq/softirq_entry"]):
        tree.write(f"sys/kernel/tracing/events/{name}/id", 300 + number)
    assert [row[:3] for row in encodings(tree, "-e", "sched:sched_*")] == [
        ("sched:sched_switch", 2, 300), ("sched:sched_wakeup", 2, 301)]
    assert "sched:sched_switch?" in hotlens("events", "-e", "sched:sched_swich", env=tree.env, status=2).stderr


def test_bandwidth_finds_each_generation_by_its_names():
    tree = Tree()
    field = {"event": "config:0-7"}
    tree.pmu("hisi_sccl1_ddrc0", 20, field, {"flux_rd": "config=0x01", "flux_wr": "config=0x00"}, cpumask=0)
    tree.pmu("hisi_sccl3_ddrc2_1", 21, field, {"flux_rd": "config=0x84", "flux_wr": "config=0x83"}, cpumask=24)
    tree.pmu("hisi_sccl3_l3c0", 22, field, {"l3c_hit": "config=0x48", "l3c_ref": "config=0xb8"}, cpumask=24)
    tree.pmu("amd_umc_0", 23, {**field, "rdwrmask": "config:8-9"}, cpumask=0)
    assert [row[1:3] + row[4:] for row in encodings(tree, "-M", "bandwidth")] == [
        (23, 0x10A, "0"), (23, 0x20A, "0"), (20, 1, "0"), (20, 0, "0"), (21, 0x84, "24"), (21, 0x83, "24"),
        (22, 0x48, "24"), (22, 0xB8, "24")]


def test_granite_rapids_counts_each_half_of_a_channel():
    aliases = {f"cas_count_{way}_sch{half}": f"event={5 + half},umask={mask}"
               for way, mask in (("read", 0xCF), ("write", 0xF0)) for half in (0, 1)}
    tree = Tree().pmu("uncore_imc_0", 20, X86_FORMAT, aliases, cpumask=0)
    assert [row[2] for row in encodings(tree, "-M", "bandwidth")] == [0xCF05, 0xCF06, 0xF005, 0xF006]
    lines = [f"{2**i}.00 MiB uncore_imc_0/{name}/" for i, name in enumerate(aliases)]
    Path("counts").write_text("\n".join(["Performance counter stats for x:", *lines, "1.0 seconds time elapsed"]))
    total = report(file="counts")["tables"]["bandwidth"][0]
    assert (total["read_bytes"], total["write_bytes"]) == (3 << 20, 12 << 20)


@pytest.mark.parametrize("cpu, core", [
    (0x481FD010, "hip08"), (0x480FD020, "hip09"), (0x480FD060, "arm"), (0x413FD0C1, "neoverse-n1"),
    (0x410FD492, "neoverse-n2-r0p0"), (0x6D0FD490, "neoverse-n2-r0p0"), (0x410FD493, "neoverse-n2"),
    (0x411FD401, "neoverse-v1"), (0x410FD4F0, "neoverse-v2"), (("AuthenticAMD", 25, 0x11), "zen4"),
    (("AuthenticAMD", 25, 0xA0), "zen4"), (("AuthenticAMD", 25, 0x01), "generic"),
    (("AuthenticAMD", 25, 0x50), "generic"),
    (("AuthenticAMD", 26, 2), "zen5"), (("GenuineIntel", 6, 0x55), "skylake"), (("GenuineIntel", 6, 0x9E), "skylake"),
    (("GenuineIntel", 6, 0x6A), "icelake"), (("GenuineIntel", 6, 0x8C), "icelake"),
    (("GenuineIntel", 6, 0x8F), "sapphirerapids"), (("GenuineIntel", 6, 0xAD), "sapphirerapids"),
    (("GenuineIntel", 6, 0x3F), "intel")])
def test_identifies_the_core(cpu, core):
    tree = Tree().x86(*cpu) if isinstance(cpu, tuple) else Tree().arm(cpu, {})
    assert events(tree=tree)["meta"]["core"] == core


def test_the_events_of_a_ratio_share_a_group_that_fits():
    found = groups("--cpu", "neoverse-v2", "-M", "all")
    assert all(len(group) <= 6 for group in found)
    for ratio in (["cycles", "instructions"], ["l1d_cache", "l1d_cache_refill"], ["branch-misses", "instructions"],
                  ["stall_slot_backend", "stall_slot_frontend", "cycles"], ["br_mis_pred_retired", "br_retired"],
                  ["op_retired", "op_spec", "stall_slot", "cycles", "branch-misses"]):
        assert any(set(ratio) <= set(group) for group in found), ratio


@pytest.mark.parametrize("cpu", ["icelake", "sapphirerapids"])
def test_slots_leads_every_group_of_topdown_events(cpu):
    led = [group for group in groups("--cpu", cpu, "-M", "all") if "topdown-retiring" in group]
    assert led and all(group[0] == "slots" for group in led)


@pytest.mark.skipif(not os.access("/sys/kernel/tracing/events/sched", os.R_OK), reason="cannot read tracefs")
def test_a_recorded_tracepoint_keeps_its_fields_for_us_and_for_perf():
    hotlens("record", "-e", "sched:sched_process_exec", "--", "env", "/bin/true")
    assert "filename=/bin/true" in hotlens("script").stdout
    assert not shutil.which("perf") or "filename=/bin/true" in run("perf", "script", "-i", "hotlens.data").stdout


def test_record_takes_groups_and_rates_of_its_own():
    hotlens("record", "-e", "{cpu-clock/period=200000,name=tick/,page-faults/period=2/}:u", "--", "sh", "-c",
            "i=0; while [ $i -lt 5000 ]; do i=$((i + 1)); done")
    rows = table("events")
    assert [(row["event"], row["total"] / row["samples"]) for row in rows] == [
        ("tick", 200000), ("page-faults/period=2/u", 2)]
