"""The memory report of SPE, PEBS and IBS files, against arithmetic and perf's own."""

import collections
import random
import re
import struct
from pathlib import Path

import pytest

import perfdata
import spedata as spe
from harness import CORPUS, PERF_NEW, PROGRAMS, build, findings, functions, hotlens, report, run, table
from perfdata import Library
from spedata import Op, Trace

PEBS = CORPUS / "perf" / "x86-pebs-load-latency-data-src-perf5.17.data"
HEAP = 0x50000000
ADVICE = {"huge_pages", "prefetch_or_blocking", "blocking", "numa_placement", "false_sharing", "true_sharing",
          "compute_bound"}


def started(**options):
    library = Library("libwork.so", "first", "second")
    trace = Trace(**options)
    trace.start(100, "work", library)
    trace.map(100, HEAP, 1 << 36, "[heap]")
    return trace, library


def picked(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def advice(*options):
    return ADVICE & set(findings(report("--top", 1, *options)))


def test_latency_and_misses_by_level_function_and_instruction():
    trace, library = started()
    for latency in range(1, 101):
        trace.op(Op(library["first"], address=HEAP, latency=latency, issue=1, source=0))
    trace.op(Op(library["first"] + 4, address=HEAP, events=spe.L2_HIT, latency=20, source=8), count=30)
    trace.op(Op(library["second"], address=HEAP, events=spe.L3_HIT, latency=60, source=11), count=10)
    trace.op(Op(library["second"], address=HEAP, events=spe.DRAM | spe.TLB_WALK, latency=3000, issue=6, translation=81,
                source=14), count=10)
    trace.op(Op(library["second"] + 4, spe.STORE, HEAP, latency=5), count=4)
    trace.op(Op(library["second"] + 8, spe.OTHER, events=spe.RETIRED, latency=7), count=6)
    trace.save()
    tables = report("--mem-mode")["tables"]
    assert "functions" not in tables and functions()["second"]["samples"] == 30
    assert picked(tables["memory_levels"], "operation", "level", "samples", "mean_latency", "p50_latency",
                  "p99_latency") == [
        ("load", "L1", 100, 50.5, 50, 99), ("load", "L2", 30, 20, 20, 20), ("load", "L3", 10, 60, 60, 60),
        ("load", "RAM", 10, 3000, 3000, 3000),
        ("store", "L1", 4, 5, 5, 5), ("other", None, 6, 7, 7, 7)]
    assert picked(tables["memory_caches"], "cache", "hits", "misses")[:4] == [
        ("L1", 100, 50), ("L2", 30, 20), ("LLC", 10, 10), ("TLB", 140, 10)]
    assert picked(tables["memory_functions"], "function", "loads", "stores", "total_latency", "l1_misses") == [
        ("second", 20, 4, 30620, 20), ("first", 130, 0, 5650, 30)]
    assert picked(tables["memory_instructions"], "function", "offset", "samples", "l1_misses", "llc_misses",
                  "tlb_misses", "mean_latency", "mean_issue_latency", "mean_translation_latency") == [
        ("second", "0x8", 20, 20, 10, 10, 1530, 4, 41), ("first", "0x8", 100, 0, 0, 0, 50.5, 1, 1),
        ("first", "0xc", 30, 30, 0, 0, 20, 2, 1), ("second", "0xc", 4, 0, 0, 0, 5, 2, 1)]
    symbols = {name: int(value, 16) for value, _, name in map(str.split, run("nm", library.path).stdout.splitlines())}
    assert tables["memory_instructions"][0]["address"] == hex(symbols["second"] + 8)

    assert len(table("memory_instructions", "--top", 3)) == 3
    assert hotlens("report", "--mem-mode", "--format", "csv").stdout.count("\n") == 5
    text = hotlens("report", "--mem-mode").stdout
    assert re.search(r"load +RAM +10 ", text) and re.search(r"1530.00 .* second\+0x8", text)


def test_a_core_without_data_sources_claims_no_l2():
    trace, library = started(midr=spe.HIP08)
    for events in (spe.L1_HIT, spe.L2_HIT, spe.L3_HIT, spe.DRAM):
        trace.op(Op(library["first"], address=HEAP, events=events, source=8))
    trace.save()
    assert [row["level"] for row in table("memory_levels")] == ["L1", "L1 miss", "L3", "L3 miss"]
    assert picked(table("memory_caches"), "cache", "hits", "misses") == [("L1", 1, 3), ("LLC", 1, 1), ("TLB", 4, 0)]


def test_branches_are_ranked_by_mispredictions():
    trace, library = started(config=spe.TS_ENABLE | spe.BRANCH_FILTER)
    trace.op(Op(library["first"], spe.BRANCH, events=spe.RETIRED | spe.NOT_TAKEN), count=200)
    trace.op(Op(library["second"], spe.BRANCH, events=spe.RETIRED), count=3)
    trace.op(Op(library["second"], spe.BRANCH, events=spe.RETIRED | spe.MISPREDICTED | spe.NOT_TAKEN))
    trace.save()
    assert picked(table("memory_branches"), "function", "samples", "mispredicted", "taken_share") == [
        ("second", 4, 1, 0.75), ("first", 200, 0, 0)]
    assert not advice()


def mapped_program(*flags):
    """data.c with its code mapped, as the loader would, and the addresses of its symbols."""
    program = build("memory/data.c", "-fno-toplevel-reorder", "-Wl,--build-id=0x" + "ab" * 20, *flags)
    bias = 0 if "-no-pie" in flags else 0x20000000
    offset, address, size = (int(field, 16) for field in re.search(
        r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", program).stdout).groups())
    trace = Trace()
    trace.start(100, "work")
    trace.map(100, bias + address & ~0xFFF, (address % 0x1000 + size + 0xFFF) & ~0xFFF, program, offset & ~0xFFF, True,
              b"\xab" * 20)
    lines = run("nm", "--defined-only", program).stdout.splitlines()
    return trace, {name: bias + int(value, 16) for value, _, name in map(str.split, lines)}


@pytest.mark.parametrize("flags", [(), ("-no-pie",)])
def test_data_is_named_by_variable_or_mapping(flags):
    trace, at = mapped_program(*flags)
    trace.map(100, at["large"] + 0x1000 & ~0xFFF, 1 << 20)  # .bss is anonymous memory
    trace.map(100, HEAP, 0x10000, "[heap]")
    trace.map(100, 0x7000_0000, 0x10000)
    trace.map(100, 0x7001_0000, 0x10000, "/srv/index.db")
    places = [at["large"] + 900000, at["digits"] + 4095, at["consumed"], HEAP + 8, 0x7000_0000, 0x7001_0000,
              0x7002_0000, 0xFFFF_0000_1000_0000]
    for i, address in enumerate(places):
        trace.op(Op(at["main"], address=address), count=20 - i)
    trace.map(100, 0x7000_0000, 0x10000, "/srv/later.db")
    trace.op(Op(at["main"], address=0x7000_0000))
    trace.save()
    assert picked(table("memory_data"), "data", "samples", "size") == [
        ("large", 20, 1 << 20), ("digits", 19, 4096), ("consumed", 18, 4), ("[heap]", 17, None),
        ("[anon 0x70000000]", 16, 0x10000), ("index.db", 15, None), ("[unknown]", 14, None), ("[kernel]", 13, None),
        ("later.db", 1, None)]
    assert picked(table("memory_pages", "--top", 1), "address", "samples", "data") == [
        (hex(places[0] & ~0xFFF), 20, "large")]
    [row] = table("memory_instructions")
    assert "the loads" in (PROGRAMS / "memory/data.c").read_text().splitlines()[row["line"] - 1] and table("lines")


@pytest.mark.parametrize("kind, first, second, verdict, data", [
    (spe.STORE, ("counters", 0), ("counters", 8), "false", "counters"),
    (spe.STORE, ("produced", 0), ("consumed", 0), "false", "produced and consumed"),
    (spe.STORE, ("counters", 8), ("counters", 8), "true", "counters"),
    (spe.LOAD, ("counters", 0), ("counters", 8), "read-only", "counters")])
def test_shared_lines_are_told_apart(kind, first, second, verdict, data):
    trace, at = mapped_program()
    trace.thread(100, 101)
    addresses = [at[name] + offset for name, offset in (first, second)]
    trace.op(Op(at["main"], kind, addresses[0], context=100))
    trace.op(Op(at["main"], kind, addresses[1], context=100))  # the first thread sets both up
    for _ in range(30):
        for cpu, address in enumerate(addresses):
            trace.op(Op(at["main"], kind, address, spe.L2_HIT, 100, context=100 + cpu), cpu)
            trace.op(Op(at["main"], spe.STORE, at["large"] + 64 * cpu + 64, context=100 + cpu), cpu)
    trace.save()
    assert picked(table("memory_sharing"), "address", "sharing", "threads", "samples", "data") == [
        (hex(addresses[0] & ~63), verdict, 2, 62, data)]
    assert advice() == ({f"{verdict}_sharing"} if kind == spe.STORE else set())


def test_processes_do_not_share_an_address():
    trace, library = started()
    trace.start(200, "other", library)
    for i in range(40):
        trace.op(Op(library["first"], spe.STORE, HEAP + i % 2 * 8, spe.L2_HIT, context=100 + i % 2 * 100))
    trace.save()
    assert table("memory_sharing") == [] and picked(table("memory_pages"), "pid", "samples") == [(100, 20), (200, 20)]


@pytest.mark.parametrize("events, source, count, expected", [
    (spe.L1_HIT, 0, 50, {"compute_bound"}),
    (spe.L2_HIT, 8, 50, set()),
    (spe.L2_HIT | spe.TLB_WALK, 8, 50, {"huge_pages"}),
    (spe.L3_HIT, 11, 50, {"blocking"}),
    (spe.DRAM, 14, 50, {"prefetch_or_blocking"}),
    (spe.DRAM, 14, 5, set()),
    (spe.DRAM | spe.REMOTE, 13, 50, {"numa_placement", "prefetch_or_blocking"})])
def test_findings_name_the_cure_and_the_instruction(events, source, count, expected):
    trace, library = started()
    trace.op(Op(library["first"], address=HEAP, latency=4, source=0), count=450)
    trace.op(Op(library["second"], address=HEAP, events=events, latency=300, source=source), count=count)
    trace.save()
    found = findings(report())
    assert ADVICE & set(found) == expected
    for id in expected - {"compute_bound"}:
        assert "at second+0x8, and in [heap]" in found[id]["evidence"]


def test_no_loads_at_all_is_compute_bound_unless_they_were_filtered_out():
    for least_latency, expected in [(0, {"compute_bound"}), (100, set())]:
        trace, library = started(config=spe.TS_ENABLE, least_latency=least_latency)
        trace.op(Op(library["first"], spe.OTHER, events=spe.RETIRED), count=200)
        trace.save()
        assert advice() == expected and ("selective_sampling" in findings(report())) == bool(least_latency)


def test_hot_addresses_outlast_any_number_of_cold_ones():
    trace, library = started(cpus=1, config=spe.LOAD_FILTER)
    before, after = Op(library["first"], address=0x1122334455).packets().split(struct.pack("<Q", 0x1122334455))
    pages = [0 if i % 100 == 0 else i for i in range(200000)]
    trace.rings[0] = [before + struct.pack("<Q", HEAP + 4096 * page) + after for page in pages]
    trace.save()
    document = report("--mem-mode", "--top", 1)
    assert picked(document["tables"]["memory_pages"], "address", "samples") == [(hex(HEAP), 2000)]
    assert picked(document["tables"]["memory_data"], "data", "samples") == [("[heap]", 200000)]
    assert document["meta"]["memory_page_error"] == 1 and "approximate_addresses" in findings(document)


@pytest.mark.skipif(not PEBS.exists() or not PERF_NEW, reason="needs the corpus and perf 7")
def test_pebs_agrees_with_perfs_memory_report():
    def perf(*keys):
        text = run(PERF_NEW, "report", "-f", "--mem-mode", "--stdio", "-n", "-t", "|",
                   "--sort", ",".join(keys), "-i", PEBS).stdout
        return [[field.strip() for field in line.split("|")] for line in text.splitlines() if line[:1] not in ("#", "")]

    tables = report("--mem-mode", file=PEBS)["tables"]
    names = {"LFB/MAB hit": "fill buffer", "L1 hit": "L1", "L2 hit": "L2", "L3 hit": "L3"}
    assert {row["level"]: (f"{row['latency_share']:.2%}", str(row["samples"])) for row in tables["memory_levels"]} == {
        names[level]: (share, samples) for share, samples, level in perf("mem")}
    assert sorted(picked(tables["memory_instructions"], "total_latency", "level", "tlb_misses", "snoops")) == sorted(
        (int(weight), names[level], "miss" in tlb, snoop != "None")
        for _, _, weight, level, tlb, snoop in perf("local_weight", "mem", "tlb", "snoop"))
    pages = collections.Counter(hex(int(line.split()[0], 16) & ~0xFFF) for line in
                                run(PERF_NEW, "script", "-f", "-F", "addr", "-i", PEBS).stdout.splitlines())
    assert dict(picked(tables["memory_pages"], "address", "samples")) == pages
    assert "64 cycles or more" in findings(report(file=PEBS))["selective_sampling"]["message"]

    arguments = ["script", "-f", "-F", "tid,addr,weight,ins_lat,ip", "-i", PEBS]
    assert hotlens(*arguments).stdout.split() == run(PERF_NEW, *arguments).stdout.split()


def data_source(op, level=0, number=0, remote=0, snoop=0, tlb=0):
    return op | level << 5 | snoop << 19 | tlb << 26 | number << 33 | remote << 37


def sampled_accesses(name, config, samples):
    """A pipe of (instruction, address, weight, data_src) samples, with the library of `started`."""
    layout = perfdata.IP | perfdata.TID | 1 << 3 | 1 << 15 | 1 << 24
    attr = struct.pack("<IIQQQQQ", 11, 128, config, 16, layout, 0, 1 << 15).ljust(128, b"\0")
    records = [perfdata.record(64, attr + struct.pack("<Q", 1)),
               perfdata.record(78, struct.pack("<QQ", 2, 1) + perfdata.padded(name))]
    records += [perfdata.record(9, struct.pack("<QiiQQQ", ip, 100, 100 + i % 2, *rest), perfdata.USER)
                for i, (ip, *rest) in enumerate(samples)]
    Path("hotlens.data").write_bytes(b"PERFILE2" + struct.pack("<Q", 16) + b"".join(records))


def test_a_few_timed_loads_are_not_taken_for_ibs():
    trace, library = started()
    trace.op(Op(library["first"], address=HEAP, latency=5, source=0), count=3)
    trace.save()
    assert "partial_latency" not in findings(report("--mem-mode"))


def test_ibs_times_only_misses_and_samples_every_operation():
    hit, ram = data_source(2, 0x0A, 1, tlb=0x0A), data_source(2, 0x82, 13, tlb=0x14)
    other, far = data_source(1, 1, 15), data_source(2, 0x02, 11, remote=1, snoop=0x10)
    sampled_accesses("ibs_op//", 0, [(0x1000, HEAP, 0, hit)] * 980 + [(0x1000, HEAP, 400 | 420 << 32, ram)] * 20 +
                     [(0x2000, 0, 0, other)] * 50 + [(0x3000, HEAP + 64, 900, far)])
    assert picked(table("memory_levels"), "operation", "level", "samples", "mean_latency") == [
        ("load", "L1", 980, None), ("load", "RAM", 20, 400), ("load", "remote cache", 1, 900),
        ("other", None, 50, None)]
    assert picked(table("memory_instructions"), "address", "l1_misses", "llc_misses", "tlb_misses", "hitm",
                  "remote") == [
        ("0x1000", 20, 20, 20, None, 0), ("0x3000", 1, 1, None, 1, 1)]
    assert "partial_latency" in findings(report()) and not advice()


def test_modified_lines_show_false_sharing_without_stores():
    hitm = data_source(2, 0x42, 3, snoop=0x10)
    sampled_accesses("cpu/mem-loads/P", 0x1CD, [(0x1000, HEAP + i % 2 * 16, 150, hitm) for i in range(40)])
    assert picked(table("memory_sharing"), "sharing", "offsets", "hitm") == [("false", "0,16", 40)]
    assert advice() == {"false_sharing"}


def test_amds_other_cores_are_not_another_node():
    near, far = (data_source(2, 0x402, 11, remote=1) | hops << 43 for hops in (1, 2))
    shared_ram = data_source(2, 0x82, 13, snoop=4)
    sampled_accesses("ibs_op//", 0, [(0x1000, HEAP, 100, source) for source in (near, far, shared_ram)])
    assert picked(table("memory_levels"), "level", "remote", "snoops") == [
        ("peer cache", 0, 1), ("RAM", 0, 0), ("remote cache", 1, 1)]


def test_an_e_cores_stores_come_described_as_loads():
    sampled_accesses("cpu_atom/mem-stores/pp", 0x6D0, [(0x1000, HEAP, 9, data_source(2, 0x0A, 1))])
    assert picked(table("memory_levels"), "operation", "level") == [("store", "L1")]


def test_a_shared_line_from_remote_ram_is_no_cache_hit_before_skylake():
    sampled_accesses("cpu/mem-loads/P", 0x1CD, [(0x1000, HEAP, 300, data_source(2, 0x102, 3, remote=1, snoop=4))])
    assert picked(table("memory_levels"), "level", "snoops") == [("remote RAM", 0)]


def test_old_kernels_give_levels_as_bits():
    bits = {0x0A: "L1", 0x12: "fill buffer", 0x0C: "L1 miss", 0x22: "L2", 0x42: "L3", 0x44: "L3 miss", 0x82: "RAM",
            0x402: "remote cache", 0x102: "remote RAM", 0x1002: "I/O"}
    order = random.Random(1).sample(list(bits), len(bits))
    sampled_accesses("cpu/mem-loads/P", 0x1CD, [(0x1000, HEAP, level, data_source(2, level)) for level in order])
    assert picked(table("memory_levels"), "total_latency", "level") == list(bits.items())


def test_mem_mode_refuses_a_file_without_memory_samples():
    recording = perfdata.Recording()
    recording.sample(1, [0x1000])
    recording.save()
    assert "no memory samples" in hotlens("report", "--mem-mode", status=1).stderr
    assert not [name for name in report()["tables"] if name.startswith("memory")]
