"""Files of extreme shape keep their totals in reports and exports."""

import json

import pytest
import shapes
from harness import ROOT, build, hotlens, report, stacks

SAMPLED = {"recursion": 300, "threads": 300, "processes": 600, "mappings": 700, "modules": 300, "forks": 700,
           "cpus": 3, "functions": 2000, "spe-threads": 300, "spe-mappings": 700}


def make(shape, size):
    return shapes.SHAPES[shape][0]("hotlens.data", size)


@pytest.mark.parametrize("shape", SAMPLED)
def test_every_sample_is_in_a_mapped_module(shape):
    count = make(shape, SAMPLED[shape])
    modules = report("--table", "modules")["tables"]["modules"]
    assert sum(row["samples"] for row in modules if row["module"] != "[unknown]") == count


def test_deep_recursion_is_whole_and_counted_once():
    count = make("recursion", 1500)
    assert {len(frames) for frames, _ in stacks()} == {1501}
    assert {row["inclusive"] for row in report("--table", "functions")["tables"]["functions"]} == {count * 10**6}


def test_each_event_has_its_own_instructions():
    count = make("events", 3)
    tables = report("--table", "instructions,mix")["tables"]
    for table in tables.values():
        assert [sum(row["samples"] for row in table if row["event"] == event)
                for event in {row["event"] for row in table}] == [count // 3] * 3


def test_rows_of_many_statements_keep_their_own_values():
    count = make("threads", 100)
    sql = ("SELECT count(*) n, max(id) last, sum(thread = 'worker-' || tid AND tid = 2000 + (id - 1) % 100) own "
           "FROM samples")
    rows = json.loads(hotlens("query", sql, "--format", "json").stdout)["tables"]["query"]
    assert rows == [{"n": count, "last": count, "own": count}]


@pytest.mark.parametrize("shape, size, table, column, unit", [
    ("chrome-nesting", 300, "zones", "count", 1), ("chrome-processes", 300, "zones", "count", 1),
    ("chrome-spans", 300, "zones", "count", 1), ("chrome-gauges", 300, "gauges", "readings", 1),
    ("dat-threads", 300, "threads", "switches", 1), ("ftrace-cpus", 3, "threads", "switches", 1),
    ("stat-threads", 300, "counters", "value", 1000), ("stat-events", 100, "counters", "value", 1000)])
def test_a_table_adds_up_to_what_was_written(shape, size, table, column, unit):
    count = make(shape, size)
    rows = report("--table", table)["tables"][table]
    assert sum(row[column] for row in rows if row.get("event") != "duration_time") == count * unit


def test_ptrace_answers_every_stop_of_a_crowd():
    """Each thread waits for all the others, so a stop that was missed would hang the program."""
    program = build("shapes.c", "-DHOTLENS_DISABLE", f"-I{ROOT}/include")
    hotlens("record", "--sampler", "ptrace", "--", program, "threads", 400)
    assert report()["meta"]["sampler"] == "ptrace"
