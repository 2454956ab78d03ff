"""perf script text and folded stacks, against other collapsers' results and by arithmetic."""

import collections
import random
import re
from pathlib import Path

import pytest

from harness import CORPUS, findings, functions, hotlens, report, stacks, table

TEXTS = CORPUS / "perf-text"
EXPECTED = sorted(TEXTS.glob("script-*.folded"))

SCRIPT = """\
# hostname : lab
my worker 2 41/42 [003] 10.000100:       1000 cpu-clock:
\t            1234 inner+0x4 (inlined)
\t            1234 outer(int) const+0x14 (/opt/my app (v2)/prog)
\t            2345 main+0x20 (/opt/my app (v2)/prog)

dd 43/43 [001] 10.002100:       3000 cpu-clock:
\tffffffff81000010 vfs_read+0x10 ([kernel.kallsyms])
\t            3456 [unknown] (/lib/libc.so.6)
\t               0 [cut: no unwind information] ([unknown])

"""
SCRIPT_STACKS = [(["dd", "[cut: no unwind information]", "[libc.so.6]", "vfs_read"], 3000),
                 (["my worker 2", "main", "outer(int) const", "inner"], 1000)]


def as_collapsers_spell(frames):
    """They drop parameters and quotes, tidy Java's names, and add marks for the kernel and JITs."""
    names = []
    for name in frames:
        name = re.sub(r"_\[[kj]\]$|[\"']", "", name)
        name = re.sub(r"(?<!\.)\((?!anonymous namespace).*", "", name) or "()"
        names.append("?" if name[0] in "[ " else re.sub(r"^L(?=.*/)", "", name).replace(" ", "_"))
    return tuple(names)


def totals(pairs):
    sums = collections.Counter()
    for frames, cost in pairs:
        sums[as_collapsers_spell(frames)] += cost
    return sums


@pytest.mark.skipif(not EXPECTED, reason="there is no corpus beside the checkout")
@pytest.mark.parametrize("expected", EXPECTED, ids=[path.name for path in EXPECTED])
def test_corpus_gives_the_collapsers_stacks(expected):
    text = TEXTS / (expected.name.split(".")[0] + ".txt")
    lines = [line.rsplit(" ", 1) for line in expected.read_text().splitlines()]
    wanted = totals((re.sub(r"^([^;]*)-[\d?]+/\d+;", r"\1;", frames).split(";"), int(cost)) for frames, cost in lines)
    # FlameGraph's collapser loses the last sample of a file that does not end with an empty line.
    whole = text.read_bytes()
    is_flame_graphs = expected.name.endswith((".all.folded", ".tid.folded"))
    Path("ended").write_bytes(whole[:whole.rfind(b"\n\n") + 2] if is_flame_graphs else whole)
    ours = stacks("--no-demangle", file="ended")
    if "single-line" in text.name:  # they take cycles:u and cycles for one event
        ours += [(["false", row["function"]], row["self"]) for row in table("functions", file=text)[1:]]
    assert totals(ours) == wanted
    assert "damaged_file" not in findings(report(file=text))
    assert table("events", file=expected)[0]["total"] == sum(wanted.values())


def test_every_field_of_script_text_is_read():
    Path("s.txt").write_text(SCRIPT)
    assert stacks(file="s.txt") == SCRIPT_STACKS
    document = report("--table", "all", file="s.txt")
    assert (document["meta"]["host"], document["meta"]["duration_ns"]) == ("lab", 2_000_000)
    assert {(row["pid"], row["tid"]) for row in document["tables"]["threads"]} == {(41, 42), (43, 43)}
    rows = functions(file="s.txt")
    assert (rows["inner"]["inlined"], rows["inner"]["module"], rows["main"]["inclusive"]) == (True, "prog", 1000)
    for option in (("-C", 1), ("--time", "1ms,"), ("-t", "dd"), ("--module", "[kernel.kallsyms]")):
        assert stacks(*option, file="s.txt") == SCRIPT_STACKS[:1]
    Path("again.txt").write_text(hotlens("script", "s.txt").stdout)
    assert stacks(file="again.txt") == SCRIPT_STACKS


@pytest.mark.parametrize("text, expected", [
    ("  a b 12 [000]  1.5:  77 cycles:u:      400123 add+0x1 (/p)\n", (["a b", "add"], 77)),
    ("a 12  1.5: 9 loads:     7ffd00000010 |OP LOAD|LVL L1 hit|   12           400123 f (/p)\n", (["a", "f"], 9)),
    ("a 12         77 cycles:\n\t          400123 f (/p)\n", (["a", "f"], 77)),
    ("a 1 12 cycles:\n\t          400123 f (/p)\n", (["a 1", "f"], 1)),
    ("sshd: me 12 1.5: syscalls:sys_enter_read: fd: 3, buf: 1\n\t          400123 f (/p)\n", (["sshd: me", "f"], 1)),
    ("a 12\n\t          400123 f\n\t          400200 g\n", (["a", "g", "f"], 1)),
    ("\n\t          400123 f\n\n\n\t          400123 f\n", (["[unknown]", "f"], 2)),
    ("a 12 1.5: PERF_RECORD_COMM exec: a:12/12\na 12 1.6: 5 cycles:\n\t          400123 f (/p)\n", (["a", "f"], 5)),
])
def test_script_fields_may_be_missing(text, expected):
    Path("s.txt").write_text(text)
    assert stacks(file="s.txt") == [expected]
    assert "damaged_file" not in findings(report(file="s.txt"))


def test_source_lines_in_script_text():
    Path("s.txt").write_text("a 12 1.5: 5 cycles:\n\t             123 inner\n  a.h:3 (inlined)\n"
                             "\t             123 f (/p)\n  a.c:7\n\t             200 g (/p)\n  p[200]\n")
    assert stacks(file="s.txt") == [(["a", "g", "f", "inner"], 5)]
    assert [(row["file"], row["line"]) for row in table("lines", file="s.txt") if row["self"]] == [("a.h", 3)]


@pytest.mark.parametrize("text", [SCRIPT, "t;main;f 3\nt;main;g 4\n"])
@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r").encode(),
    lambda text: text.encode("utf-16"),
    lambda text: text.expandtabs().replace("\n", " \n\n").encode(),
    lambda text: ("Profile of Tuesday: slow\n\n" + text).rstrip().encode(),
])
def test_text_as_people_save_it(text, save):
    Path("clean").write_text(text)
    Path("saved").write_bytes(save(text))
    assert stacks(file="saved") == stacks(file="clean")
    assert "damaged_file" not in findings(report(file="saved"))


def test_a_cut_sample_is_left_out_and_told():
    Path("s.txt").write_text(SCRIPT[:SCRIPT.index("(/lib/libc")])
    assert stacks(file="s.txt") == SCRIPT_STACKS[1:]
    assert "line 9 is cut short" in findings(report(file="s.txt"))["damaged_file"]["message"]


def test_py_spy_frames_have_files_lines_and_threads():
    task = 'process 7:"python app.py";thread (0x7F01): MainThread;'
    Path("f").write_text(f"{task}<module> (app.py:9);run (a.py:3) 30\n{task}<module> (app.py:9);run (b.py:5) 10\n")
    assert [(row["file"], row["line"], row["self"]) for row in table("lines", file="f") if row["self"]] == \
        [("a.py", 3, 30), ("b.py", 5, 10)]
    assert [(row["thread"], row["pid"], row["samples"]) for row in table("threads", file="f")] == \
        [("MainThread", 7, 40)]


def test_async_profiler_and_dtrace_marks():
    Path("f").write_text("[pool 1 tid=12];java/lang/Thread.run_[j];A.get_[i];vfs_read_[k] 5\n"
                         "[GC tid=13];libjvm.so`collect+0x1f;[libc.so.6] 2\n")
    rows = functions(file="f")
    assert (rows["A.get"]["inlined"], rows["vfs_read"]["module"]) == (True, "[kernel.kallsyms]")
    assert (rows["collect"]["module"], rows["[unknown]"]["module"]) == ("libjvm.so", "libc.so.6")
    assert stacks("-t", 12, "--no-inline", file="f") == [(["pool 1", "java/lang/Thread.run", "vfs_read"], 5)]


@pytest.mark.parametrize("weights, samples", [
    ((3, 5), 8), ((750_000, 1_250_000), 8), ((750_001, 1_250_000), None),
    ((1_061_000, 2_130_000), None),  # microseconds, written as nanoseconds
    (range(1001, 1011), None), (range(1, 11), 55),  # no stack is rare, or some are
])
def test_only_weights_that_can_be_samples_count_as_them(weights, samples):
    Path("f").write_text("".join(f"main;f{weight} {weight}\n" for weight in weights))
    assert [(row["samples"], row["total"]) for row in table("events", file="f")] == [(samples, sum(weights))]


def test_one_file_without_numbers_of_samples_leaves_the_sum_unknown():
    Path("f").write_text("main;f 3\n")
    Path("g").write_text("main;f 750001\n")
    assert [(row["samples"], row["total"]) for row in table("events", "g", file="f")] == [(None, 750_004)]


def test_fractional_weights_become_millionths():
    Path("f").write_text("t;_start;a 2\nt;_start;b 0.25\nt;_start;c 1.5e+03\nt;_start;a 1e-06\n")
    assert stacks(file="f") == [(["t", "_start", name], cost)
                                for name, cost in [("a", 2_000_001), ("b", 250_000), ("c", 1_500_000_000)]]
    assert [(row["event"], row["samples"]) for row in table("events", file="f")] == [("weight_millionths", None)]
    Path("whole").write_text("t;_start;a 2.0\nt;_start;b 1e+01\n")
    assert [(row["event"], row["total"]) for row in table("events", file="whole")] == [("weight", 12)]
    assert "nothing in common" in hotlens("diff", "whole", "f", status=1).stderr


@pytest.mark.parametrize("text, options, cause", [
    ("a;b 99999999999999\na;c 0.5\n", (), "line 2: the weights add up to more than 64 bits"),
    ("a;b 1 2\na;c 3 4\n", (), "two weights"),
    ("a;b 9999999999999999999\na;c 9999999999999999999\n", (), "64 bits"),
    ("a;b 1\n", ("--time", "1,2"), "no times"),
    ("Dear all;\nsee page 3\nthanks; bye\n", (), "not a recording"),
])
def test_what_folded_stacks_cannot_mean_is_refused(text, options, cause):
    Path("f").write_text(text)
    assert cause in hotlens("report", "f", *options, status=1).stderr


@pytest.mark.parametrize("seed", range(4))
def test_random_folded_stacks_come_back(seed):
    chance = random.Random(seed)
    names = ["f", "ff", "f g", "operator()", "T<a, b>::c(int)", "é", "x" * 5000]
    lines = [(";".join(chance.choices(names, k=chance.randint(1, 6))), chance.randint(1, 99)) for _ in range(300)]
    Path("f").write_text("".join(f"{frames} {cost}\n" for frames, cost in (sorted(lines) if seed % 2 else lines)))
    expected = collections.Counter()
    for frames, cost in lines:
        expected[frames] += cost
    assert {";".join(frames): cost for frames, cost in stacks(file="f")} == expected
