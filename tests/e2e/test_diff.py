"""`diff` of files whose changes are known by arithmetic."""

import csv
import os
import random
import re
from pathlib import Path

import pytest

import perfdata
import spedata as spe
from diffs import claims, counts, diff, rows
from harness import findings, hotlens
from perfdata import Library, Recording

MS = 10**6


def samples(path, library, costs, event=perfdata.CPU_CLOCK, period=MS):
    """`costs` has the number of samples of each stack, whose functions are joined by semicolons."""
    recording = Recording(event)
    recording.start(7, "work", library)
    for stack, count in costs.items():
        for _ in range(count):
            recording.sample(7, [library[name] for name in stack.split(";")], period=period)
    return recording.save(path)


@pytest.fixture
def library():
    return Library("libwork.so", "main", "scan", "parse", "emit")


def test_exact_counts_show_every_change_with_no_repeats():
    counts("a", {"kept": 10**12, "slower": 100, "faster": 50, "old": 7})
    counts("b", {"kept": 10**12, "slower": 101, "faster": 40, "added": 3})
    document = diff("a", "b")
    functions = rows(document)
    assert {name: (row["before"], row["after"], row["low"], row["high"], row["verdict"], row["presence"])
            for name, row in functions.items()} == {
        "kept": (10**12, 10**12, 0, 0, "same", None), "slower": (100, 101, 1, 1, "worse", None),
        "faster": (50, 40, -10, -10, "better", None), "old": (7, 0, -7, -7, "better", "vanished"),
        "added": (0, 3, 3, 3, "worse", "new")}
    assert functions["faster"]["relative"] == -0.2 and functions["added"]["relative"] is None
    assert rows(document, "total")["Ir"]["change"] == -13
    assert (document["meta"]["verdict"], document["meta"]["noise"], document["findings"]) == ("better", "none", [])


def test_changes_add_up_and_reverse():
    chance = random.Random(8)
    for _ in range(5):
        sides = [{f"f{i}": chance.randrange(1, 10**chance.randrange(1, 13)) for i in chance.sample(range(30), 20)}
                 for _ in "ab"]
        forward, backward = diff(counts("a", sides[0]), counts("b", sides[1])), diff("b", "a")
        expected = {name: sides[1].get(name, 0) - sides[0].get(name, 0) for name in {*sides[0], *sides[1]}}
        assert {name: row["change"] for name, row in rows(forward).items()} == expected
        assert {name: -row["change"] for name, row in rows(backward).items()} == expected
        assert rows(forward, "total")["Ir"]["change"] == sum(expected.values())


def test_functions_match_across_suffixes_hashes_and_a_renamed_binary():
    counts("a", {"f": 10, "f.cold": 5, "g.isra.0": 20, "h(int) [clone .part.0]": 30, "main.func1": 1, "main.func2": 2,
                 "app::run::h0123456789abcdef": 40, "memcpy@@GLIBC_2.14": 4}, module="/bin/old")
    counts("b", {"f.constprop.1.isra.0": 15, "g.llvm.123": 20, "h(int)": 30, "main.func1": 2, "main.func2": 1,
                 "app::run::hfedcba9876543210": 40, "memcpy": 4}, module="/bin/new")
    document = diff("a", "b")
    assert set(rows(document)) == {"f", "g", "h(int)", "main.func1", "main.func2", "app::run", "memcpy"}
    assert claims(document) == {"main.func1": "worse", "main.func2": "better"}
    assert rows(document)["f"]["module"] == "new"


def test_a_name_matches_however_a_tool_spells_it():
    counts("mangled", {"_Z4scanv": 10, "_Z3sumIiET_S0_": 20, "_ZN1AC2El": 30, "main": 1})
    counts("plain", {"scan()": 10, "int sum<int>(int)": 20, "A::A(long)": 30, "main": 1})
    counts("short", {"scan": 10, "sum<int>": 20, "A::A": 30, "main": 1})
    for pair in ("mangled", "plain"), ("short", "mangled"), ("plain", "short"):
        assert [row["verdict"] for row in rows(diff(*pair)).values()] == ["same"] * 4


def test_static_functions_of_one_name_do_not_cancel():
    for side, first, second in ("a", 100, 300), ("b", 300, 100):
        Path(side).write_text(f"# callgrind format\nevents: Ir\nob=/bin/p\nfl=/{side}/x.c\nfn=f\n1 {first}\n"
                              f"fl=/{side}/y.c\nfn=f\n1 {second}\n")
    changes = [row for row in diff("a", "b")["tables"]["changes"] if row["kind"] == "function"]
    assert {row["file"]: row["verdict"] for row in changes} == {"x.c": "worse", "y.c": "better"}


def test_samples_match_across_moved_addresses_and_rates():
    old = Library("libwork.so.1", "_Z4scanv.isra.0", "parse")
    new = Library("libwork.so.2", "padding", "parse", "_Z4scanv")
    document = diff(samples("a", old, {"_Z4scanv.isra.0": 400, "parse": 100}),
                    samples("b", new, {"_Z4scanv": 800, "parse": 1000}, period=MS // 2))
    assert {name: (row["before"], row["after"], row["verdict"]) for name, row in rows(document).items()} == {
        "scan()": (400 * MS, 400 * MS, "unclear"), "parse": (100 * MS, 500 * MS, "worse")}


def test_code_without_names_is_not_said_to_vanish():
    counts("named", {"main": 10, "work": 90}, module="/bin/old")
    counts("bare", {"0x0000000000001040": 10, "0x0000000000001200": 95}, module="/bin/new")
    counts("rebuilt", {"0x0000000000001080": 10, "0x0000000000001240": 95}, module="/bin/new")
    assert {name: row["change"] for name, row in rows(diff("named", "bare")).items()} == {"[unknown]": 5}
    assert {name: row["change"] for name, row in rows(diff("bare", "rebuilt")).items()} == {"[unknown]": 0}


def test_a_function_is_not_blamed_for_a_larger_share(library):
    document = diff(samples("a", library, {"scan": 900, "parse": 100}),
                    samples("b", library, {"scan": 100, "parse": 100}))
    parse = rows(document)["parse"]
    assert claims(document) == {"scan": "better"}
    assert (parse["share_before"], parse["share_after"], parse["change"]) == (0.1, 0.5, 0) and parse["share_low"] > 0
    assert rows(document, "metric")["hottest_function"]["after"] == 0.5


def test_one_run_a_side_says_what_it_cannot_know(library):
    document = diff(samples("a", library, {"scan": 5000, "emit": 2}), samples("b", library, {"scan": 6000, "emit": 8}))
    assert not claims(document) and not claims(document, "total")
    assert "cannot be known" in findings(document)["single_run"]["message"] and document["meta"]["noise"] == "assumed"
    assert claims(diff("a", "b", "--noise", "1%")) == {"scan": "worse"}


def test_several_runs_a_side_as_lists_or_folders(library):
    for side, parse in ("old", 300), ("new", 360):
        Path(side).mkdir()
        for run, wobble in enumerate([0, 2, -2, 1, -1, 0]):
            samples(f"{side}/{run}", library, {"scan": 500 + wobble, "parse": parse + wobble})
    listed = diff("--before", *sorted(Path("old").iterdir()), "--after", *sorted(Path("new").iterdir()))
    parse = rows(listed)["parse"]
    assert claims(listed) == {"parse": "worse"} and rows(listed)["scan"]["verdict"] == "same"
    assert parse["change"] == 60 * MS and 50 * MS < parse["low"] < 60 * MS < parse["high"] < 70 * MS
    assert (listed["meta"]["runs_after"], listed["meta"]["paired"], listed["findings"]) == (6, False, [])
    assert diff("old", "new")["tables"] == listed["tables"]
    for run in range(6):
        os.utime(f"old/{run}", (0, 1000 + 2 * run))
        os.utime(f"new/{run}", (0, 1001 + 2 * run))
    assert diff("old", "new")["meta"]["paired"]


def test_a_folder_of_processes_is_one_run():
    for side in "old", "new":
        Path(side).mkdir()
        counts(f"{side}/1", {"f": 10})
        counts(f"{side}/2", {"f": 20 if side == "old" else 21})
    assert [rows(diff("old", "new"))["f"][key] for key in ("before", "after", "verdict")] == [30, 31, "worse"]


def test_counts_that_vary_between_runs_are_not_taken_as_exact():
    before = [counts(f"a{i}", {"spin": 1000 + 100 * i, "fixed": 10}) for i in range(3)]
    after = [counts(f"b{i}", {"spin": 1050 + 100 * i, "fixed": 11}) for i in range(3)]
    assert claims(diff("--before", *before, "--after", *after)) == {"fixed": "worse"}


def test_the_default_files_are_perfs():
    counts("hotlens.data.old", {"f": 1})
    counts("hotlens.data", {"f": 2})
    assert rows(diff())["f"]["change"] == 1 and rows(diff(counts("other", {"f": 4})))["f"]["change"] == 3


def test_counters_with_their_repeats_and_metrics():
    for name, cycles, misses in ("a", 2000, 50), ("b", 1600, 10):
        Path(name).write_text(f""" Performance counter stats for './work' (10 runs):

     {cycles}000000      cycles        ( +-  0.20% )
     3000000000      instructions      ( +-  0.01% )
      500000000      branches          ( +-  0.01% )
     {misses}000000      branch-misses ( +-  0.50% )
""")
    document = diff("a", "b")
    assert claims(document, "total") == {"cycles": "better", "branch-misses": "better"}
    assert rows(document, "total")["instructions"]["verdict"] == "same" and document["meta"]["runs_before"] == 10
    metrics = rows(document, "metric")
    assert [metrics["ipc"][key] for key in ("before", "after", "verdict")] == [1.5, 1.875, "better"]
    assert [metrics["branch_miss_rate"][key] for key in ("before", "after", "verdict")] == [0.1, 0.02, "better"]


def test_memory_samples_compare_misses_and_latency(library):
    for name, misses in ("a", 20), ("b", 400):
        trace = spe.Trace()
        trace.start(100, "work", library)
        trace.op(spe.Op(library["scan"], address=0x5000, latency=10), count=1000 - misses)
        trace.op(spe.Op(library["parse"], address=0x6000, events=spe.DRAM, latency=210), count=misses)
        trace.save(name)
    document = diff("a", "b")
    parse = rows(document, event="llc_misses")["parse"]
    assert (parse["after"] / parse["before"], parse["verdict"]) == (20, "worse")
    latency = rows(document, "metric")["mean_latency"]
    assert [latency[key] for key in ("before", "after", "verdict")] == [14, 90, "worse"]


def test_call_paths_and_inclusive_cost(library):
    samples("a", library, {"main;parse;scan": 100, "main;parse": 10, "main;emit": 5}, period=1)
    samples("b", library, {"main;parse;scan": 900, "main;parse": 10, "main": 3}, period=1)
    assert "path_changes" not in diff("a", "b")["tables"]
    paths = diff("a", "b", "--table", "path_changes")["tables"]["path_changes"]
    assert [(row["depth"], row["function"], row["before"], row["after"], row["self_after"]) for row in paths] == [
        (0, "main", 115, 913, 3), (1, "parse", 110, 910, 10), (2, "scan", 100, 900, 900), (1, "emit", 5, 0, 0)]
    assert hotlens("diff", "a", "b", "--folded").stdout.splitlines() == [
        "main 0 3", "main;parse 10 10", "main;parse;scan 100 900", "main;emit 5 0"]
    assert claims(diff("a", "b", "--children"), "inclusive") == {"main": "worse", "parse": "worse", "scan": "worse"}
    assert "parse with its calls" in hotlens("diff", "a", "b", "--fail-above", "parse=5%", status=3).stdout


def test_lines_without_code_are_matched_by_order_and_cost():
    counts("a", {"f": {10: 500, 11: 70, 12: 9000}})
    counts("b", {"f": {40: 500, 41: 33, 42: 70, 43: 9000}})
    assert claims(diff("a", "b", "--function", "f"), "line") == {"program.c:41": "worse"}


@pytest.mark.parametrize("limit, status", [
    ("2%", 0), ("1.5", 0), ("1%", 3), ("parse=10%", 0), ("parse=9%", 3), ("Parser::parse=9%", 3), ("emit=0%", 0),
    ("added=50%", 3), ("Ir=1%", 3), ("prase=9%", 1), ("pars=9%", 1), ("many", 2), ("-1%", 2), ("=2%", 2)])
def test_the_gate(limit, status):
    counts("a", {"scan": 800, "app::Parser::parse(char const*) const": 100, "emit": 100})
    counts("b", {"scan": 805, "app::Parser::parse(char const*) const": 110, "emit": 99, "added": 1})
    result = hotlens("diff", "a", "b", f"--fail-above={limit}", status=status)
    assert status == 0 or ("beyond the limit" in result.stdout if status == 3 else result.stderr.startswith("hotlens"))


def test_a_gate_says_when_it_cannot_tell(library):
    document = diff(samples("a", library, {"scan": 100}), samples("b", library, {"scan": 110}), "--fail-above", "2%")
    assert document["meta"]["gate"] == "undecided" and "limit_undecided" in findings(document)


def test_a_file_that_is_cut_short_passes_no_gate(library):
    whole = Path(samples("a", library, {"scan": 100})).read_bytes()
    Path("b").write_bytes(whole[:len(whole) // 2])
    assert "damaged_file" in findings(diff("a", "b"))
    assert "damaged" in hotlens("diff", "a", "b", "--fail-above", "2%", status=1).stderr


def test_different_settings_are_flagged():
    counts("a", {"f": 1}, header="desc: CPU level: x86-64-v2\ndesc: D1 cache: 32768 B\n")
    counts("b", {"f": 1}, header="desc: D1 cache: 65536 B\n")
    found = findings(diff("a", "b"))
    assert found["different_cpu_levels"]["evidence"] == "x86-64-v2 against native" and "different_caches" in found


def test_files_that_cannot_be_compared_say_why(library):
    samples("clock", library, {"scan": 5})
    samples("cycles", library, {"scan": 5}, event=perfdata.CYCLES)
    counts("counts", {"scan": 5})
    Path("junk").write_text("junk\n")
    for other, cause in [("cycles", "cycles has samples (cycles)"), ("counts", "counts has exact counts (Ir)"),
                         ("junk", "not a recording"), ("absent", "absent: No such file")]:
        assert cause in hotlens("diff", "clock", other, status=1).stderr
    for arguments in (["clock"] * 3, ["--before", "clock"], ["clock", "clock", "--runs", "3"],
                      ["clock", "cycles", "-o", "cycles"], ["clock", "clock", "--table", "functions"]):
        hotlens("diff", *arguments, status=2)


def test_csv_has_the_fixed_columns_first():
    text = hotlens("diff", counts("a", {"f": 5}), counts("b", {"f": 3}), "--format", "csv").stdout
    assert [row[:7] for row in csv.reader(text.splitlines())][0] == "event name before after low high verdict".split()
    assert "Ir,f,5,3,-2,-2,better" in text


@pytest.mark.parametrize("command", [("diff", "a", "b"), ("report", "b")])
def test_names_stay_text_in_markdown(command):
    names = ["a|b", "x`y``z", "<img src=x>", "@team #12", "[link](http://example.org)", "*bold*", "back\\|slash"]
    counts("a", {"main": 1})
    counts("b", dict.fromkeys(names, 100), module="/bin/<b>")
    text = hotlens(*command, "--format", "markdown").stdout
    outside_code = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", text)
    assert not re.search(r"[<@\[`\\]|://|#\d|\*bold", outside_code)
    for table in re.findall(r"(?:^\|.*\n)+", text, re.M):
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1
    assert "`a\\|b`" in text and "``` x`y``z ```" in text
