"""The Callgrind format, from files written here. Expected values are sums of what was written."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import findings, functions, hotlens, report, stacks, table

FILE = "hotlens.data"

# main spends 20 and calls f once for 400 and g three times for 400; f spends 100 and calls g twice for 300.
PLAIN = """# callgrind format
events: Ir

fl=a.c
fn=main
16 20
cfn=f
calls=1 50
16 400
cfi=b.c
cfn=g
calls=3 20
17 400

fn=f
51 100
cfl=b.c
cfn=g
calls=2 20
51 300

fl=b.c
fn=g
20 700
"""

COMPRESSED = """version: 1
positions: instr line
events: Ir
fl=(1) a.c
fl=(2) b.c
fn=(7) g
fl=(1)
fn=(1) main
0x4000 0x10 0xf
+2 * 5
jfi=(2)
jfn=(2) f
jcnd=1/2 +90 +30
* *
cfn=(2)
calls=1 +64 +34
+3 * 400
cfi=(2)
cfn=(7)
calls=3 -100 +4
+5 +1 400
fn=(2)
+100 +34\t100
cfi=(2)
cfn=(7)
calls=2 0 0
* * 300
fl=(2)
fn=(7)
-50 -31 700
totals: 820
"""


def save(text, name=FILE):
    Path(name).write_bytes(text.encode())
    return name


def costs(*arguments, **options):
    return {name: (row["self"], row["inclusive"], row["calls"])
            for name, row in functions(*arguments, **options).items()}


def lines():
    return {(row["file"], row["line"]): row["self"] for row in table("lines")}


@pytest.mark.parametrize("text", [
    PLAIN, COMPRESSED, PLAIN.replace("\n", "\r\n"), "\ufeff" + COMPRESSED, COMPRESSED.rstrip(), PLAIN.rstrip(),
    PLAIN.replace("\n", " \n\n"), "Saved on Monday\n" + PLAIN, PLAIN.replace("\n", "\r"),
], ids=["plain", "compressed", "crlf", "bom", "unended totals", "unended cost", "blanks", "title", "cr"])
def test_spellings_give_one_result(text):
    save(text)
    assert costs() == {"main": (20, 820, 0), "f": (100, 400, 1), "g": (700, 700, 5)}
    assert lines() == {("a.c", 16): 20, ("a.c", 51): 100, ("b.c", 20): 700}
    assert "damaged_file" not in findings(report())


def test_nothing_speaks_of_samples():
    document = report(file=save(PLAIN))
    assert document["meta"]["samples"] is None and document["tables"]["call_depth"] == []
    assert document["tables"]["events"] == [{"event": "Ir", "samples": None, "total": 820, "unit": "count"}]
    assert {row["samples"] for row in document["tables"]["functions"]} == {None}
    assert "sample" not in hotlens("report").stdout.lower()
    assert "no samples" in hotlens("script", status=1).stderr
    assert "no times" in hotlens("report", "--time", "1s,", status=1).stderr
    assert [row["pid"] for row in document["tables"]["processes"]] == [None]


def test_neighbours():
    save(PLAIN)
    assert [(row["function"], row["inclusive"], row["calls"]) for row in table("callers")] == [
        ("main", 400, 3), ("f", 300, 2)]
    assert [(row["function"], row["inclusive"], row["calls"]) for row in table("callees", "--function", "f")] == [
        ("g", 300, 2)]
    for side, relations in [("caller", "caller self"), ("calling", "self callee"), ("both", "caller self callee")]:
        rows = report(f"--tree={side}")["tables"]["call_graph"]
        assert [row["relation"] for row in rows if row["of"] == "f"] == relations.split()
    assert [(row["function"], row["cost"], row["calls"]) for row in rows if row["of"] == "f"] == [
        ("main", 400, 1), ("f", 100, 1), ("g", 300, 2)]


def test_stacks_are_called_an_estimate():
    save(PLAIN)
    assert {";".join(frames[1:]): cost for frames, cost in stacks()} == {
        "main": 20, "main;f": 100, "main;f;g": 300, "main;g": 400}
    assert "estimate" in hotlens("export", "--to", "folded").stderr
    assert "Call tree (estimate)" in hotlens("report").stdout
    assert all(row["estimate"] for row in table("hot_path"))


def test_inlined_code_stays_in_its_function_and_namesakes_stay_apart():
    save("creator: x\nevents: Ir\nob=/bin/app\nfl=a.c\nfn=f\n1 1\nfi=a.h\n9 10\ncob=/lib/libx.so\ncfi=x.c\ncfn=f\n"
         "calls=1 1\n9 1000\nfe=a.c\n2 100\nob=/lib/libx.so\nfl=x.c\nfn=f\n1 1000\n")
    assert [(row["module"], row["file"], row["self"], row["inclusive"]) for row in table("functions")] == [
        ("libx.so", "x.c", 1000, 1000), ("app", "a.c", 111, 1111)]
    assert {row["file"]: row["self"] for row in table("files")} == {"x.c": 1000, "a.c": 101, "a.h": 10}
    assert {row["layer"]: row["self"] for row in table("layers")} == {"library": 1000, "application": 111}
    assert costs("--module", "app") == {"f": (111, None, None)}


def test_only_callgrinds_suffixes_are_cut():
    body = "events: Ir\nfn=f'main\n1 1\nfn=f'2'f\n1 2\nfn=g<'a, &'b u8>\n1 4\nfn=h'\n1 8\ntotals: 15\n"
    assert set(functions(file=save("creator: callgrind-3.19.0\n" + body))) == {"f", "g<'a, &'b u8>", "h'"}
    assert "f'main" in functions(file=save("creator: ghc\n" + body))


def test_derived_events():
    save("event: Ir : Instructions\nevent: Miss = A + B\nevent: Est = Ir + 10 * Miss + 2 B : Estimate\n"
         "event: Absent = Ir + C\nevents: Ir A B\nfn=f\n1 100 2 3\n2 1\n")
    assert {row["event"]: row["total"] for row in table("events")} == {"Ir": 101, "A": 2, "B": 3, "Miss": 5, "Est": 157}
    assert functions("-e", "Est")["f"]["self"] == 157
    assert "only Ir, A, B" in hotlens("report", "-e", "C", status=1).stderr


def test_parts_add_up_by_event_name():
    part = "part: 1\npid: {}\nthread: {}\ncmd: /bin/app -x\nevents: {}\nfn=f\n1 {}\ntotals: {}\n"
    save(part.format(7, 1, "Ir Dr", "1 10", "1 10") + part.format(7, 2, "Dr Ir", "20 2", "20 2"))
    other = save(part.format(8, 1, "Ir", 4, 4), "other")
    assert {row["event"]: row["total"] for row in table("events", other)} == {"Ir": 7, "Dr": 30}
    assert {(row["pid"], row["tid"]): row["self"] for row in table("threads", other, "-e", "Ir")} == {
        (7, 1): 1, (7, 2): 2, (8, 1): 4}
    assert {row["pid"]: row["self"] for row in table("processes", other, "-e", "Ir")} == {7: 3, 8: 4}
    assert functions("--tid", "2", "-e", "Dr")["f"]["self"] == 20


def test_cachegrind_names_the_file_of_each_line():
    save("desc: I1 cache: x\ncmd: app\nevents: Ir Dr\nfl=a.c\nfn=f\n1 5 .\nfl=a.h\nfn=f\n2 7 1\nsummary: 12 1\n")
    assert costs("-e", "Ir") == {"f": (12, None, None)}
    assert "damaged_file" not in findings(report())


def test_xdebug_repeats_functions_and_ends_with_a_larger_summary():
    call = "fl=(1)\nfn=(1)\n3 10 8\n\n"
    save("version: 1\ncreator: xdebug 3.2.0\ncmd: a.php\npart: 1\npositions: line\n\n"
         "events: Time_(10ns) Memory_(bytes)\n\n"
         "fl=(1) a.php\nfn=(1) f\n3 10 8\n\n" + call * 2 + "fl=(1)\nfn=(2) {main}\n1 5 0\n" +
         "cfl=(1)\ncfn=(1)\ncalls=1 0 0\n7 10 8\n" * 3 + "\nsummary: 40 9000\n")
    assert costs("-e", "Time_(10ns)") == {"f": (30, 30, 3), "{main}": (5, 35, 0)}
    assert "damaged_file" not in findings(report())


SIMULATION = """events: Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw Bc Bcm Bi Bim
fn=a
1 6000 300 200 11 22 33 1 2 3 100 40 10 5
fn=b
1 3000 300 200 0 70 0 0 0 0 0 0 0 0
fn=c
1 900 0 0 0 8 0 0 0 0 9
fn=d
1 100 0 0 0 8 0 0 0 0 10
"""


def listed(*arguments):
    text = hotlens("report", "--table", "functions", "--show-percs=no", *arguments).stdout
    return [row.split() for row in text.split("Functions")[1].splitlines()[1:] if not row.startswith("…")]


def test_further_events_are_columns():
    save(SIMULATION)
    assert listed()[:2] == [["Ir", "L1m", "LLm", "Bm", "Function"], ["6,000", "66", "6", "45", "a"]]
    assert listed("--show=Dw,Bc")[:2] == [["Ir", "Dw", "Bc", "Function"], ["6,000", "200", "100", "a"]]
    assert "D1 14.1% (141)" in hotlens("report").stdout
    assert {row["event"] for row in table("functions", "--show=Dw,Bc")} == {"Dw", "Bc"}
    assert "Ir, Dr, Dw" in hotlens("report", "--show=Xy", status=2).stderr


def test_sort_and_thresholds():
    def order(*arguments):
        return "".join(row[-1] for row in listed(*arguments)[1:])

    save(SIMULATION)
    assert order("--sort=D1mr,Ir") == "bacd" and order("--sort=D1mr,Bc") == "badc"
    assert [order(f"--threshold={percent}") for percent in (60, 60.1, 99, 100)] == ["a", "ab", "abc", "abcd"]
    assert order("--sort=Ir:10,D1mr:80") == "ab"


@pytest.mark.parametrize("edit, warning, left", [
    (lambda text: text.replace("+2 * 5", "+2 * 5x"), "line 10: a count is not", 815),
    (lambda text: text.replace("+2 * 5", "+2 * 5 1"), "line 10: there are more counts", 815),
    (lambda text: text.replace("+2 * 5", "+2 * " + "9" * 20), "line 10: a count is not", 815),
    (lambda text: text.replace("+2 * 5", "+2 * 6"), "line 31: the costs add up to 821 Ir, but the total is 820", 821),
    (lambda text: text.replace("fn=(7) g", "#"), "line 19: no name has the number 7", 820),
    (lambda text: text.replace("jfi=(2)", "\0\0"), "line 11: it is not a line", 820),
    (lambda text: "creator: callgrind-3\nsummary: 820\n" + text[:text.index("700") + 2],
     "line 32: it is cut short, with 14.6% of Ir", 120),
    (lambda text: text.replace("+2 * 5", "+2 * -5").replace("820", "810"), "negative counts", 815),
])
def test_damage_is_told(edit, warning, left):
    document = report(file=save(edit(COMPRESSED)))
    assert warning in findings(document)["damaged_file"]["message"]
    assert document["tables"]["events"][0]["total"] == left


@pytest.mark.parametrize("text, cause", [
    ("# callgrind format\nversion: 1\n", "ends before its 'events:'"),
    ("version: 2\nevents: Ir\n", "line 1: version 2"),
    ("events:\n", "line 1: there must be 1 to"),
    ("positions: time\nevents: Ir\n", "'time' is not a kind of position"),
])
def test_unreadable_files_are_refused(text, cause):
    assert cause in hotlens("report", save(text), status=1).stderr


def test_random_damage_never_crashes():
    chance = random.Random(5)
    for _ in range(40):
        words = re.split(r"([ \n=])", "creator: callgrind-3\nevent: S = 2 Ir\n" + COMPRESSED)
        for _ in range(4):
            words[chance.randrange(len(words))] = chance.choice([*words, "", "'2", "(", "-", "0x", "\0", "9" * 19])
        command = chance.choice([["report", "--table", "all", "--tree=both"], ["export", "--to", "folded"]])
        assert hotlens(*command, save("".join(words)), status=None).returncode in (0, 1)


class Simulation:
    """A random program's run, with its true costs and the lines that each kind of producer would write."""

    def __init__(self, seed, producer):
        self.chance, self.producer = random.Random(seed), producer
        self.own, self.inclusive, self.calls, self.lines = Counter(), Counter(), Counter(), []
        self.call(["main"])

    def spelt(self, stack):
        return stack[-1] + ("'2" if self.producer == "callgrind-3" and stack[-1] in stack[:-1] else "")

    def call(self, stack):
        total = own = self.chance.randrange(1, 1000)
        self.own[stack[-1]] += own
        self.inclusive.update(dict.fromkeys(stack, own))
        self.lines += [f"fn={self.spelt(stack)}", f"1 {own}"]
        for _ in range(3 if len(stack) == 1 else self.chance.randrange(4) if len(stack) < 7 else 0):
            callee = f"f{self.chance.randrange(12)}"
            cost = self.call([*stack, callee])
            self.calls[callee] += 1
            total += cost
            written = 0 if self.producer == "hotlens" and callee in stack else cost
            self.lines += [f"fn={self.spelt(stack)}", f"cfn={self.spelt([*stack, callee])}", f"calls=1 1\n1 {written}"]
        return total

    def text(self):
        return "\n".join([f"creator: {self.producer}", "events: Ir", *self.lines, f"totals: {self.own.total()}\n"])


@pytest.mark.parametrize("producer", ["callgrind-3", "hotlens", "other"])
def test_recursion_is_counted_once(producer):
    for seed in range(8):
        truth = Simulation(seed, producer)
        document = report(file=save(truth.text()))
        rows = {row["function"]: row for row in document["tables"]["functions"]}
        assert {name: (row["self"], row["calls"]) for name, row in rows.items()} == {
            name: (own, truth.calls[name]) for name, own in truth.own.items()}
        inclusive = {name: row["inclusive"] for name, row in rows.items()}
        if producer == "other" and "call_cycles" in findings(document):
            assert all(cost <= inclusive[name] <= truth.own.total() for name, cost in truth.inclusive.items())
        else:
            assert inclusive == truth.inclusive

        leaves = Counter()
        for frames, cost in stacks():
            assert frames[1] == "main" and len(set(frames)) == len(frames)
            leaves[frames[-1]] += cost
        assert leaves == truth.own


def test_unmarked_cycles_are_not_annotated_with_overlapping_costs():
    """a and b spend 1 each and call each other, four deep."""
    save("creator: x\nevents: Ir\nfl=a.c\nfn=main\n1 1\ncfn=a\ncalls=1 2\n1 4\nfn=a\n2 2\ncfn=b\ncalls=2 3\n2 4\n"
         "fn=b\n3 2\ncfn=a\ncalls=1 2\n3 2\n")
    rows = json.loads(hotlens("annotate", "a.c", "--format", "json", "--table", "source").stdout)["tables"]["source"]
    assert [(row["callee"], row["calls"], row["Ir"]) for row in rows if row["kind"] == "note"] == [
        ("a", 1, 4), ("b", 2, None), ("a", 1, None)]
    assert "no_counts" in findings(report("--tid", "9"))


def test_deep_and_tangled_graphs_stay_small():
    """A chain of 20,000 calls, and 60 layers of two functions with 2^60 paths."""
    depth = 20_000
    save("events: Ir\n" + "".join(f"fn=f{i}\n1 1\ncfn=f{i + 1}\ncalls=1 1\n1 {depth - i - 1}\n" for i in range(depth)))
    assert functions("--inclusive=yes", "--top", "1")["f0"]["inclusive"] == depth
    assert "f0" in hotlens("report").stdout

    unit = 1 << 30
    text = "events: Ir\n" + "".join(f"fn={side}60\n1 {2 * unit}\n" for side in "ab")
    for layer in range(60):
        text += "".join(f"fn={a}{layer}\ncfn={b}{layer + 1}\ncalls=1 1\n1 {unit}\n" for a in "ab" for b in "ab")
    assert sum(cost for _, cost in stacks(file=save(text))) == 4 * unit
