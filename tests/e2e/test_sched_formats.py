"""The readers of scheduler traces, on public recordings and on one generated trace in every format."""

import csv
import random
import re
import shutil
import zlib
from collections import Counter
from pathlib import Path

import pytest
import tracefiles
from harness import CORPUS, findings, hotlens, report, run
from tracefiles import START, WRITERS, Event, message, perfetto, perfetto_packets, random_events, switch

SCHED = CORPUS / "sched"
TABLES = ["cpus", "cpu_frequency", "cpu_idle", "cpu_irq", "threads", "thread_states", "wakeups"]
EVENTS = random_events(1)
needs_corpus = pytest.mark.skipif(not SCHED.exists(), reason="the public recordings are not here")
needs_trace_cmd = pytest.mark.skipif(not shutil.which("trace-cmd"), reason="trace-cmd is not installed")


def read(file, *tables):
    if isinstance(file, bytes):
        Path("trace").write_bytes(file)
        file = "trace"
    return report("--top", "100000", *[f"--table={name}" for name in tables or [*TABLES, "events"]], file=file)


def counts(document):
    return {row["event"]: row["samples"] for row in document["tables"]["events"]}


def run_times(document):
    return {row["tid"]: row["run_ns"] for row in document["tables"]["threads"] if row["run_ns"]}


def figures(document):
    """Its tables in any order, without the processes, which not every format gives."""
    return {name: sorted(str({key: row[key] for key in row if "process" not in key and not key.endswith("pid")})
                         for row in document["tables"].get(name) or []) for name in TABLES}


def faults(document):
    return {"damaged_file", "broken_switches", "lost_events"} & set(findings(document))


def with_gaps(events):
    """CPU 1 loses its events in two stretches."""
    kept, missing = [], 0
    for number, event in enumerate(events):
        if event.cpu == 1 and number // 100 in (4, 9):
            missing += 1
            continue
        if event.cpu == 1 and missing:
            kept.append(Event(event.time, 1, 0, "lost", {"count": missing}))
            missing = 0
        kept.append(event)
    return kept


@needs_corpus
def test_public_recordings_have_their_listed_events():
    sources = list(csv.DictReader((SCHED / "SOURCES.tsv").open(), delimiter="\t"))
    assert sources
    for source in sources:
        document = read(SCHED / source["file"])
        listed = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", source["events"])}
        assert {name: counts(document).get(name) for name in listed} == listed, source["file"]
        assert faults(document) <= {"lost_events"}, source["file"]
        assert ("no_scheduler_events" in findings(document)) == ("sched_switch" not in listed)


@needs_corpus
@pytest.mark.parametrize("original, converted", [
    ("galaxy_s20.pftrace", "galaxy_s20_converted.htrace"), ("arm_6cpu_v6.dat", "arm_6cpu_v7_zstd.dat"),
    ("arm_6cpu_v6.dat", "arm_6cpu_report_short.txt"), ("arm_idle_v6.dat", "arm_idle_v7_plain.dat")])
def test_converted_recordings_give_the_same_tables(original, converted):
    assert figures(read(SCHED / converted)) == figures(read(SCHED / original))


def edge_runs(switches, start, end):
    """By CPU, the runs that SmartPerf drops: one that begins with the trace, and one that is open at its end."""
    last = {cpu: (time, tid) for time, cpu, tid in switches}
    dropped = Counter({cpu: end - time for cpu, (time, tid) in last.items() if tid})
    first_time, first_cpu, first_tid = switches[0]
    if first_time == start and first_tid:
        dropped[first_cpu] += next(time for time, cpu, _ in switches[1:] if cpu == first_cpu) - start
    return dropped


def surfaceflinger_events():
    lines = re.findall(r"\[(\d+)\] .... +(\d+)\.(\d+): (?:sched_switch.*next_pid=(\d+))?",
                       (SCHED / "android_8cpu_surfaceflinger.html").read_text())
    return [(int(whole + part) * 1000, int(cpu), int(tid) if tid else None) for cpu, whole, part, tid in lines]


def galaxy_events():
    events = []
    for _, packet in tracefiles.fields_of((SCHED / "galaxy_s20.pftrace").read_bytes()):
        bundle = list(tracefiles.fields_of(dict(tracefiles.fields_of(packet)).get(1, b"")))
        for event in (dict(tracefiles.fields_of(value)) for number, value in bundle if number == 2):
            events.append((event[1], dict(bundle)[1], dict(tracefiles.fields_of(event[4]))[6] if 4 in event else None))
    return sorted(events, key=lambda event: event[0])


@needs_corpus
@pytest.mark.parametrize("file, events, length, usage, most_switches, longest_run", [
    ("android_8cpu_surfaceflinger.html", surfaceflinger_events, 738070000,
     dict(enumerate([5.64, 5.74, 0.88, 0.21, 2.97, 1.65, 1.01, 0.62])), (682, 53), (1165, 15105000)),
    ("galaxy_s20_converted.htrace", galaxy_events, 15783217650, {0: 5.56, 1: 3.97, 2: 4.00, 3: 3.88, 6: 0.09},
     (20726, 1271), (552, 55488802))])
def test_figures_agree_with_smartperf(file, events, length, usage, most_switches, longest_run):
    document = read(SCHED / file, "cpus", "thread_switches", "longest_runs")
    tables, events = document["tables"], events()
    assert document["meta"]["trace_ns"] == length
    dropped = edge_runs([event for event in events if event[2] is not None], events[0][0], events[-1][0])
    assert {row["cpu"]: round((row["busy_ns"] - dropped[row["cpu"]]) / length * 100, 2)
            for row in tables["cpus"] if row["cpu"] in usage} == usage
    assert (tables["thread_switches"][0]["tid"], tables["thread_switches"][0]["switches"]) == most_switches
    assert (tables["longest_runs"][0]["tid"], tables["longest_runs"][0]["longest_run_ns"]) == longest_run


@needs_corpus
def test_hongmeng_idle_threads_are_idle():
    document = read(SCHED / "harmony_12cpu_raw.sys")
    assert len(document["tables"]["cpus"]) == 12
    assert not faults(document) and "tppmgr-idle" not in str(document["tables"])


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_same_schedule(form):
    document = read(WRITERS[form](EVENTS))
    assert not faults(document)
    assert counts(document) == Counter(event.name for event in EVENTS)
    assert run_times(document) == tracefiles.run_times(EVENTS)
    assert all(row["thread"] == tracefiles.NAMES[row["tid"]] for row in document["tables"]["threads"])
    assert {tracefiles.IPI_REASON, "disk 1"} <= {row["name"] for row in document["tables"]["cpu_irq"]}
    assert figures(document) == figures(read(tracefiles.text(EVENTS)))


@pytest.mark.parametrize("form", WRITERS)
def test_lost_events_end_the_open_run(form):
    events = with_gaps(EVENTS)
    document = read(WRITERS[form](events))
    assert faults(document) == {"lost_events"}
    assert document["meta"]["lost_events"] == len(EVENTS) - len(events) + 2
    assert run_times(document) == tracefiles.run_times(events)


@pytest.mark.parametrize("marker, lost", [
    ("CPU:0 [LOST 7 EVENTS]", 7), ("CPU:0 [LOST EVENTS]", None), ("CPU:0 [7 EVENTS DROPPED]", 7),
    ("own: CPU:0 [EVENTS DROPPED]", None), ("##### CPU 0 buffer started ####", None), ("# tracer: nop", None),
    ("  plain 16 [000]  5000.000002: PERF_RECORD_LOST lost 7", 7)])
def test_each_sign_of_loss_in_text(marker, lost):
    before = [switch(START, 0, 0, 0, 11), switch(START + 1000, 0, 11, 1, 16)]
    document = read(tracefiles.text(before) + marker.encode() + b"\n"
                    + tracefiles.text([switch(START + 9000, 0, 16, 1, 0)]))
    assert (run_times(document), faults(document)) == ({11: 1000}, {"lost_events"})
    assert document["meta"]["lost_events"] == lost


def test_packets_that_perfetto_dropped_are_a_gap():
    first, second = (perfetto_packets(events)[1] for events in (
        [switch(START, 0, 0, 0, 11), switch(START + 1000, 0, 11, 1, 16)], [switch(START + 9000, 0, 16, 1, 0)]))
    document = read(perfetto([first, second]))
    assert (run_times(document), faults(document)) == ({11: 1000}, {"lost_events"})


@pytest.mark.parametrize("change", [
    lambda data: data.replace(b"\n", b"\r\n"), lambda data: data.replace(b"\n", b"\r"),
    lambda data: b"\xef\xbb\xbf" + data, lambda data: data.decode().encode("utf-16"), bytes.rstrip,
    lambda data: b"\n\n" + data.replace(b"\n", b"  \n\n"), lambda data: b"$ cat trace\n" + data + b"$ "])
@pytest.mark.parametrize("form", ["ftrace", "systrace"])
def test_text_as_people_save_it(form, change):
    document = read(change(WRITERS[form](EVENTS[:200])))
    assert (run_times(document), faults(document)) == (tracefiles.run_times(EVENTS[:200]), set())


def test_a_clock_that_counts_ticks_is_named():
    assert "clock_ticks" in findings(read(tracefiles.text(EVENTS[:9], "a-{tid} [{cpu}] {time}: {name}: {arguments}")))


@needs_trace_cmd
def test_what_trace_cmd_makes_of_a_file():
    Path("trace.dat").write_bytes(tracefiles.trace_dat(events := with_gaps(EVENTS)))
    for compression in ("none", "zstd"):
        run("trace-cmd", "convert", "-i", "trace.dat", "-o", compression, "--file-version", "7", "--compression",
            compression)
        assert figures(read(compression)) == figures(read("trace.dat"))
    for options in (["-R"], ["-R", "-t", "-l"], ["-R", "--ts-diff"]):
        document = read(run("trace-cmd", "report", *options).stdout.encode())
        assert (run_times(document), faults(document)) == (tracefiles.run_times(events), {"lost_events"})


@pytest.mark.parametrize("as_text", [False, pytest.param(True, marks=needs_trace_cmd)])
def test_instances_are_merged_and_no_event_is_taken_twice(as_text):
    power = [event for event in EVENTS if not event.name.startswith("sched")]
    rest = [event for event in EVENTS if not event.name.startswith("cpu") and event.name != "print"]
    Path("trace.dat").write_bytes(tracefiles.trace_dat(power, rest))
    document = read(run("trace-cmd", "report", "-R").stdout.encode() if as_text else "trace.dat")
    assert counts(document) == Counter(event.name for event in EVENTS)
    assert run_times(document) == tracefiles.run_times(EVENTS) and "repeated_events" in findings(document)


@pytest.mark.parametrize("start, cause", [(b"6\0\1", "big-endian"), (b"8\0\0", "version 8")])
def test_unreadable_kinds_of_trace_dat_are_refused(start, cause):
    data = tracefiles.trace_dat(EVENTS)
    Path("trace").write_bytes(data[:10] + start + data[13:])
    assert cause in hotlens("report", "trace", status=1).stderr


def process_of(document, tid):
    return next((row["pid"], row["process"]) for row in document["tables"]["threads"] if row["tid"] == tid)


def test_processes_from_each_formats_list():
    dump = (b"PROCESS DUMP\nUSER PID PPID VSZ RSS WCHAN PC S NAME COMM\nroot 11 1 9 9 poll 0 S com.example.app app\n"
            b"USER PID TID CMD\nroot 11 12 worker\n")
    tree = message((1, message((1, 11), (3, "com.example.app"), (3, "--flag"))), (2, message((1, 12), (3, 11))))
    assert process_of(read(tracefiles.systrace(EVENTS, dump)), 12) == (11, "com.example.app")
    assert process_of(read(perfetto([*perfetto_packets(EVENTS), message((2, tree))])), 12) == (11, "com.example.app")
    assert process_of(read(tracefiles.hitrace_raw(EVENTS)), 12) == (11, tracefiles.NAMES[11])


def test_perfettos_cpus_and_polled_frequencies():
    events = [switch(START, 0, 0, 0, 11), switch(START + 4000, 1, 0, 0, 12), switch(START + 9000, 0, 11, 1, 0)]
    cpus = message((1, message((2, 500), (2, 900), (3, 300))), (1, message((2, 2000), (3, 1024))))
    polls = [message((8, START + after), (7, message((11, khz), (11, 2000))))
             for after, khz in [(-5, 500), (4001, 900)]]
    tables = read(perfetto([message((67, cpus)), *polls, *perfetto_packets(events)]))["tables"]
    assert [row["class"] for row in tables["cpus"]] == ["little", "big"]
    assert {(row["cpu"], row["khz"]): row["total_ns"] for row in tables["cpu_frequency"]} == {
        (0, 500): 4000, (0, 900): 5000, (1, 2000): 9000}


def test_other_plugins_of_htrace_are_named():
    own = tracefiles.htrace(EVENTS)
    other = tracefiles.section(0, tracefiles.sized(tracefiles.message((1, "memory-plugin"), (3, b"x")), "I"))
    assert "other_plugins" not in findings(read(own))
    assert "memory-plugin" in findings(read(own + other))["other_plugins"]["message"]


def test_perf_data_inside_htrace():
    recording = min((Path(__file__).parents[1] / "data").glob("**/*.data"))
    alone = read(recording, "functions")["tables"]["functions"]
    samples = tracefiles.section(1, recording.read_bytes())
    assert alone and read(tracefiles.section(0, b"") + samples, "functions")["tables"]["functions"] == alone
    both = read(tracefiles.htrace(EVENTS) + samples, "functions", "cpu_irq")["tables"]
    assert both["functions"] == alone and both["cpu_irq"] == read(tracefiles.text(EVENTS))["tables"]["cpu_irq"]


@pytest.mark.parametrize("form", ["trace.dat", "hitrace", "Perfetto", "zlib Perfetto", "htrace", "atrace -z",
                                  "systrace"])
def test_a_cut_file_gives_what_is_whole_and_stretches_nothing(form):
    data = WRITERS[form](EVENTS)
    document = read(data[:len(data) * 4 // 5 + 1])
    assert re.search(r"(offset|line) \d+", findings(document)["damaged_file"]["message"])
    whole = tracefiles.run_times(EVENTS)
    assert run_times(document) and all(time <= whole[tid] for tid, time in run_times(document).items())


def test_a_garbled_switch_is_reported_with_its_line():
    lines = tracefiles.text([switch(START + 1000 * n, 0, 11 + n, 1, 12 + n) for n in range(4)]).split(b"\n")
    lines[2] = lines[2].replace(b"next_pid=", b"next_pid=?")
    document = read(b"\n".join(lines))
    assert "line 3" in findings(document)["damaged_file"]["message"] and run_times(document) == {12: 1000}


@pytest.mark.parametrize("form", ["ftrace", "systrace", "trace.dat", "trace.dat 7 in ticks", "hitrace",
                                  "compact Perfetto", "htrace"])
def test_damage_never_crashes(form):
    chance, clean = random.Random(zlib.crc32(form.encode())), WRITERS[form](EVENTS[:300])
    places = [place for place, byte in enumerate(clean) if byte]
    for _ in range(15):
        data = bytearray(clean)
        for place in chance.sample(places, chance.choice([1, 5, 100])):
            data[place] = chance.choice([0, 0xFF, 0x80, chance.randrange(256)])
        Path("trace").write_bytes(data[:chance.choice([len(data), chance.randrange(len(data))])])
        result = hotlens("report", "trace", "--table", "all", status=None)
        assert result.returncode == 0 or (result.returncode == 1 and re.search(r"(offset|line) \d+", result.stderr))
