"""`diff` of schedules, zones and gauges whose truth is known by construction."""

from pathlib import Path

from diffs import claims, diff, rows
from harness import build, hotlens
from test_schedule import MS, Trace
from zoned import SHARED


def schedule(path, first_tid, run_ms, blocked_ms):
    """A worker runs, waits for the disk and runs for 100 ms more; a timer has the CPU meanwhile."""
    trace = Trace()
    worker, timer = first_tid, first_tid + 1
    trace.names = {worker: "worker", timer: "timer"}
    trace.switch(0, 0, worker)
    trace.switch(run_ms * MS, 0, timer, "D")
    trace.switch((run_ms + 5) * MS, 0, 0, "S")
    trace.wake((run_ms + blocked_ms) * MS, 0, worker)
    trace.switch((run_ms + blocked_ms + 1) * MS, 0, worker)
    trace.switch((run_ms + blocked_ms + 101) * MS, 0, 0, "S")
    return Path(trace.save()).rename(path)


def test_threads_match_by_name_and_show_their_waits():
    document = diff(schedule("a", 100, 100, 2000), schedule("b", 500, 900, 10))
    running, blocked = rows(document, "thread", "run_ns")["worker"], rows(document, "thread", "blocked_ns")["worker"]
    assert (running["before"], running["after"], blocked["before"], blocked["after"]) == (
        200 * MS, 1000 * MS, 2000 * MS, 10 * MS)
    assert claims(document, "thread", "run_ns") == {"worker": "worse"} and blocked["verdict"] == "better"
    assert rows(document, "metric")["wakeup_latency_ns"]["after"] == MS


def markers(path, inner_ms, level):
    trace = Trace()
    trace.names, trace.pids, trace.running = {7: "app"}, {7: 7}, {0: 7}
    for time, mark in [(0, f"C|7|queue|{level}"), (0, "B|7|outer"), (100, "B|7|inner"), (100 + inner_ms, "E|7"),
                       (200 + inner_ms, "E|7")]:
        trace.add(time * MS, 0, "tracing_mark_write", mark)
    return Path(trace.save()).rename(path)


def test_a_zone_is_not_blamed_for_those_inside_it():
    document = diff(markers("a", 100, 5), markers("b", 900, 50))
    assert claims(document, "zone", "total_ns") == {"outer": "worse", "inner": "worse"}
    assert claims(document, "zone", "self_ns") == {"inner": "worse"}
    assert [rows(document, "zone", "self_ns")["outer"][key] for key in ("before", "after")] == [200 * MS, 200 * MS]
    assert [rows(document, "gauge")["queue"][key] for key in ("before", "after", "direction")] == [5, 50, "higher"]
    assert "inner is" in hotlens("diff", "a", "b", "--fail-above", "inner=5%", status=3).stdout


def test_costs_are_per_frame():
    build("diff/frames.c", *SHARED)
    for name, frames, draws in ("a", 90, 1), ("b", 20, 4):
        hotlens("trace", "-q", "-o", name, "--", "./frames", frames, draws)
    document = diff("a", "b")
    assert (document["meta"]["frames_before"], document["meta"]["frames_after"]) == (90, 20)
    assert [rows(document, "zone", "count")["draw"][key] for key in ("before", "after", "verdict")] == [1, 4, "worse"]
    assert [rows(document, "gauge", "sum")["bytes"][key] for key in ("before", "after")] == [64, 256]
    assert rows(document, "total")["frame_ns"]["after"] >= 400_000
    assert "load" not in rows(document, "zone", "total_ns")
    assert rows(document, "zone", "outside_frames_ns")["load"]["before"] >= 2 * MS
