"""What people who come from perf and Callgrind type out of habit either works or says what to type instead."""

import json
from pathlib import Path

import pytest

from harness import findings, hotlens, record, report, table

EVERY_FAULT = ["-e", "page-faults", "-c", "1", "--call-graph", "none"]  # stacks could overflow an ordinary user's ring


def test_flags_that_ask_for_the_default_change_nothing():
    record("true", options=["-k", "mono", "-T", "--sample-cpu", "-z", "-s", "-P", "-N", "-B", "-v", "-D", "0"])
    assert report("--stdio", "--header", "-G", "--show-total-period", "-q", "-v") == report()
    hotlens("count", "-q", "--tool=callgrind", "--collect-jumps=no", "--cachegrind-out-file=counts", "--", "true")
    assert report(file="counts")["tables"]["events"][0]["event"] == "Ir"


def test_perfs_names_for_our_commands():
    assert hotlens("list", "page-faults").stdout == hotlens("events", "page-faults").stdout
    for command in ("sched", "mem", "stat"):
        assert hotlens(command, "record", "--help").stdout == hotlens(command, "--help").stdout


@pytest.mark.parametrize("typed, status, advice", [
    ("top", 2, "hotlens -p PID"), ("sched latency", 2, "--table wakeup_latency"), ("mem report", 2, "--mem-mode"),
    ("record -k realtime true", 125, "CLOCK_MONOTONIC_RAW"),
    ("record -u root true", 125, "pgrep -u"), ("--max-size=1G true", 125, "--duration"),
    ("record -D 2s --duration 1s true", 125, "longer than the delay"), ("--deep -D 5 true", 125, "whole runs"),
    ("record -i --sampler ptrace true", 125, "report --thread"), ("stat --per-core true", 125, "-A"),
    ("record --all-user --sampler ptrace true", 125, "cannot tell the kernel's time"),
    ("record -e cpu-clock:k --sampler ptrace true", 125, "cannot tell the kernel's time"),
    ("report -t ,", 2, "--format csv"), ("report -g folded", 2, "export --to folded"), ("report --tui", 2, "--open"),
    ("report -S a,b", 2, "one function"), ("report -F sym,colour", 2, "srcline"), ("report -Y", 2, "unknown option -Y"),
    ("diff -c ratio", 2, "ratio"), ("diff --run a b input", 2, "'./old input'"),
    ("count --separate-callers=2 true", 125, "--tree=caller"), ("count --dump-after=f true", 125, "--toggle-collect"),
    ("count --tool=memcheck true", 125, "callgrind")])
def test_what_we_lack_is_explained(typed, status, advice):
    assert advice in hotlens(*typed.split(), status=status).stderr


def test_annotate_says_that_stat_has_replaced_the_samples():
    hotlens("stat", "-q", "--", "true")
    assert "only the counts of stat" in hotlens("annotate", status=1).stderr


def test_perfs_choices_of_rows_and_columns():
    Path("stacks.folded").write_text("main;parse 30\nmain;check 10\n")

    def text(*options):
        return hotlens("report", "stacks.folded", *options).stdout
    assert text("-S", "parse") == text("--function", "parse") != text()
    assert text("-F", "overhead,sample,sym") == text("--table", "functions", "-n")
    assert text("--fields=+sample") == text("-n")
    assert text("--hierarchy") == text("--table", "processes,modules,functions")


def test_the_usual_line_for_kcachegrind_counts_the_same():
    counted = hotlens("count", "--dump-instr=yes", "--collect-jumps=yes", "--", "true")
    assert "no jumps" in counted.stderr and "Functions: Ir" in counted.stderr


@pytest.mark.parametrize("sampler", ["auto", "ptrace"])
def test_a_delay_leaves_out_the_start(sampler):
    busy = ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"]
    record(*busy, options=["-D", "1000s", "--sampler", sampler])
    document = report()
    assert document["meta"]["samples"] == 0 and "delayed" in findings(document)
    assert "unsampled_time" not in findings(document)


def test_what_follows_a_delay_is_sampled_and_named(perf_events):
    record("sh", "-c", "sleep 0.05; /bin/true; :", options=["--delay=20", *EVERY_FAULT])
    assert "libc.so.6" in {row["module"] for row in table("modules", "-p", "true")}


def test_stat_counts_nothing_during_its_delay(perf_events):
    def faults(delay, *command):
        lines = hotlens("stat", "-j", "-D", delay, "-e", "page-faults", "--", *command).stderr
        return float(json.loads(lines)["counter-value"])
    assert faults("1000s", "true") == 0
    assert "over by then" in findings(report())["delayed"]["message"]
    assert faults("0", "true") > 0


def test_no_inherit_leaves_out_the_children(perf_events):
    for options, expected in (([], {"sh", "true"}), (["-i"], {"sh"})):
        record("sh", "-c", "/bin/true; :", options=[*options, *EVERY_FAULT])
        assert {row["process"] for row in table("processes")} == expected


def test_all_user_is_the_modifier(perf_events):
    record("true", options=["--all-user", *EVERY_FAULT])
    assert [row["event"] for row in table("events")] == ["page-faults:u"]
    assert "kernel" not in {row["layer"] for row in table("modules")}


@pytest.mark.parametrize("first", [["record"], ["count"]])
def test_stat_does_not_lose_the_recording(first):
    hotlens(*first, "-q", "--", "sh", "-c", "/bin/true; :")
    before = table("events")
    assert "hotlens.data.kept" in hotlens("stat", "--", "true").stderr
    assert "hotlens.data.kept" not in hotlens("stat", "--", "true").stderr
    assert table("events", file="hotlens.data.kept") == before

    def earlier_side():
        return json.loads(hotlens("diff", "--format", "json").stdout)["meta"]["before"]
    assert earlier_side() == "hotlens.data.old"
    hotlens(*first, "-q", "--", "sh", "-c", "/bin/true; :")
    assert earlier_side() == "hotlens.data.kept"


def test_an_earlier_recording_is_not_taken_for_the_latest():
    def record_then(name, *stat_options, moves_away=False):
        record("true", name)
        if moves_away:
            Path("hotlens.data").rename("saved")
        return hotlens("stat", *stat_options, "--", "true").stderr

    record_then("first")
    record_then("second", "-o", "./hotlens.data")
    second = Path("hotlens.data.kept").read_bytes()
    assert second == Path("hotlens.data.old").read_bytes()

    record("true", "third")
    assert "hotlens.data.kept" not in record_then("fourth", moves_away=True)
    assert "only the counts of stat" in hotlens("annotate", status=1).stderr
    assert Path("hotlens.data.kept.old").read_bytes() == second
