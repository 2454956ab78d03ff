"""Decoding Arm SPE: real buffers against their listings, and generated files against perf 7 and arithmetic."""

import csv
import random
import re
from pathlib import Path

import pytest

import spedata as spe
from harness import CORPUS, PERF_NEW, findings, functions, hotlens, report, run, stacks, table
from perfdata import Library
from spedata import Op, Trace

FOLDER = CORPUS / "perf"
needs_corpus = pytest.mark.skipif(not FOLDER.exists(), reason="there is no corpus beside the checkout")
needs_perf = pytest.mark.skipif(not PERF_NEW, reason="needs perf 7")


def records(file="hotlens.data", *options):
    """What `script` prints of each record."""
    lines = hotlens("script", file, "--ns", "-F", "tid,time,access,ip", *options).stdout.splitlines()
    return [{"tid": int(words[0]), "time": int(words[1].replace(".", "")[:-1]), "op": words[2],
             "pc": int(words[-1], 16), "names": set() if "=" in words[-2] else set(words[-2].split(",")),
             **dict(word.split("=") for word in words if "=" in word)} for words in map(str.split, lines)]


def listed_records(path):
    found = [{"tid": -1, "time": 0}]
    for name, rest in re.findall(r"^\.  \w+:  .{48}(\S+) ?(.*)$", path.read_text(), re.MULTILINE):
        words, this = rest.split(), found[-1]
        if name in ("PC", "TGT", "VA"):
            address = int(words[0], 16)
            address |= 0xFF << 56 if address >> 52 == 0xF else 0
            this.update({"pc": address} if name == "PC" else {"target" if name == "TGT" else "addr": hex(address)})
        elif name == "LAT":
            this[{"TOT": "latency", "ISSUE": "issue", "XLAT": "translation"}[words[1]]] = words[0]
        elif name in ("LD", "ST", "B"):
            this["op"] = {"LD": "load", "ST": "store", "B": "branch"}[name]
        elif name in ("TS", "END"):
            this["time"] = int(rest or 0)
            found.append({"tid": -1, "time": 0})
        elif name != "PAD":
            this.update({"EV": lambda: {"names": set(words)}, "CONTEXT": lambda: {"tid": int(words[0], 16)},
                         "DATA-SOURCE": lambda: {"source": rest}}[name]())
    return found[:-1]


@needs_corpus
@pytest.mark.parametrize("name, count", [("el2-load-and-branch", 2), ("hiperf-48-byte-records", 4),
                                         ("wperf-branch-ts0", 1), ("wperf-branch-ts1", 1)])
def test_real_buffers_decode_to_their_listed_packets(name, count):
    expected = listed_records(FOLDER / f"spe-{name}.perf6.1-packets.txt")
    found = [{key: value for key, value in this.items() if key not in ("data", "level", "events")}
             for this in records(FOLDER / f"spe-{name}.spe")]
    assert len(expected) == count and found == expected
    meta = report(file=FOLDER / f"spe-{name}.spe")["meta"]
    assert (meta["samples"], meta["spe_invalid_packets"]) == (count, 0)


@needs_corpus
@pytest.mark.parametrize("name", ["spe-wperf-branch-ts0", "spe-wperf-branch-ts1"])
def test_real_buffers_agree_with_arms_parser(name):
    [row] = csv.DictReader((FOLDER / f"{name}.expected.csv").open())
    [found] = records(FOLDER / f"{name}.spe")
    assert (found["op"], hex(found["pc"]), found["names"], found["issue"], found["latency"], found["target"],
            found["time"]) == ("branch", row["pc"], {row["event"]}, row["issue_lat"], row["total_lat"], row["br_tgt"],
                               int(row["ts"]))


def random_trace(midr, version, count):
    """Two processes that trade CPUs, with every kind of operation."""
    chance = random.Random(midr + version)
    library = Library("libwork.so", "first", "second")
    trace = Trace(midr, version, cpus=3, config=spe.TS_ENABLE, piece_records=300)
    for pid in (100, 200):
        trace.start(pid, f"work{pid}", library)
    for cpu in range(3):
        trace.switch(cpu, 100, whole_cpu=True)
    levels = [(spe.L1_HIT, 0), (spe.L2_HIT, 8), (spe.L3_HIT, 11), (spe.DRAM, 14), (spe.DRAM | spe.REMOTE, 13)]
    for _ in range(count):
        cpu = chance.randrange(3)
        if chance.random() < 0.02:
            trace.switch(cpu, chance.choice([100, 200]), whole_cpu=True)
        kind = chance.choice([spe.LOAD, spe.LOAD, spe.STORE, spe.BRANCH, spe.OTHER])
        events, source = chance.choice(levels)
        events |= spe.TLB_WALK * (chance.random() < 0.1)
        if kind in (spe.BRANCH, spe.OTHER):
            events = spe.RETIRED | (chance.choice([0, spe.NOT_TAKEN, spe.MISPREDICTED]) if kind == spe.BRANCH else 0)
        in_kernel = kind != spe.BRANCH and chance.random() < 0.1
        pc = 0xFFFF800008000000 if in_kernel else library[chance.choice(["first", "second"])]
        address = chance.getrandbits(40) | (0xFFFF << 48 if in_kernel else 0)
        trace.op(Op(pc + 4 * chance.randrange(8), kind, 0 if kind == spe.OTHER else address, events,
                    chance.randrange(1, 4096), source=source if kind == spe.LOAD else None), cpu)
    return trace


@needs_perf
@pytest.mark.parametrize("midr, version", [(spe.HIP08, 1), (spe.HIP08, 2), (spe.NEOVERSE_N1, 1), (spe.NEOVERSE_N1, 2)])
def test_every_record_agrees_with_perf(midr, version):
    random_trace(midr, version, 3000).save()
    ours = records()
    script = [PERF_NEW, "script", "-f", "-i", "hotlens.data", "--ns"]
    lines = run(*script, "--itrace=i1i", "-F", "tid,time,addr,weight,ip").stdout.splitlines()
    theirs = [(int(tid), int(time.replace(".", "")[:-1]), int(pc, 16), int(address, 16), int(weight))
              for tid, time, address, weight, pc in map(str.split, lines)]
    assert len(theirs) == 3000
    assert [(this["tid"], this["time"], this["pc"], int(this.get("target", "0"), 16), int(this["latency"]))
            for this in ours] == theirs

    # That address was a branch's target. The data address is in perf's memory samples, and the events in its listing.
    lines = run(*script, "--itrace=M", "-F", "addr").stdout.split()
    assert [int(this["addr"], 16) for this in ours if "addr" in this] == [int(address, 16) for address in lines]
    listing = run(PERF_NEW, "report", "-f", "-D", "-i", "hotlens.data").stdout
    events = {int(ticks): set(names.split())
              for names, ticks in re.findall(r" EV (.*)\n(?:.*\n)*?.* TS (\d+)", listing)}
    assert [this["names"] for this in ours] == [events[ticks] for ticks in sorted(events)]


@needs_perf
@pytest.mark.parametrize("midr", [spe.HIP08, spe.NEOVERSE_N1])
def test_levels_of_loads_agree_with_perf(midr):
    random_trace(midr, 2, 500).save()
    lines = run(PERF_NEW, "script", "-f", "-i", "hotlens.data", "--itrace=i1i", "-F", "data_src").stdout.splitlines()
    theirs = [re.search(r"LVL (.*?)\|", line)[1] for line in lines if "OP LOAD" in line]
    ours = [this["level"] for this in records() if this["op"] == "load"]
    # Where perf knows only that another socket answered, it has no level to print.
    same = {"L1 hit": "L1", "L2 hit": "L2", "L3 hit": "L3", "RAM hit": "RAM", "L1 miss": "L1_miss",
            "L3 miss": "L3_miss", "Remote L3 miss": "remote", "N/A": "remote"}
    assert len(set(ours)) == 5 and ours == [same[level] for level in theirs]


@needs_perf
def test_levels_by_event_bits_agree_with_perf():
    trace, library = two_functions(midr=spe.HIP08)
    l2, l2_miss, fetched = 1 << 19, 1 << 20, 1 << 22
    for kind in (spe.LOAD, spe.STORE):
        for events in (spe.L1_HIT | spe.LLC_ACCESS, spe.L2_HIT | l2, spe.L2_HIT | l2 | l2_miss, spe.L3_HIT | l2,
                       spe.L2_HIT | fetched):
            trace.op(Op(library["first"], kind, 8, events))
    trace.save()
    arguments = ["script", "-f", "-i", "hotlens.data", "-F", "data_src"]
    theirs = run(PERF_NEW, *arguments, "--itrace=M").stdout.replace("LFB/MAB", "fill buffer")
    ours = re.findall(r"LVL .*?\|", hotlens(*arguments).stdout)
    assert len(ours) == 10 and ours == re.findall(r"LVL .*?\|", theirs)


def two_functions(**options):
    library = Library("libwork.so", "first", "second")
    trace = Trace(**options)
    trace.start(100, "work", library)
    return trace, library


@pytest.mark.parametrize("period, least, effective", [(500, 256, 256), (1000, 256, 768), (2000, 256, 1792),
                                                      (500, 1024, 1024)])
def test_a_record_is_one_sample_of_the_effective_period(period, least, effective):
    trace, library = two_functions(period=period, least_interval=least)
    trace.op(Op(library["first"], events=spe.DRAM | spe.TLB_WALK), count=3)
    trace.op(Op(library["second"]), cpu=1)
    trace.save()
    assert [(row["samples"], row["total"]) for row in table("events")] == [(4, 4 * effective)]
    assert {name: row["self"] for name, row in functions().items()} == {"first": 3 * effective, "second": effective}
    assert stacks() == [(["work", "first"], 3 * effective), (["work", "second"], effective)]
    assert report()["meta"]["spe_period"] == effective


@pytest.mark.parametrize("pipe", [False, True])
def test_records_meet_the_mappings_and_threads_of_their_time(pipe):
    trace, library = two_functions()
    later = Library("liblater.so", "third")
    trace.thread(100, 101)
    trace.switch(0, 100, 101)
    trace.op(Op(library["first"]), count=2)
    trace.op(Op(library["first"], context=100), count=3)
    trace.start(100, "next", later)
    trace.switch(1, 100)
    trace.op(Op(later["third"]), cpu=1, count=5)
    trace.op(Op(later["third"], context=70000), cpu=1)  # the host's id, as in a container
    trace.save(pipe=pipe)
    assert [this["tid"] for this in records()] == [101] * 2 + [100] * 9
    assert sorted(stacks()) == [(["next", "third"], 6 * 1024), (["work", "first"], 5 * 1024)]
    for option, value, count in [("--cpu", 1, 6), ("--tid", 101, 2), ("--module", "libwork.so", 5),
                                 ("--time", "180ns,", 6)]:
        assert sum(row["samples"] for row in table("memory_levels", option, value)) == count


def test_records_without_times_are_kept_and_flagged():
    trace, library = two_functions(config=spe.LOAD_FILTER)
    trace.op(Op(library["second"]), count=4)
    trace.save()
    assert functions()["second"]["samples"] == 4 and "untimed_trace" in findings(report())


def test_each_core_has_its_own_data_sources():
    trace, library = two_functions(midr=[spe.NEOVERSE_N1, spe.HIP12, spe.AMPERE_1A, spe.HIP08])
    for cpu in range(4):
        trace.op(Op(library["first"], events=spe.L2_HIT, source=8), cpu)
    trace.op(Op(library["first"], events=spe.L2_HIT))  # without the packet, which is not source 0
    trace.save()
    assert [this["level"] for this in records()] == ["L2", "RAM", "L1", "L1_miss", "L1_miss"]


def test_a_long_trace_keeps_its_order_across_threads():
    trace, library = two_functions(cpus=5, piece_records=777)
    for i in range(30000):
        trace.op(Op(library["first"], address=8 * i + 8), cpu=i * i % 5)
    trace.save()
    addresses = hotlens("script", "-F", "addr").stdout.split()
    assert [int(address, 16) for address in addresses] == list(range(8, 240008, 8))


def test_truncation_and_collisions_are_reported():
    trace, library = two_functions()
    trace.op(Op(library["first"]))
    for flags in (0, spe.TRUNCATED, spe.COLLISION, spe.COLLISION | spe.TRUNCATED, spe.COLLISION):
        trace.buffer(flags)
    trace.save()
    document = report()
    assert (document["meta"]["spe_truncations"], document["meta"]["spe_collisions"]) == (2, 3)
    assert "2 of 5" in findings(document)["spe_truncated"]["evidence"]
    assert "3 of 5" in findings(document)["spe_collisions"]["evidence"]


@pytest.mark.parametrize("is_raw", [False, True])
def test_damage_costs_only_its_own_record(is_raw):
    trace, library = two_functions()
    for i in range(1, 11):
        trace.op(Op(library["first"], address=64 * i))
    ring = trace.rings[0]
    ring[2] = ring[2][:40] + b"\xff\xfe\xfd" + ring[2][43:]
    ring[6] = ring[6][:9] + b"\xee\xee" + ring[6][11:]
    ring[9] = ring[9][:20]
    Path("hotlens.data").write_bytes(b"".join(ring) if is_raw else trace.bytes())
    assert [int(this["addr"], 16) // 64 for this in records()] == [1, 2, 4, 5, 6, 8, 9]
    document = report()
    assert (document["meta"]["spe_invalid_packets"], document["meta"]["spe_dropped_records"]) == (6, 3)
    assert "6 invalid packets" in findings(document)["damaged_file"]["message"]
    assert "6 invalid packets" in hotlens("script").stderr


def test_a_damaged_timestamp_does_not_hold_up_its_ring():
    trace, library = two_functions()
    trace.op(Op(library["first"]), count=5)
    trace.rings[0][1] = trace.rings[0][1][:-2] + b"\x07\x00"
    trace.start(100, "next", Library("liblater.so", "third"))
    trace.save()
    assert functions()["first"]["samples"] == 5 and report()["meta"]["duration_ns"] == 4 * spe.NS_PER_TICK


def test_an_unknown_version_is_not_guessed_at():
    trace, library = two_functions(version=3)
    trace.op(Op(library["first"]))
    trace.save()
    document = report()
    assert document["meta"]["samples"] == 0 and "unknown version" in findings(document)["damaged_file"]["message"]


def test_random_damage_never_crashes():
    whole = random_trace(spe.NEOVERSE_N1, 2, 60).bytes()
    chance = random.Random(4)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(chance.choice([1, 8, 60])):
            damaged[chance.randrange(400, len(whole) if chance.random() < 0.5 else 1200)] = chance.randrange(256)
        Path("hotlens.data").write_bytes(damaged[:chance.choice([len(whole), chance.randrange(len(whole))])])
        assert hotlens("report", "--table", "all", status=None).returncode in (0, 1)
