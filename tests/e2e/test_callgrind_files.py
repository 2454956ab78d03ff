"""Files that Valgrind's tools write, against callgrind_annotate."""

import json
import os
import platform
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, build, findings, functions, hotlens, report, run, table

SOURCE = PROGRAMS / "callgrind" / "calls.cpp"
OWN = ["hundred", "ten_thousand", "fib", "is_even", "is_odd", "main"]
ROW = re.compile(r"^ *([\d,]+)(?: +[\d,.]+)* +([<*>] +)?\S*?:(.*?)(?: \(([\d,]+)x\))?(?: \[[^]]*\])?$", re.M)


def valgrind(tool, program, output, *options):
    run("valgrind", f"--tool={tool}", f"--{tool}-out-file={output}", *options, *program)
    return output


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(SOURCE, "-O0", "-Wl,--as-needed", output=tmp_path_factory.mktemp("calls") / "calls")


@pytest.fixture(scope="module")
def counts(program):
    return valgrind("callgrind", [program], program.with_name("plain.out"))


@pytest.fixture(scope="module")
def simulated(program):
    return valgrind("callgrind", [program], program.with_name("simulated.out"), "--dump-instr=yes", "--cache-sim=yes",
                    "--branch-sim=yes", "--collect-jumps=yes", "--LL=1048576,16,64")


def number(text):
    return int(text.replace(",", ""))


def peer_rows(file, *options):
    """(count, mark, name, calls) of each row of callgrind_annotate's list."""
    text = run("callgrind_annotate", "--auto=no", "--show-percs=no", "--threshold=100", *options, file).stdout
    return [(number(count), mark.strip(), name, number(calls or "0"))
            for count, mark, name, calls in ROW.findall(text.split("file:function")[1])]


def by_name(pairs):
    """callgrind_annotate has a row for each file and recursion level of a function."""
    sums = Counter()
    for name, count in pairs:
        sums[name.removesuffix("'2").replace("???", "[unknown]")] += count
    return +sums


def own_costs(file, *options):
    return by_name((row["function"], row["self"]) for row in table("functions", *options, file=file))


@pytest.mark.parametrize("event", ["Ir", "D1mr", "Bcm"])
def test_self_costs(simulated, event):
    expected = by_name((name, count) for count, _, name, _ in peer_rows(simulated, f"--show={event}"))
    assert len(expected) > 20 and own_costs(simulated, "-e", event) == expected


def test_inclusive_costs_and_calls(counts):
    rows = functions(file=counts)
    outermost = {name: count for count, _, name, _ in reversed(peer_rows(counts, "--inclusive=yes"))}
    for name in [*OWN, "_dl_relocate_object", "exit"]:
        assert rows[name]["inclusive"] == outermost[name]
    calls = by_name((name, calls) for _, mark, name, calls in peer_rows(counts, "--tree=calling") if mark == ">")
    assert by_name((row["function"], row["calls"]) for row in table("functions", file=counts)) == calls
    assert [rows[name]["calls"] for name in OWN] == [1, 3, 1973, 51, 50, 1]
    assert "call_cycles" not in findings(report(file=counts))


def test_threshold_ends_the_list_where_callgrind_annotate_does(program):
    # Only the program's own code, in one file and without recursion levels, so that both have the same rows.
    file = valgrind("callgrind", [program], "own.out", "--toggle-collect=main", "--separate-recs=1")
    for option in ["--threshold=90", "--threshold=99.5"]:
        assert [row["function"] for row in table("functions", option, file=file)] == [
            name for _, _, name, _ in peer_rows(file, option)]
    rows = table("functions", "--inclusive=yes", "--threshold=50", file=file)
    assert [row["function"] for row in rows[-2:]] == ["ten_thousand", "fib"]


def test_every_way_of_writing_gives_the_same_counts(program, counts):
    def summary(file):
        rows = functions(file=file)
        return [(rows[name]["self"], rows[name]["inclusive"], rows[name]["calls"]) for name in OWN]

    for options in [["--separate-callers=3", "--separate-recs=5", "--compress-strings=no", "--compress-pos=no"],
                    ["--separate-callers=2", "--compress-mangled=yes", "--dump-bb=yes", "--dump-line=no"]]:
        assert summary(valgrind("callgrind", [program], "other.out", *options)) == summary(counts)


def test_threads_and_dumps(program, counts):
    Path("run").mkdir()
    valgrind("callgrind", [program, "threads"], "run/callgrind.out", "--separate-threads=yes")
    files = sorted(Path("run").iterdir())
    total = sum(int(found) for file in files for found in re.findall(r"^totals: (\d+)", file.read_text(), re.M))
    once = functions(file=counts)["ten_thousand"]["self"] // 3
    for first, *others in [["run"], files]:
        document = report(*others, file=first)
        assert document["tables"]["events"][0]["total"] == total and "damaged_file" not in findings(document)
        assert [row["tid"] for row in document["tables"]["threads"]] == [1, 2]
    assert functions("--tid", "2", file="run")["ten_thousand"]["self"] == once
    assert functions(file="run")["ten_thousand"]["calls"] == 4
    assert "run/callgrind.out*" in hotlens("report", "run/callgrind.out", status=1).stderr


def test_cachegrind(program, counts):
    file = valgrind("cachegrind", [program], "cachegrind.out", "--cache-sim=no")
    ours, callgrinds = own_costs(file), own_costs(counts)
    assert [ours[name] for name in OWN] == [callgrinds[name] for name in OWN]
    assert "damaged_file" not in findings(report(file=file))


@pytest.mark.parametrize("line", ["fn=", "calls="])
def test_a_cut_file_says_how_much_is_left(counts, line):
    text = counts.read_text()
    Path("cut").write_text(text[:text.index("\n", text.index(f"\n{line}", len(text) // 2) + 1) + 1])
    document = report(file="cut")
    share = document["tables"]["events"][0]["total"] / int(re.search(r"summary: (\d+)", text)[1])
    assert f"cut short, with {share:.1%} of Ir" in findings(document)["damaged_file"]["message"]


def test_text_of_a_simulation_fits(simulated, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = hotlens("report", simulated).stdout.splitlines()
    assert max(map(len, lines)) <= 80 and len(lines) < 85
    assert any(line.split()[-3:] == ["ten_thousand", "calls", "3"] for line in lines)


def annotation(*arguments):
    return json.loads(hotlens("annotate", *arguments, "--format", "json", "--table", "all").stdout)


def line_of(marker):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if marker in text)


def test_source_has_each_lines_count_and_calls(counts):
    peer = run("callgrind_annotate", "--auto=no", "--show-percs=no", "--context=100", counts, SOURCE).stdout
    body = peer.split("User-annotated source")[1].split("\n\n")[1].splitlines()
    expected = [row.split()[0] for row in body if "=> " not in row]
    document = annotation(counts, "calls.cpp")
    rows = document["tables"]["source"]
    assert [f"{row['Ir']:,}" if row["Ir"] else "." for row in rows if row["kind"] == "source"] == expected
    annotated = number(re.search(r"([\d,]+) +events annotated", peer)[1])
    assert document["meta"]["annotated"] == annotated

    def beneath(marker):
        row = rows[1 + next(i for i, row in enumerate(rows) if row["place"] == line_of(marker))]
        return row["kind"], row["callee"], row["calls"], row["Ir"]

    inclusive = number(re.search(r"([\d,]+) +=> \S+:ten_thousand \(3x\)", peer)[1])
    assert beneath("three calls") == ("note", "ten_thousand", 3, inclusive)
    assert beneath("fib(n - 1)") == ("note", "fib", 1972, None)
    text = hotlens("annotate", counts, "calls.cpp").stdout
    share = annotated / table("events", file=counts)[0]["total"]
    assert f"{share:.1%} of Ir annotated" in text and re.search(f"{inclusive:,} +↳ 3 calls to ten_thousand", text)


def test_auto_adds_the_source_near_costs(counts):
    text = hotlens("report", counts, "--auto=yes", "--context=0").stdout
    assert "// long loop" in text and "↳ 3 calls to ten_thousand" in text and "#include" not in text
    assert "// long loop" not in hotlens("report", counts, "--auto=no").stdout


def test_the_mix_is_exact(simulated, counts):
    document = annotation(simulated, "hundred", "-e", "Ir,Dw")
    executed = [row for row in document["tables"]["instructions"] if row["event"] == "Ir"]
    assert {row["self"] for row in executed} <= {1, 100, 101}
    assert sum(row["self"] for row in executed) == functions(file=counts)["hundred"]["self"]
    mix = {row["event"]: row for row in document["tables"]["mix"]}
    if platform.machine() == "x86_64":
        # Each turn stores the sink and adds to the counter in memory; the entry sets the counter.
        assert mix["Dw"]["self"] == 2 * 100 + 1
        assert mix["Ir"]["control"] * mix["Ir"]["self"] == pytest.approx(101 + 2)
    assert "no_addresses" in findings(annotation(counts, "hundred"))


def test_another_build_is_not_disassembled(program, simulated):
    """Neither one that is newer than the counts, nor an older one whose instructions lie elsewhere."""
    other = build(SOURCE, "-O1", output="other")
    Path("counts").write_text(simulated.read_text().replace(str(program), str(other)))
    assert "code_unreadable" in findings(annotation("counts", "fib"))
    shutil.copy(program, other)
    os.utime("counts", (0, 1))
    assert "changed since" in findings(annotation("counts", "fib"))["code_unreadable"]["evidence"]
