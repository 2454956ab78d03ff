"""Chrome's trace JSON and V8's profiles."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import findings, functions, hotlens, report, run, stacks, table
from zoned import zone_sums


def event(phase, name, time, tid=1, **rest):
    return {"ph": phase, "name": name, "ts": time, "pid": 1, "tid": tid, **rest}


def save(content, name="trace.json"):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def zones(content, *options):
    return zone_sums(*options, file=save(content))


EVENTS = [
    event("X", "frame", 1000, dur=100),
    event("B", "draw", 1010), event("X", "upload", 1020.5, dur=9.25), {"ph": "E", "ts": 1050, "pid": 1, "tid": 1},
    event("X", "upload", 1000, tid=2, dur=4),
    event("b", "load", 1005, id="0x1", cat="io"), event("b", "load", 1006, id="0x2", cat="io"),
    event("e", "load", 1025, tid=2, id="0x1", cat="io"), event("e", "load", 1036, id="0x2", cat="io"),
    event("C", "heap", 1000, args={"used": -1.5}), event("C", "heap", 1075, args={"used": 6.5}),
    event("i", "click", 1030),
    event("M", "thread_name", 0, args={"name": "main"}), event("M", "thread_name", 0, tid=2, args={"name": "work"}),
]
ZONES = {"frame": (1, 100_000, 60_000), "draw": (1, 40_000, 30_750), "upload": (2, 13_250, 13_250),
         "load": (2, 50_000, 50_000)}
LINES = "".join(json.dumps(item) + ",\r\n" for item in EVENTS)


@pytest.mark.parametrize("content", [
    EVENTS, {"otherData": {"nodes": [{"id": 1}]}, "traceEvents": EVENTS}, "[" + LINES, "[" + LINES + "]",
    "\ufeff" + json.dumps(EVENTS, sort_keys=True, indent=2),
], ids=["array", "object", "unterminated", "last comma", "sorted keys"])
def test_every_form_gives_the_same(content):
    assert zones(content) == ZONES
    document = report(file="trace.json")
    gauge, = document["tables"]["gauges"]
    assert (gauge["gauge"], gauge["mean"], gauge["min"], gauge["max"]) == ("heap.used", 0.5, -1.5, 6.5)
    assert [(row["value"], row["count"]) for row in document["tables"]["zone_values"]] == [("click", 1)]
    assert not findings(document)


def test_the_order_of_events_does_not_matter():
    for seed in range(5):
        assert zones(random.Random(seed).sample(EVENTS, len(EVENTS))) == ZONES


def test_filters():
    assert zones(EVENTS, "--thread", "work") == {"upload": (1, 4000, 4000)}
    assert zones(EVENTS, "--time", "40us,60us") == {"frame": (1, 20_000, 10_000), "draw": (1, 10_000, 10_000)}


def test_zones_export_as_stacks():
    assert sorted(stacks(file=save(EVENTS))) == [
        (["main", "frame"], 60_000), (["main", "frame", "draw"], 30_750),
        (["main", "frame", "draw", "upload"], 9250), (["work", "upload"], 4000)]


def test_unix_times_keep_their_nanoseconds():
    assert zones('[{"ph":"B","name":"a","ts":1700000000000000.001},{"ph":"E","ts":1700000000000000.008}]') == {
        "a": (1, 7, 7)}


def test_unmatched_and_crossing_events_spoil_nothing_else():
    strays = [event("E", "never begun", 1015), event("B", "never ended", 1016), event("X", "no length", 1017),
              event("X", "crossing", 1090, dur=50)]
    named = [{"name": "draw", **item} for item in EVENTS]
    assert zones(named + strays) == {**ZONES, "crossing": (1, 50_000, 50_000)}
    meta = report(file="trace.json")["meta"]
    assert (meta["unmatched_begins"], meta["unmatched_ends"]) == (2, 1)


def test_a_cut_file_keeps_its_whole_events():
    text = json.dumps({"traceEvents": EVENTS})
    assert zones(text[:text.index("draw")]) == {"frame": (1, 100_000, 100_000)}
    assert "cut short" in findings(report(file="trace.json"))["damaged_file"]["message"]
    assert "stops being JSON" in hotlens("report", save('{"traceEvents": [oops'), status=1).stderr


def test_damaged_bytes_never_crash():
    chance = random.Random(1)
    text = json.dumps(EVENTS + profile_events())
    for _ in range(30):
        words = text.split(" ")
        for _ in range(8):
            words[chance.randrange(len(words))] = chance.choice(["-1,", "4e15,", "[],", '"x",', chance.choice(words)])
        assert hotlens("report", save(" ".join(words)), "--table", "all", status=None).returncode in (0, 1)


def node(number, name, **rest):
    return {"id": number, "callFrame": {"functionName": name, "url": "file:///a.js", "lineNumber": 4}, **rest}


STACKS = [(["outer"], 300_000), (["outer", "(anonymous:5)"], 700_000)]


def profile_events(id="0x1"):
    def chunk(time, nodes, samples, deltas):
        data = {"cpuProfile": {"nodes": nodes, "samples": samples}, "timeDeltas": deltas}
        return event("P", "ProfileChunk", time, tid=9, id=id, args={"data": data})
    return [event("P", "ProfileChunk", 3000, id=id, args={"data": {"endTime": 2100}}),
            chunk(2500, [node(3, "", parent=2)], [3, 3], [300, 200]),
            chunk(2000, [node(1, "(root)"), node(2, "outer", parent=1)], [2], [100]),
            event("P", "Profile", 1000, id=id, args={"data": {"startTime": 1000}})]


@pytest.mark.parametrize("content", [
    {"nodes": [node(1, "(root)", children=[2]), node(2, "outer", children=[3]), node(3, "")],
     "startTime": 1000, "endTime": 2100, "samples": [3, 2, 3], "timeDeltas": [400, -300, 500]},
    profile_events(), profile_events() + profile_events("0x2"),
], ids=["cpuprofile", "chunks", "two profilers"])
def test_a_sample_lasts_until_the_next(content):
    assert [(frames[1:], cost) for frames, cost in stacks(file=save(content))] == STACKS
    assert "severe" not in {finding["severity"] for finding in report(file="trace.json")["findings"]}


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_nodes_profile_has_its_samples():
    run("node", "--cpu-prof", "--cpu-prof-name=a.cpuprofile", "-e",
        "function spin() { for (let i = 0, end = Date.now() + 50; Date.now() < end; i++); } spin()")
    profile = json.loads(Path("a.cpuprofile").read_text())
    names = {item["id"]: item["callFrame"]["functionName"] for item in profile["nodes"]}
    expected = Counter(names[sample] for sample in profile["samples"])
    assert table("events", file="a.cpuprofile")[0]["samples"] == len(profile["samples"])
    assert functions(file="a.cpuprofile").get("spin", {"samples": 0})["samples"] == expected["spin"]


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs Clang")
def test_totals_agree_with_clangs_own():
    save("template <int N> struct A : A<N - 1> {}; template <> struct A<0> {}; A<300> a;", "a.cc")
    run("clang++", "-c", "-ftime-trace", "-ftime-trace-granularity=0", "a.cc")
    events = json.loads(Path("a.json").read_text())["traceEvents"]
    own = {item["name"]: item["dur"] * 1000 for item in events if item["name"].startswith("Total ")}
    ours = {row["zone"]: row for row in table("zones", file="a.json")}
    assert not set(own) & set(ours)
    assert ours["InstantiateClass"]["count"] >= 300
    for name in ("ExecuteCompiler", "Frontend", "InstantiateClass"):
        assert ours[name]["total_ns"] == pytest.approx(own["Total " + name], abs=5000)


@pytest.mark.parametrize("text", ["", "# tracer: nop\n"])
def test_the_kernels_events_are_not_left_out_in_silence(text):
    file = save({"traceEvents": [event("X", "a", 0, dur=5)], "systemTraceEvents": text})
    assert ("system_events_left_out" in findings(report(file=file))) == bool(text)
