"""`diff` of schedules, zones and gauges whose truth is known by construction."""

from pathlib import Path

from diffs import claims, diff, rows
from harness import hotlens
from test_schedule import MS, Trace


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
