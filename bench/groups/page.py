"""The visual report of large runs: its size, the time until it is drawn, and the timeline's frame rate, in Chromium
without a GPU. Drawing is paced by a 60 Hz clock, so no rate is higher than that."""

import json
import math
import random
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import workloads
from ..measure import HOTLENS, ROOT, cost_of, output_of
from ..table import Row, duration, size

SAMPLES = 1_000_000
RUNS = 1_000_000  # each is an interval on its CPU's track, and another on its thread's
MOST_BYTES = 5e6
LEAST_FRAME_RATE = 30


def record_stacks(path: Path) -> None:
    """The compiler's stacks are deep and seldom the same, which is the worst case for a call tree."""
    hertz = min(20_000, int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()))
    repeats = math.ceil(1.1 * SAMPLES / hertz / cost_of(workloads.COMPILE).seconds)
    output_of([HOTLENS, "record", "-q", "-e", "cpu-clock", "-F", str(hertz), "-o", path, "--", "sh", "-c",
               f'for i in $(seq {repeats}); do "$@"; done', "sh", *workloads.COMPILE])


def write_switches(path: Path, count: int) -> None:
    """Eight CPUs, each with 25 threads of its own."""
    rng = random.Random(1)
    running = [100 * cpu + 100 for cpu in range(8)]
    microseconds = 10**8
    with path.open("w") as out:
        out.write("# tracer: nop\n")
        for _ in range(count):
            cpu = rng.randrange(8)
            previous = running[cpu]
            tid = running[cpu] = previous // 100 * 100 + (previous + rng.randint(1, 24)) % 100 % 25
            microseconds += rng.randint(1, 40)
            out.write(f"worker-{previous} [{cpu:03}] d..2 {microseconds / 1e6:.6f}: sched_switch: "
                      f"prev_comm=work{previous} prev_pid={previous} prev_prio=120 prev_state=S ==> "
                      f"next_comm=work{tid} next_pid={tid} next_prio=120\n")


def opened(page: Path, view: str) -> dict[str, Any]:
    """The run with the median time of three."""
    runs = [json.loads(output_of(["node", ROOT / "web/tests/measure.mjs", page, view])) for _ in range(3)]
    return dict(sorted(runs, key=lambda run: float(run["seconds"]))[1])


def profile_rows(recording: Path, kind: str) -> Iterator[Row]:
    page = Path("profile.html").resolve()
    events = json.loads(output_of([HOTLENS, "report", recording, "--format", "json", "--table", "events"]))
    writing = cost_of([HOTLENS, "report", recording, "--format", "html", "-o", page])
    yield Row(f"The page of {events['meta']['samples']:,} samples of g++, {kind}", size(page.stat().st_size),
              target=f"at most {size(MOST_BYTES)}", met=page.stat().st_size <= MOST_BYTES)
    yield Row("the same, to write it", f"{duration(writing.seconds)}, {size(writing.peak_bytes)}")
    seconds = opened(page, "flame")["seconds"]
    yield Row("the same, until its flame graph is drawn", duration(seconds), target="1 s", met=seconds <= 1)


def timeline_rows(count: int) -> Iterator[Row]:
    trace = workloads.cached(f"switches-{count}.txt", lambda path: write_switches(path, count))
    page = Path("timeline.html").resolve()
    output_of([HOTLENS, "report", trace, "--format", "html", "-o", page])
    result = opened(page, "timeline")
    is_merged = any("are merged" in note for note in result["notes"])
    if is_merged != (count > RUNS):
        raise SystemExit(f"bench: the timeline of {count} runs has the notes {result['notes']}")
    work = f"A timeline of {2 * count:,} intervals{', merged' * is_merged}"
    yield Row(f"{work}: the page, and until it is drawn", f"{size(page.stat().st_size)}, {duration(result['seconds'])}")
    rates = result["rates"]
    yield Row("the same, zooming: the median and the slowest 20 frames",
              f"{statistics.median(rates):.0f}, {min(rates):.0f} frames/s", target=f"{LEAST_FRAME_RATE} frames/s",
              met=min(rates) >= LEAST_FRAME_RATE)


def rows() -> Iterator[Row]:
    yield from profile_rows(workloads.cached("stacks.data", record_stacks), "with stacks")
    yield from profile_rows(workloads.flat_recording(), "without stacks")
    yield from timeline_rows(RUNS)
    yield from timeline_rows(2 * RUNS)
