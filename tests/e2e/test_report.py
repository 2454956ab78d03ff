"""`report` and `export` of hand-built files, whose right answers are known by arithmetic."""

import collections
import random
from pathlib import Path

import pytest

import perfdata
from harness import findings, functions, hotlens, report, stacks, table
from perfdata import CPU_CLOCK, CYCLES, INSTRUCTIONS, START, Library, Recording


@pytest.fixture
def lib():
    return Library("app", "main", "a", "b", "c", "_ZN2ns4workEi", "_ZN2ns4workEd")


def path(lib, names):
    return [lib[name] for name in names.split()]


def costs(rows, key, value="self"):
    return {row[key]: row[value] for row in rows}


@pytest.fixture
def simple(lib):
    """a recurses, and c has two callers. The periods add up to 100."""
    recording = Recording()
    recording.start(7, "app", lib)
    for names, period in [("main a a a", 10), ("main a a c", 20), ("main b c", 30), ("main b", 35), ("main", 5)]:
        recording.sample(7, path(lib, names), period)
    recording.save()
    return recording


def test_self_and_inclusive_count_recursion_once(simple):
    rows = functions()
    assert {name: (row["self"], row["inclusive"]) for name, row in rows.items()} == {
        "main": (5, 100), "a": (10, 30), "b": (35, 65), "c": (50, 50)}
    assert [rows["c"][key] for key in ("samples", "self_share", "module", "calls")] == [2, 0.5, "app", None]
    assert table("events") == [{"event": "cycles", "samples": 5, "total": 100, "unit": "count"}]


def test_order_and_limits(simple):
    def names(*options):
        return [row["function"] for row in table("functions", *options)]
    assert names() == ["c", "b", "a", "main"]
    assert names("--children") == ["main", "b", "c", "a"]
    assert names("--top", 2) == ["c", "b"]
    assert names("--percent-limit", 10) == ["c", "b", "a"]


def tree(name, *options):
    return [(row["depth"], row["function"], row["inclusive"], row["self"]) for row in table(name, *options)]


def test_trees(simple):
    assert tree("call_tree") == [(0, "main", 100, 5), (1, "b", 65, 35), (2, "c", 30, 30), (1, "a", 30, 0),
                                 (2, "a", 30, 0), (3, "c", 20, 20), (3, "a", 10, 10)]
    assert tree("call_tree", "--top", 2) == [(0, "main", 100, 5), (1, "b", 65, 35)]
    assert tree("inverted_tree")[:6] == [(0, "c", 50, 50), (1, "b", 30, 0), (2, "main", 30, 0), (1, "a", 20, 0),
                                         (2, "a", 20, 0), (3, "main", 20, 0)]
    assert tree("hot_path") == [(0, "main", 100, 5), (1, "b", 65, 35)]
    assert costs(table("call_depth"), "depth") == {1: 5, 2: 35, 3: 30, 4: 30}


def test_callers_and_callees(simple):
    tables = report("--function", "a")["tables"]
    assert costs(tables["callers"], "function", "inclusive") == {"main": 30, "a": 30}
    assert costs(tables["callees"], "function", "inclusive") == {"a": 30, "c": 20}
    assert costs(table("callers"), "function", "inclusive") == {"b": 30, "a": 20}


def test_choosing_a_function(lib):
    recording = Recording()
    recording.start(7, "app", lib)
    recording.sample(7, path(lib, "main _ZN2ns4workEi _ZN2ns4workEd"))
    recording.save()
    assert table("callers", "--function", "ns::work(double)")[0]["function"] == "ns::work(int)"
    assert table("callers", "--function", "_ZN2ns4workEi", "--no-demangle")[0]["function"] == "main"
    message = hotlens("report", "--function", "work", status=1).stderr
    assert "ns::work(int)" in message and "ns::work(double)" in message
    assert "no sampled function" in hotlens("report", "--function", "absent", status=1).stderr


def test_folded(simple):
    assert hotlens("export", "--to", "folded").stdout == (
        "app;main 5\napp;main;a;a;a 10\napp;main;a;a;c 20\napp;main;b 35\napp;main;b;c 30\n")


def test_without_stacks_inclusive_is_not_measured(lib):
    recording = Recording(stacks=False)
    recording.start(7, "app", lib)
    recording.sample(7, [lib["a"]], 3)
    recording.sample(7, [lib["a"]], 4)
    recording.save()
    document = report()
    assert (document["tables"]["functions"][0]["self"], document["tables"]["functions"][0]["inclusive"]) == (7, None)
    assert document["meta"]["complete_stacks"] is None and document["meta"]["cpu_ns"] is None


@pytest.fixture
def busy(lib):
    """Two processes, three threads, two CPUs, two events; a sample a second, and each period is a bit of its own."""
    recording = Recording(CYCLES, INSTRUCTIONS)
    recording.start(7, "first", lib)
    recording.fork(7, 7, tid=8)
    recording.comm(7, "worker", tid=8)
    recording.start(9, "second", lib)
    for i, (pid, tid, cpu) in enumerate([(7, 7, 0), (7, 8, 1), (9, 9, 1), (7, 8, 0)]):
        recording.sample(pid, path(lib, "main a"), 1 << i, tid=tid, cpu=cpu, time=(2 + i) * START)
    recording.sample(9, path(lib, "main b"), 1000, event=1)
    recording.save()


def test_tables_by_task_cpu_and_event(busy):
    tables = report("-e", "cycles")["tables"]
    assert costs(tables["processes"], "process") == {"first": 11, "second": 4}
    assert costs(tables["threads"], "thread") == {"first": 1, "worker": 10, "second": 4}
    assert costs(tables["cpus"], "cpu") == {0: 9, 1: 6}
    assert {(row["event"], row["function"], row["self_share"]) for row in table("functions") if row["self"]} == {
        ("cycles", "a", 1), ("instructions", "b", 1)}
    assert stacks("-e", "instructions") == [(["second", "main", "b"], 1000)]


@pytest.mark.parametrize("options, total", [
    ("--pid 7", 11), ("--process second", 4), ("--tid 8", 10), ("--comms worker,second", 14), ("-C 1", 6),
    ("--cpu 0-1", 15), ("--time 1s,3s", 6), ("--time 1500ms,", 12), ("--time ,1s", 1), ("--dsos app", 15),
    ("--module other", 0), ("-p first -C 0 --time 2s,", 8)])
def test_filters(busy, options, total):
    assert table("events", *options.split())[0]["total"] == total


def test_filters_that_cannot_apply_are_errors(lib):
    recording = Recording(cpu=False)
    recording.start(7, "app", lib)
    recording.sample(7, [lib["a"]])
    recording.save()
    assert "which CPU" in hotlens("report", "-C", "0", status=1).stderr
    assert "it has cycles" in hotlens("report", "-e", "instructions", status=1).stderr
    assert "no_samples" in findings(report("--pid", "8"))


def test_mappings_apply_in_time_order_whatever_the_file_order(lib):
    other = Library("libother.so", "x")
    recording = Recording()
    recording.start(7, "app", lib)
    recording.sample(7, [lib["main"]], 1, time=START + 10**5)
    recording.sample(7, [lib["main"]], 2, time=START + 10**7)
    recording.round()
    recording.map(7, other, time=START + 10**6)
    recording.round()
    recording.save()
    assert costs(table("functions"), "function") == {"main": 1, "x": 2}
    assert costs(table("layers"), "layer") == {"application": 1, "library": 2}


def test_fork_inherits_mappings_and_exec_drops_them(lib):
    recording = Recording()
    recording.start(7, "parent", lib)
    recording.fork(7, 8)
    recording.sample(8, [lib["a"]], 1)
    recording.comm(8, "child", is_exec=True, time=2 * START)
    recording.sample(8, [lib["a"]], 2)
    recording.exit(8, time=5 * START)
    recording.sample(7, [lib["a"]], 4)
    recording.save()
    assert sorted(stacks()) == [(["child", "[unknown]"], 2), (["parent", "a"], 5)]
    assert costs(table("processes"), "process", "wall_ns")["child"] == 3 * START


def test_a_sampling_leader_gives_each_member_its_gain(lib):
    recording = Recording(CYCLES, INSTRUCTIONS, group=True)
    recording.start(7, "app", lib)
    recording.sample(7, [lib["a"]], counts=(100, 30))
    recording.sample(7, [lib["b"]], counts=(200, 500))
    recording.save()
    assert {(row["event"], row["function"]): row["self"] for row in table("functions")} == {
        ("cycles", "a"): 100, ("cycles", "b"): 100, ("instructions", "a"): 30, ("instructions", "b"): 470}
    assert table("events", "--time", "1us,")[1]["total"] == 470


def test_deferred_user_stacks_join_their_samples(lib):
    kernel = 0xffff800000000100
    recording = Recording()
    recording.start(7, "app", lib)
    for cookie in (1, 2, 2, 3):
        chain = [perfdata.CONTEXT_KERNEL, kernel, perfdata.CONTEXT_DEFERRED, cookie]
        if cookie == 3:
            recording.deferred(7, 2, path(lib, "main a"))
        recording.sample(7, [kernel], cookie * 10, chain=chain, mode=perfdata.KERNEL)
    recording.save()
    assert sorted((frames[1:-1], cost) for frames, cost in stacks()) == [([], 40), (["main", "a"], 40)]
    # One whose stack never comes keeps its place.
    assert hotlens("script", "-F", "period").stdout.split() == ["10", "20", "20", "30"]


def test_trust_figures(lib):
    recording = Recording(CPU_CLOCK)
    recording.start(7, "app", lib)
    for _ in range(50):
        recording.sample(7, path(lib, "main a"))
        recording.sample(7, [0x5000, lib["a"]])
    recording.lost(25)
    recording.save()
    document = report()
    meta = document["meta"]
    assert [meta[key] for key in ("samples", "lost", "complete_stacks", "named_frames")] == [100, 25, 0.5, 0.75]
    found = findings(document)
    assert "20.0%" in found["lost_samples"]["message"] and found["lost_samples"]["severity"] == "severe"
    assert all(found[name]["evidence"] and found[name]["advice"] for name in ("cut_stacks", "unnamed_frames"))


def test_files_folders_pipes_and_stdin_agree(simple):
    expected = table("functions")
    Path("folder").mkdir()
    for name in ("folder/1", "folder/2"):
        simple.save(name, pipe=name == "folder/1")
    assert table("functions", file="folder/1") == expected
    for data in (simple.bytes(), simple.bytes(pipe=True)):
        assert table("functions", file="-", input=data, text=False, errors=None) == expected
    doubled = {row["function"]: 2 * row["self"] for row in expected}
    assert costs(table("functions", file="folder"), "function") == doubled
    assert costs(table("functions", "folder/2"), "function") == doubled


@pytest.mark.parametrize("seed", range(4))
def test_random_profiles_match_a_direct_count(lib, seed):
    generator = random.Random(seed)
    recording = Recording()
    for pid in (7, 8):
        recording.start(pid, f"p{pid}", lib)
    own, inclusive, folded = collections.Counter(), collections.Counter(), collections.Counter()
    for i in range(6000):
        names = ["main"] + generator.choices("abc", k=generator.randrange(8))
        pid, period = generator.choice((7, 8)), generator.randrange(1, 10**9)
        recording.sample(pid, [lib[name] + generator.randrange(2) for name in names], period,
                         time=2 * START + i // 100 * 1000 + generator.randrange(1000))
        own[names[-1]] += period
        inclusive.update(dict.fromkeys(names, period))
        folded[(f"p{pid}", *names)] += period
        if i % 100 == 99:
            recording.round()
    recording.save()
    assert {name: (row["self"], row["inclusive"]) for name, row in functions().items()} == {
        name: (own[name], inclusive[name]) for name in inclusive}
    assert {tuple(frames): cost for frames, cost in stacks()} == folded
    assert costs((row for row in table("inverted_tree") if not row["depth"]), "function", "inclusive") == own
