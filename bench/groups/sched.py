"""`sched` beside `perf sched`: what recording costs a pipe ping-pong, and how fast perf.data becomes tables."""

import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, ROOT, RUNS, Command, interleaved, meta_of, output_of, race
from ..sched_tables import all_tables, scale_rows
from ..table import Row, against, size

ROUNDS = 50_000


def ping_pong(rounds: int) -> Command:
    """On one CPU, where every pass is a switch. Its last line is the nanoseconds that the rounds took."""
    source = ROOT / "tests" / "programs" / "sched" / "switcher.c"
    program = workloads.cached("switcher", lambda path: output_of(["gcc", "-O2", "-pthread", source, "-o", path]))
    return ["taskset", "-c", str(max(os.sched_getaffinity(0))), program, str(rounds)]


def recording_rows() -> Iterator[Row]:
    work = ping_pong(ROUNDS)
    bare, ours, perf = interleaved(
        lambda command: float(output_of(command).split()[-1]) / 1e9 / ROUNDS,
        [work, [HOTLENS, "sched", "-q", "--", *work], [PERF, "sched", "record", "-o", "perf.data", "--", *work]],
        2 * RUNS)
    our_extra, perf_extra = (statistics.median(times) - statistics.median(bare) for times in (ours, perf))
    yield against(f"Time that recording adds to a pipe round trip of {statistics.median(bare) * 1e6:.1f} µs", our_extra,
                  "`perf sched record`", perf_extra, 2, lambda seconds: f"{seconds * 1e6:.2f} µs")
    yield against("the same, file", Path("hotlens.data").stat().st_size, "perf", Path("perf.data").stat().st_size, 5,
                  size)


def perf_file_rows() -> Iterator[Row]:
    recording = workloads.cached("sched-perf.data", lambda path: output_of(
        [PERF, "sched", "record", "-o", path, "--", *ping_pong(200_000)]))
    events = workloads.samples_in(recording)
    if (read := meta_of(recording)["trace_events"]) != events:
        raise SystemExit(f"bench: hotlens reads {read} events from {recording}, and perf {events}")
    ours, perf = race(all_tables(recording, "json"), [PERF, "sched", "timehist", "-s", "-i", recording])
    yield against(f"All scheduling tables of perf's {events:,} events", ours.seconds, "`perf sched timehist -s`",
                  perf.seconds, 2)
    yield against("the same, memory", ours.peak_bytes, "perf", perf.peak_bytes, 1, size)


def captured(rounds: int) -> Path:
    return workloads.cached(f"sched-{rounds}.data", lambda path: output_of(
        [HOTLENS, "sched", "-q", "-o", path, "--", *ping_pong(rounds)]))


def rows() -> Iterator[Row]:
    if os.geteuid() != 0:
        yield Row("Scheduling", "not measured: recording the whole machine needs root")
        return
    yield from recording_rows()
    yield from perf_file_rows()
    yield from scale_rows(captured(1_670_000), captured(16_700_000), "json")  # a round is at least three events
