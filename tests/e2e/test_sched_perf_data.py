"""Scheduler events in perf.data files that are built by hand, so that every figure is known by arithmetic."""

import random
import struct
from collections import Counter
from pathlib import Path

import pytest

from harness import findings, hotlens, report, table
from perfdata import CALLCHAIN, CPU, IDENTIFIER, IP, START, TID, TIME, padded, record

RAW, DUMMY = 1 << 10, 9
SAMPLE_ID_ALL, CONTEXT_SWITCH, ENABLE_ON_EXEC = 1 << 18, 1 << 26, 1 << 12
SWITCH_ID, CLOCK, SWITCH = 300, 1, 2
FORMAT = f"""name: sched_switch
ID: {SWITCH_ID}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:char prev_comm[16];\toffset:8;\tsize:16;\tsigned:0;
\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\tsigned:1;
\tfield:int prev_state;\toffset:28;\tsize:4;\tsigned:1;
\tfield:char next_comm[16];\toffset:32;\tsize:16;\tsigned:0;
\tfield:pid_t next_pid;\toffset:48;\tsize:4;\tsigned:1;

print fmt: "%d to %d", REC->prev_pid, REC->next_pid
""".encode()


def tracing_data():
    data = b"\x17\x08\x44tracing0.6\0" + struct.pack("<BBI", 0, 8, 4096)
    data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8) + struct.pack("<II", 0, 1)
    data += b"sched\0" + struct.pack("<IQ", 1, len(FORMAT)) + FORMAT + bytes(16)
    data += bytes(-len(data) % 8)
    return record(66, struct.pack("<II", len(data), 0)) + data


class Trace:
    """In pipe form. Thread N is called tN, and belongs to process N rounded down to ten."""

    def __init__(self, tracepoint=True, flags=0, stacks=False, thread=-1, clock=False):
        self.stacks = stacks
        basic = IDENTIFIER | IP | TID | TIME | CPU
        events = [(1, 0 if clock else DUMMY, 1000, basic)]
        events += tracepoint * [(2, SWITCH_ID, 1, basic | RAW | stacks * CALLCHAIN)]
        self.records = [record(64, struct.pack("<IIQQQQQ", kind, 128, config, period, layout, 0, SAMPLE_ID_ALL | flags)
                               .ljust(128, b"\0") + struct.pack("<Q", i + 1))
                        for i, (kind, config, period, layout) in enumerate(events)]
        self.records += [tracing_data(), record(73, struct.pack("<Qq16x", 1, thread))]

    def sample(self, time, cpu, tid, event=CLOCK, rest=b""):
        start = struct.pack("<QQiiQQ", event, 0x1000, tid // 10 * 10, tid, START + time, cpu)
        self.records.append(record(9, start + rest, 2))

    def switch(self, time, cpu, before, after, seen_as=None):
        raw = struct.pack("<H2xi16sii16si", SWITCH_ID, before, b"t%d" % before, before, 1, b"t%d" % after, after)
        self.sample(time, cpu, before if seen_as is None else seen_as, SWITCH,
                    self.stacks * struct.pack("<QQ", 1, 0x1000) + struct.pack("<I", len(raw)) + raw)

    def other(self, kind, body, time, cpu, tid, misc=0):
        trailer = struct.pack("<iiQQQ", tid // 10 * 10, tid, 0 if time is None else START + time, cpu, CLOCK)
        self.records.append(record(kind, body + trailer, misc))

    def name(self, pid, tid, name):
        self.other(3, struct.pack("<ii", pid, tid) + padded(name), None, 0, tid)

    def save(self, path="hotlens.data"):
        Path(path).write_bytes(b"PERFILE2" + struct.pack("<Q", 16) + b"".join(self.records))


def run_times(*arguments):
    return {row["tid"]: row["running_ns"] for row in table("thread_states", *arguments) if row["running_ns"]}


def random_switches(seed):
    """(time, CPU, before, after), each CPU's in turn as perf writes them; and each thread's time and switch-ins."""
    generator = random.Random(seed)
    switches, times, counts = [], Counter(), Counter()
    for cpu in range(3):
        time, running = cpu, 0
        for i in range(60):
            others = [tid for tid in (0, 10 + cpu, 13 + cpu, 20 + cpu) if tid != running]
            after = generator.choice(others) if i < 59 else 0
            if after != running:
                switches.append((time, cpu, running, after))
                counts[after] += 1
            length = generator.randrange(1, 10**6)
            times[after] += length
            time, running = time + length, after
    del times[0], counts[0]
    return switches, times, counts


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("source", ["tracepoint", "machine's records", "own records"])
def test_every_source_gives_the_same_runs(source, seed):
    switches, times, counts = random_switches(seed)
    trace = Trace(source == "tracepoint", CONTEXT_SWITCH, thread=10 if source == "own records" else -1)
    for time, cpu, before, after in switches:
        if source == "tracepoint":
            trace.switch(time, cpu, before, after)
        for tid, other, misc in [(before, after, 1 << 13), (after, before, 0)]:
            if source != "own records":
                trace.other(15, struct.pack("<ii", other // 10 * 10, other), time, cpu, tid, misc)
            elif tid:
                trace.other(14, b"", time, cpu, tid, misc)
    trace.save()
    rows = table("threads")
    assert {row["tid"]: row["run_ns"] for row in rows} == times
    assert {row["tid"]: row["switches"] for row in rows} == counts
    assert all(row["pid"] == row["tid"] // 10 * 10 for row in rows)
    seen = Counter(cpu for _, cpu, _, after in switches if after or source != "own records")
    assert {row["cpu"]: row["switches"] for row in table("cpus")} == seen
    assert {row["blocked_ns"] for row in table("thread_states")} == {0 if source == "tracepoint" else None}


def two_runs(**options):
    trace = Trace(**options)
    trace.name(10, 10, "app")
    trace.switch(0, 0, 0, 11)
    if options.get("clock"):
        trace.sample(2000, 0, 11)
    trace.switch(3000, 0, 11, 12)
    trace.switch(10000, 0, 12, 0)
    return trace


def profiled_events(*arguments):
    return {row["event"]: row["self"] for row in table("modules", *arguments)}


def test_switches_alone_make_no_profile():
    two_runs().save()
    tables = report()["tables"]
    assert "functions" not in tables and {row["process"] for row in tables["threads"]} == {"app"}
    assert [(row["event"], row["samples"]) for row in tables["events"]] == [("sched:sched_switch", 3)]
    assert run_times("--time", "1us,4us") == {11: 2000, 12: 1000}
    assert profiled_events("-e", "sched:sched_switch") == {"sched:sched_switch": 3}
    assert "sched:sched_switch: 11 to 12" in hotlens("script", "hotlens.data").stdout


@pytest.mark.parametrize("options, event, cost", [({"stacks": True}, "sched:sched_switch", 3),
                                                  ({"clock": True}, "cpu-clock", 1000)])
def test_stacks_or_other_samples_make_a_profile_too(options, event, cost):
    two_runs(**options).save()
    assert profiled_events()[event] == cost and run_times() == {11: 3000, 12: 7000}
    threads = {(row["tid"], row["run_ns"], row["switches"]) for row in table("threads") if row["tid"]}
    assert threads == {(11, 3000, 1), (12, 7000, 1)}
    assert {(row["busy_ns"], row["usage"]) for row in table("cpus")} == {(10000, 1)}


def test_threads_without_samples_are_listed():
    two_runs(clock=True).save()
    rows = [row for row in table("threads") if row["event"] == "cpu-clock"]
    assert [(row["tid"], row["samples"], row["run_ns"]) for row in rows] == [(11, 1, 3000), (12, 0, 7000)]


@pytest.mark.parametrize("options", [{"thread": 11}, {"flags": ENABLE_ON_EXEC}])
def test_one_tasks_switch_outs_make_no_schedule(options):
    """Such a file never says when the task came back, or when the next one left."""
    two_runs(**options).save()
    assert "trace_ns" not in report()["meta"] and "sched:sched_switch" in profiled_events()


def test_lost_records_end_the_run_on_their_cpu_alone():
    trace = Trace()
    for cpu in (0, 1):
        trace.switch(0, cpu, 0, 11 + cpu)
        trace.switch(1000, cpu, 11 + cpu, 21 + cpu)
    trace.other(2, struct.pack("<QQ", SWITCH, 7), 9000, 1, 0)
    for cpu in (0, 1):
        trace.switch(9000, cpu, 21 + cpu, 0)
    trace.save()
    assert run_times() == {11: 1000, 12: 1000, 21: 8000}
    assert report()["meta"]["lost_events"] == 7 and "lost_events" in findings(report())


def test_a_containers_ids_are_not_mixed_with_the_hosts():
    trace = Trace()
    trace.name(10, 11, "inside")
    trace.switch(0, 0, 0, 511)
    trace.switch(1000, 0, 511, 11, seen_as=11)
    trace.switch(3000, 0, 11, 0, seen_as=0)
    trace.save()
    assert {(row["tid"], row["thread"], row["pid"]) for row in table("threads")} == {(511, "t511", None),
                                                                                     (11, "t11", None)}


@pytest.mark.parametrize("seed", range(8))
def test_damage_gives_a_report_or_an_error(seed):
    trace = Trace(flags=CONTEXT_SWITCH)
    for switch in random_switches(seed)[0]:
        trace.switch(*switch)
    trace.save()
    generator = random.Random(seed)
    data = bytearray(Path("hotlens.data").read_bytes())
    for _ in range(40):
        data[generator.randrange(300, len(data))] = generator.randrange(256)
    Path("hotlens.data").write_bytes(data)
    assert hotlens("report", "--table", "all", status=None).returncode in (0, 1)
