"""`diff` with the few files that users mostly have: what it still finds, and what its gate does."""

import random
from pathlib import Path

import pytest

from diffs import claims, diff, rows
from harness import findings, hotlens
from test_schedule import Trace


def folded(path, **costs):
    Path(path).write_text("".join(f"main;{name} {cost}\n" for name, cost in costs.items()))
    return path


def sides(before, after):
    return ["--before", *(folded(f"a{i}", **costs) for i, costs in enumerate(before)),
            "--after", *(folded(f"b{i}", **costs) for i, costs in enumerate(after))]


def stat(path, **counts):
    lines = "".join(f"  {count}  {event.replace('_', '-')}\n" for event, count in counts.items())
    Path(path).write_text(f" Performance counter stats for './work':\n\n{lines}")
    return path


@pytest.mark.parametrize("runs", [1, 2, 3, 4])
def test_a_doubled_function_is_worse(runs):
    usual = [{"scan": 701 + run, "parse": 150 - run, "emit": 149} for run in range(runs)]
    document = diff(*sides(usual, [{**costs, "parse": 2 * costs["parse"]} for costs in usual]))
    assert claims(document) == {"parse": "worse"}


@pytest.mark.parametrize("runs", [3, 4])
def test_a_few_steady_runs_show_less_than_the_assumed_noise(runs):
    document = diff(*sides([{"scan": 5001 + 10 * run, "emit": 1000 + run} for run in range(runs)],
                           [{"scan": 5501 + 10 * run, "emit": 1000 + run} for run in range(runs)]))
    assert claims(document) == {"scan": "worse"} and document["meta"]["verdict"] == "worse"


@pytest.mark.parametrize("after, status, gate", [(5003, 0, "undecided"), (5500, 0, "undecided"), (6750, 3, "failed"),
                                                 (1000, 0, "passed")])
def test_a_gate_fails_what_is_very_likely_and_never_passes_in_silence(after, status, gate):
    files = sides([{"scan": 5001, "emit": 2}], [{"scan": after, "emit": 1}])
    assert diff(*files, "--fail-above", "2%", status=status)["meta"]["gate"] == gate
    log = hotlens("diff", *files, "--fail-above", "2%", "--format", "markdown", "-o", "out.md", status=status).stderr
    assert ("the limit of 2%" in log) == (gate != "passed")


def test_a_slowdown_of_one_run_in_ten_is_not_trimmed_away():
    usual = [{"scan": 10001 + run % 3, "emit": 10} for run in range(20)]
    struck = [{**costs, "scan": 40001} if run % 10 == 3 else costs for run, costs in enumerate(usual)]
    document = diff(*sides(usual, struck), "--fail-above", "2%")
    assert (document["meta"]["verdict"], document["meta"]["gate"]) == ("unclear", "undecided")
    assert rows(document)["scan"]["relative"] == pytest.approx(0.3, abs=0.001)
    assert findings(document)["slow_runs"]["message"].startswith("2 of 20 runs after")
    assert diff(*sides(struck, struck))["meta"]["verdict"] == "same"


def test_instructions_vary_less_than_cycles_and_frontend_stalls_are_compared():
    document = diff(stat("a", cycles=10**9, instructions=10**9, stalled_cycles_frontend=10**8),
                    stat("b", cycles=12 * 10**8, instructions=12 * 10**8, stalled_cycles_frontend=6 * 10**8))
    assert claims(document, "total") == {"instructions": "worse", "stalled-cycles-frontend": "worse"}
    stalls = rows(document, "metric")["frontend_stall_cycles"]
    assert [stalls[key] for key in ("before", "after", "verdict")] == [0.1, 0.5, "worse"] and stalls["high"] <= 0.9


def test_weights_without_sample_counts():
    chance = random.Random(8)
    rare = {f"f{i}": chance.randrange(10**6, 2 * 10**6) for i in range(9)}
    assert claims(diff(*sides([{**rare, "parse": 10**9}], [{**rare, "parse": 2 * 10**9}]))) == {"parse": "worse"}


def test_gauges_say_what_moved_and_that_the_noise_is_assumed():
    for name, load in ("a", 30), ("b", 90):
        Path(name).write_text("".join(f"{1700000000 + i}.000000: bus 03, gpu {load}.00%, ee 5.00%\n" for i in range(9)))
    assert diff("a", "b")["meta"]["noise"] == "assumed" and "single_run" in findings(diff("a", "b"))
    assert "Higher   gpu +200%" in hotlens("diff", "a", "b").stdout


def test_schedules_of_different_lengths_are_flagged():
    for name, switches in ("a", 10), ("b", 100):
        trace = Trace()
        for step in range(switches):
            trace.switch(step * 10**7, 0, 10 * (step % 2), "S")
        Path(trace.save()).rename(name)
    assert "different_lengths" in findings(diff("a", "b")) and "different_lengths" not in findings(diff("b", "b"))
