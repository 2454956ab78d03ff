"""Each export against the tool that it is for, and back through our own readers."""

import ast
import collections
import gzip
import json
import os
import pty
import re
import resource
import signal
import sqlite3
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import export_inputs as inputs
import page_inputs
import zoned
from harness import CORPUS, PERF_NEW, PROGRAMS, build, findings, functions, hotlens, record, report, run, stacks, table
from test_merge import save_job

TRACES = sorted(path for path in (CORPUS / "sched").glob("*_*.*") if "no_ftrace" not in path.name)
SCHEDULE_TABLES = "cpus,threads,cpu_frequency,cpu_idle,cpu_irq,thread_states,wakeup_latency,wakeups,preemptions,zones"


def export(target, *options, file="hotlens.data"):
    hotlens("export", file, "--to", target, "-o", target, *options)
    return target


def own_and_inclusive(file, event):
    return {name: (row["self"], row["inclusive"]) for name, row in functions("-e", event, file=file).items()}


def pprof(*arguments):
    return run("go", "tool", "pprof", "-symbolize=none", *arguments).stdout


def pprof_top(file, index, unit):
    text = pprof("-top", "-nodefraction=0", f"-sample_index={index}", f"-unit={unit}", file)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", text, re.M)
    return {name: (int(own), int(inclusive)) for own, inclusive, name in rows}


def perfetto_packets(file):
    """As protoc decodes them. Every field is a list."""
    with open(file) as trace:
        text = run("protoc", "--decode=Trace", "-I", PROGRAMS / "formats", "trace.proto", stdin=trace).stdout
    open_messages = [collections.defaultdict(list)]
    for line in map(str.strip, text.splitlines()):
        name, _, value = line.partition(" ")
        assert not name[0].isdigit(), f"a field that the schema lacks: {line}"
        if line == "}":
            open_messages.pop()
        elif value == "{":
            open_messages[-1][name].append(collections.defaultdict(list))
            open_messages.append(open_messages[-1][name][-1])
        else:
            open_messages[-1][name[:-1]].append(value if value.isalpha() else ast.literal_eval(value))
    return open_messages[0]["packet"]


def interned(packets, kind):
    return {entry["iid"][0]: entry for packet in packets for data in packet["interned"] for entry in data[kind]}


@pytest.mark.parametrize("seed", range(3))
def test_export_then_import_keeps_every_total(seed):
    costs = inputs.random_samples(seed)
    Path("script").write_text(hotlens("script", "-F", "+pid").stdout)
    for event in inputs.EVENTS:
        expected = {key[1:]: cost for key, cost in costs.items() if key[0] == event}
        for file in (export("pprof"), "script"):
            assert {tuple(frames): cost for frames, cost in stacks("-e", event, file=file)} == expected
        assert {tuple(frames): cost for frames, cost in stacks(file=export("folded", "-e", event))} == expected
        assert own_and_inclusive(export("callgrind"), event.replace("-", "_")) == inputs.function_costs(costs, event)
    for name in ("events", "threads", "stack_ends"):
        assert sorted(map(str, table(name, file="pprof"))) == sorted(map(str, table(name)))
    assert functions(file="callgrind")["walk"]["calls"] is None


def test_go_and_callgrind_annotate_agree_on_samples():
    costs = inputs.random_samples(7)
    expected = inputs.function_costs(costs, "cpu-clock")
    assert pprof_top(export("pprof"), "cpu", "ns") == expected
    raw = pprof("-raw", "pprof")
    assert "PeriodType: cpu nanoseconds" in raw and "samples/count cpu/nanoseconds[dflt]" in raw
    assert "pid:[100] process:[app] thread:[worker one] tid:[101]" in raw
    assert re.search(r"libwork\.so 056c6962776f726b", raw)
    for position, option in enumerate(("--inclusive=no", "--inclusive=yes")):
        text = run("callgrind_annotate", option, "--threshold=100", "--show=cpu_clock", export("callgrind")).stdout
        rows = re.findall(r"^ *([\d,]+) \(.*%\) +\?\?\?:(\w+)", text, re.M)
        assert {name: int(cost.replace(",", "")) for cost, name in rows} == \
            {name: pair[position] for name, pair in expected.items()}


def test_a_real_recording_keeps_lines_inlining_and_instructions():
    record(build("spin.c"), 100, options=("-F", 2000))
    export("pprof")
    for name, *options in (("lines",), ("stack_ends",), ("instructions", "--module", "spin")):
        assert sorted(map(str, table(name, *options, file="pprof"))) == sorted(map(str, table(name, *options)))
    assert stacks(file="pprof") == stacks()
    if PERF_NEW:
        Path("script").write_text(run(PERF_NEW, "script", "-i", "hotlens.data").stdout)
        assert table("events", file="script") == table("events")


def test_cut_stacks_stay_cut():
    Path("cut").write_text("t;[cut: no frame pointer];f;g 5\nt;_start;main 2\n")
    assert stacks(file=export("pprof", file="cut")) == stacks(file="cut")
    pprof("-proto", "-output=rewritten", "pprof")
    assert {row["end"]: row["self"] for row in table("stack_ends", file="rewritten")} == \
        {"no frame pointer": 5, "complete": 2}


def test_callgrind_has_the_inclusive_cost_of_a_function_that_also_starts_stacks():
    Path("f").write_text("a;b;a;c 5\nb;a 3\n[cut: invalid frame];c;b 2\n")
    costs = own_and_inclusive(export("callgrind", file="f"), "weight")
    assert [costs[name] for name in "abc"] == [(3, 8), (2, 10), (5, 7)]


def test_gos_own_profiles():
    run("go", "build", "-o", "profiled", PROGRAMS / "formats" / "profiled.go")
    run("./profiled", "cpu", "heap")
    for file, event, unit in (("cpu", "cpu", "ns"), ("heap", "alloc_space", "B")):
        rows = table("functions", "-e", event, file=file)
        own = {name: pair[0] for name, pair in pprof_top(file, event, unit).items()}
        assert own and {name: sum(row["self"] for row in rows if row["function"] == name) for name in own} == own
        hotlens("report", file, "--table", "all")
        hotlens("report", file, "--format", "html", "-o", "page.html")
        assert "worse" not in hotlens("diff", file, file, "--format", "csv").stdout
    first = table("events", file="heap")[0]
    assert (first["event"], first["samples"], first["unit"]) == ("inuse_space", None, "bytes")
    assert functions("-e", "inuse_space", file="heap")["main.keepBlocks"]["self"] == 100 * 4096
    assert "main.spin" in functions("-t", "stage=spin", file="cpu")


def field(number, value):
    def varint(rest):
        return bytes([rest]) if rest < 128 else bytes([rest & 127 | 128]) + varint(rest >> 7)
    if isinstance(value, int):
        return varint(number << 3) + varint(value % 2**64)
    return varint(number << 3 | 2) + varint(len(value)) + value


def pprof_file(value=3, location=9):
    """With ids out of order, numbers that are not packed, and numeric labels."""
    texts = [b"", b"wall", b"microseconds", b"f", b"pid", b"rank", b"host", b"node7", b"tid"]
    labels = [field(1, 4) + field(3, 40), field(1, 5), field(1, 6) + field(2, 7), field(1, 8) + field(3, 41)]
    sample = field(1, location) + field(2, value) + b"".join(field(3, label) for label in labels)
    return (field(1, field(1, 1) + field(2, 2)) + field(2, sample) + field(5, field(1, 5) + field(2, 3))
            + field(4, field(1, 9) + field(4, field(1, 5) + field(2, 12))) + b"".join(field(6, text) for text in texts))


def test_numeric_labels_and_units_are_read():
    Path("p").write_bytes(pprof_file())
    assert [(row["pid"], row["tid"], row["self"]) for row in table("threads", file="p")] == [(40, 41, 3000)]
    assert "host:[node7] pid:[40] process:[p] rank:[0]" in pprof("-raw", export("pprof", file="p"))


def test_ranks_reach_sql_and_speedscope():
    Path("p").write_bytes(pprof_file())
    assert run("sqlite3", export("sqlite", file="p"), "SELECT rank, host, cost FROM stack_costs").stdout == \
        "0|node7|3000\n"
    assert json.loads(Path(export("speedscope", file="p")).read_text())["profiles"][0]["name"] == "rank 0, p 41: wall"


def test_faulty_pprof_files_are_told():
    Path("p").write_bytes(pprof_file(location=8))
    assert "refers to a location that the file lacks" in hotlens("report", "p", status=1).stderr
    Path("p").write_bytes(pprof_file()[:-2])
    assert "cut short" in hotlens("report", "p", status=1).stderr
    Path("p").write_bytes(gzip.compress(pprof_file(value=-3)))
    assert "negative" in findings(report(file="p"))["damaged_file"]["message"]


def test_exact_counts_go_everywhere():
    counts = inputs.counts()
    for name in ("functions", "lines"):
        assert table(name, file=export("callgrind", file=counts)) == table(name, file=counts)
    assert pprof_top(export("pprof", file=counts), "Ir", "minimum") == {"main": (10, 100), "work": (90, 90)}
    profiles = json.loads(Path(export("speedscope", file=counts)).read_text())["profiles"]
    assert [sum(profile["weights"]) for profile in profiles] == [100, 10]
    assert run("sqlite3", export("sqlite", file=counts), "SELECT caller, callee, calls, cost FROM arcs").stdout == \
        "main|work|4|90\nmain|work|4|9\n"


def test_speedscope_has_samples_and_zones():
    costs = inputs.random_samples(8)
    document = json.loads(Path(export("speedscope")).read_text())
    found = collections.Counter()
    for profile in document["profiles"]:
        thread, event = re.fullmatch(r"(.*) \d+: (.*)", profile["name"]).groups()
        assert profile["endValue"] == sum(profile["weights"])
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            found[(event, thread, *(document["shared"]["frames"][frame]["name"] for frame in stack))] += weight
    assert found == costs

    document = json.loads(Path(export("speedscope", file=inputs.zones())).read_text())
    edges = [" ".join(f"{event['type']}{document['shared']['frames'][event['frame']]['name']}{event['at'] // 1000}"
                      for event in profile["events"]) for profile in document["profiles"]]
    assert sorted(edges) == ["Oframe0 Odraw0 Cdraw30 Odraw50 Cdraw100 Cframe100 Oframe100 Cframe120",
                             "Oload10 Cload30", "Oload20 Cload60"]


def test_perfetto_has_samples():
    costs = inputs.random_samples(9)
    packets = perfetto_packets(export("perfetto"))
    found = collections.Counter()
    sequences = sorted({packet["sequence"][0] for packet in packets if packet["sample"]})
    for event, sequence in zip(inputs.EVENTS, sequences):
        own = [packet for packet in packets if packet["sequence"] == [sequence]]
        names, frames, chains = (interned(own, kind) for kind in ("function_name", "frame", "stack"))
        totals = collections.Counter()
        for sample in (sample for packet in own for sample in packet["sample"]):
            chain = chains[sample["stack_iid"][0]]["frame_iid"]
            path = [names[frames[frame]["name_iid"][0]]["text"][0] for frame in chain]
            found[(event, inputs.THREADS[sample["tid"][0]], *path)] += sample["count"][0] - totals[sample["cpu"][0]]
            totals[sample["cpu"][0]] = sample["count"][0]
    assert found == costs


def test_perfetto_has_zones_gauges_and_counters():
    packets = perfetto_packets(export("perfetto", file=inputs.zones()))
    names, open_zones, totals, values = interned(packets, "event_name"), collections.defaultdict(list), {}, []
    for time, event in ((packet["timestamp"][0], event) for packet in packets for event in packet["track_event"]):
        if event["type"] == ["BEGIN"]:
            open_zones[event["track_uuid"][0]].append((names[event["name_iid"][0]]["text"][0], time))
        elif event["type"] == ["END"]:
            name, start = open_zones[event["track_uuid"][0]].pop()
            totals[name] = totals.get(name, 0) + time - start
        else:
            values.append((time, event["value"][0]))
    assert totals == {"frame": 120_000, "draw": 80_000, "load": 60_000} and not any(open_zones.values())
    assert values == [(0, 1), (60_000, 3), (120_000, 3)]
    assert {"pid": [7], "tid": [8], "thread_name": ["render"]} in \
        [thread for packet in packets for descriptor in packet["descriptor"] for thread in descriptor["thread"]]
    packets = perfetto_packets(export("perfetto", file=inputs.counters()))
    assert [event["value"][0] for packet in packets for event in packet["track_event"]] == [500, 700]


def test_perfetto_has_frames_and_gpu_spans():
    zoned.trace(build("frames.c", *zoned.SHARED))
    packets = perfetto_packets(export("perfetto"))
    tracks = {track["uuid"][0]: "".join(track["name"]) for packet in packets for track in packet["descriptor"]}
    names, edges = interned(packets, "event_name"), collections.defaultdict(list)
    for packet in packets:
        for event in packet["track_event"]:
            name = names[event["name_iid"][0]]["text"] if event["name_iid"] else event["name"]
            edges[tracks[event["track_uuid"][0]].split(":")[0]].append((*event["type"], *name, *packet["timestamp"]))
    assert [edge[:-1] for edge in edges["GPU"]] == [("BEGIN", "shade"), ("END",)] * 60
    assert len({edge[1] for edge in edges["frames"][::2]}) == 60 and len(edges["frames"]) == 120
    for kind, track in (("gpu", "GPU"), ("frame", "frames")):
        rows = hotlens("query", "--format", "csv", f"SELECT start_ns, end_ns FROM slices WHERE kind = '{kind}'").stdout
        assert [edge[-1] for edge in edges[track]] == [int(time) for time in re.findall(r"\d+", rows)]


def test_v8s_samples_keep_their_times_and_their_clock():
    nodes = [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]},
             {"id": 2, "callFrame": {"functionName": "f"}}]
    Path("p").write_text(json.dumps({"nodes": nodes, "startTime": 100, "endTime": 190, "samples": [2, 2],
                                     "timeDeltas": [10, 30]}))
    packets = perfetto_packets(export("perfetto", file="p"))
    assert [(packet["timestamp"], sample["count"]) for packet in packets for sample in packet["sample"]] == \
        [([10_000], [30_000]), ([40_000], [80_000])]
    assert "wall_clock/nanoseconds" in pprof("-raw", export("pprof", file="p"))
    Path("heap").write_text(json.dumps({"head": {"callFrame": {"functionName": "f"}, "selfSize": 8}}))
    assert "not a recording" in hotlens("report", "heap", status=1).stderr


def test_perfetto_overlays_no_files_without_a_common_clock():
    inputs.random_samples(0, "a")
    inputs.random_samples(1, "b")
    assert "share none" in hotlens("export", "a", "b", "--to", "perfetto", status=1).stderr
    save_job([{"solve": 2}, {"solve": 3}], "job")
    assert "--rank" in hotlens("export", "job", "--to", "perfetto", status=1).stderr
    assert sum(len(packet["sample"]) for packet in perfetto_packets(export("perfetto", "--rank", 1, file="job"))) == 3
    zoned.trace(build("frames.c", *zoned.SHARED), options=("--sample",))
    assert {kind for packet in perfetto_packets(export("perfetto")) for kind in packet} >= {"sample", "track_event"}


def test_hostile_names_stay_text():
    names = page_inputs.HOSTILE
    page_inputs.random_stacks("hotlens.data", ["main", *names], seed=2)
    expected = {name.decode(errors="replace") if isinstance(name, bytes) else name for name in names}
    frames = json.loads(Path(export("speedscope")).read_text())["shared"]["frames"]
    assert expected <= {frame["name"] for frame in frames}
    with sqlite3.connect(export("sqlite")) as database:
        assert expected <= {name for name, in database.execute("SELECT function FROM stacks")}
    packed = gzip.decompress(Path(export("pprof")).read_bytes())
    assert all(name.encode() in packed for name in expected) and b"bad\xff" not in packed
    ElementTree.parse(export("svg"))
    for target in ("folded", "callgrind"):
        assert table("events", file=export(target))[0]["total"] == table("events")[0]["total"]
    assert len(functions(file="callgrind")) == len(functions())


@pytest.mark.parametrize("make", [inputs.counters, lambda: inputs.schedule(0) and "trace.txt"])
def test_script_says_when_there_are_no_samples(make):
    Path("out").write_text("precious")
    assert "no samples to list" in hotlens("script", make(), "-o", "out", status=1).stderr
    assert Path("out").read_text() == "precious"


def schedule_tables(file):
    tables = report("--table", SCHEDULE_TABLES, file=file)["tables"]
    return {name: sorted(map(str, rows)) for name, rows in tables.items()}


@pytest.mark.parametrize("seed", range(2))
def test_a_schedule_comes_back_from_perfetto(seed):
    run_ns = inputs.schedule(seed)
    assert {row["tid"]: row["run_ns"] for row in table("threads", file=export("perfetto", file="trace.txt"))} == run_ns
    assert schedule_tables("perfetto") == schedule_tables("trace.txt")
    assert any(packet["bundle"] for packet in perfetto_packets("perfetto"))


@pytest.mark.parametrize("trace", TRACES, ids=[path.name for path in TRACES])
def test_real_schedules_come_back_from_perfetto(trace):
    assert schedule_tables(export("perfetto", file=trace)) == schedule_tables(trace)


def test_sqlite_has_the_report_and_the_samples():
    costs = inputs.random_samples(10)
    assert run("sqlite3", export("sqlite"), "PRAGMA integrity_check").stdout == "ok\n"
    with sqlite3.connect("sqlite") as database:
        for source in ("samples", "stack_costs"):
            rows = database.execute(f"SELECT event, thread, path, sum(cost) FROM {source} JOIN paths USING (stack) "
                                    "GROUP BY 1, 2, 3")
            assert {(event, thread, *path.split(";")): cost for event, thread, path, cost in rows} == costs
        rows = database.execute("SELECT function, self, inclusive FROM functions WHERE event = 'instructions'")
        assert {name: (own, inclusive) for name, own, inclusive in rows} == inputs.function_costs(costs, "instructions")


@pytest.mark.parametrize("make, target, advice", [
    (inputs.counters, "pprof", "hold stacks, and stat.csv has none; try --to perfetto or --to sqlite"),
    (inputs.counts, "perfetto", "nothing in counts.out has a time; try --to pprof"),
    (lambda: inputs.schedule(0) and "trace.txt", "speedscope", "try --to perfetto"),
    (lambda: inputs.schedule(0) and "trace.txt", "folded", "try --to perfetto"),
])
def test_a_format_that_cannot_hold_it_says_so(make, target, advice):
    Path("out").write_text("precious")
    assert advice in hotlens("export", make(), "--to", target, "-o", "out", status=1).stderr
    assert Path("out").read_text() == "precious"


def test_a_failed_write_leaves_the_earlier_output():
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    inputs.random_samples(0)
    Path("folder").mkdir()
    Path("folder/out").write_text("precious")
    for target in ("folded", "perfetto", "sqlite"):
        hotlens("export", "--to", target, "-o", "folder/out", status=1, preexec_fn=limit_files)
    assert [(path.name, path.read_text()) for path in Path("folder").iterdir()] == [("out", "precious")]
    Path("link").symlink_to("folder/out")
    Path("folder/out").chmod(0o600)
    hotlens("export", "--to", "folded", "-o", "link")
    assert Path("folder/out").read_text().startswith("app;main") and Path("link").stat().st_mode & 0o777 == 0o600


def test_binary_formats_stay_off_terminals():
    inputs.random_samples(0)
    controller, terminal = pty.openpty()
    for target in ("pprof", "perfetto", "sqlite"):
        result = hotlens("export", "--to", target, status=2, capture_output=False, stdout=terminal,
                         stderr=subprocess.PIPE)
        assert "give -o FILE" in result.stderr
    os.close(controller)
    os.close(terminal)
    assert hotlens("export", "--to", "sqlite").stdout.startswith("SQLite format 3")
