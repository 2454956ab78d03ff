"""What people who come from perf and Callgrind type out of habit either works or says what to type instead."""

import pytest

from harness import hotlens, record, report


def test_flags_that_ask_for_the_default_change_nothing():
    record("true", options=["-k", "mono", "-T", "--sample-cpu", "-z"])
    assert report("--stdio", "--header", "-G", "--show-total-period") == report()
    hotlens("count", "-q", "--tool=callgrind", "--collect-jumps=no", "--cachegrind-out-file=counts", "--", "true")
    assert report(file="counts")["tables"]["events"][0]["event"] == "Ir"


def test_perfs_names_for_our_commands():
    assert hotlens("list", "page-faults").stdout == hotlens("events", "page-faults").stdout
    for command in ("sched", "mem"):
        assert hotlens(command, "record", "--help").stdout == hotlens(command, "--help").stdout


@pytest.mark.parametrize("typed, status, advice", [
    ("top", 2, "hotlens -p PID"), ("sched latency", 2, "--table wakeup_latency"), ("mem report", 2, "--mem-mode"),
    ("record -k realtime true", 125, "CLOCK_MONOTONIC_RAW"),
    ("count --collect-jumps=yes true", 125, "not implemented"), ("count --tool=memcheck true", 125, "callgrind")])
def test_what_we_lack_is_explained(typed, status, advice):
    assert advice in hotlens(*typed.split(), status=status).stderr


def test_annotate_says_that_stat_has_replaced_the_samples():
    hotlens("stat", "-q", "--", "true")
    assert "only the counts of stat" in hotlens("annotate", status=1).stderr
