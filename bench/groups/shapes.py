"""Inputs of extreme shape: beside the peers, and how time and memory grow with their size. The files come from
tests/e2e/shapes.py, and the live programs from tests/programs/shapes.c."""

import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, ROOT, Command, Cost, cost_of, interleaved, meta_of, output_of, race
from ..table import Row, against, duration

MOST_GROWTH = 20  # for ten times the input: the tables outgrow the caches, and a square would be 100

REPORTS = ["report", "report --table all --format markdown", "report --format json", "report --format csv",
           "report --format html", "export --to sqlite"]
TIMELINES = [*REPORTS, "diff FILE", "export --to perfetto"]
TREES = [*REPORTS, "diff FILE", "export --to svg", "export --to callgrind", "export --to speedscope"]
STACKS = [*TREES, "export --to folded", "export --to pprof", "merge -o merged"]
SAMPLES = [*STACKS, "export --to perfetto", "script", "query SELECT(sum(cost))FROM[samples]"]

# The outputs that are tried, and each shape's large size. A shape with a colon is another one, converted.
FAMILIES: dict[str, tuple[list[str], dict[str, int]]] = {
    "perf.data": (SAMPLES, {"recursion": 4000, "threads": 5000, "processes": 20_000, "mappings": 60_000,
                            "modules": 3000, "forks": 10_000, "cpus": 256, "functions": 100_000, "events": 50}),
    "SPE": (SAMPLES, {"spe-cpus": 256, "spe-threads": 5000, "spe-mappings": 5000}),
    "`perf script` text, folded and pprof": (STACKS, {
        "recursion:script": 4000, "threads:script": 5000, "threads:pprof": 5000, "functions:pprof": 100_000,
        "processes:folded": 20_000, "folded-chain": 20_000, "folded-name": 2000}),
    "zones, ours and Chrome's": (TREES, {
        "chrome-nesting": 10_000, "chrome-names": 5000, "chrome-processes": 10_000, "names:trace": 50_000,
        "recursion:trace": 20_000, "short-threads:trace": 10_000}),
    "scheduler traces": (TIMELINES, {"ftrace-threads": 10_000, "ftrace-marks": 20_000, "dat-cpus": 256,
                                     "perfetto-threads": 10_000, "htrace-cpus": 256}),
    "counters and gauges": (TIMELINES, {"stat-cpus": 256, "stat-threads": 10_000, "stat-events": 2000,
                                        "chrome-gauges": 10_000, "radeontop": 40_000}),
    "Sunway's logs": (REPORTS, {"sunway": 1000}),
}
PERF_SHAPES = {"recursion": "stacks {:,} frames deep", "threads": "{:,} threads", "processes": "{:,} short processes",
               "mappings": "{:,} mappings", "cpus": "{} CPUs", "functions": "{:,} functions"}


def program(name: str, *flags: str | Path) -> Path:
    return workloads.cached(name, lambda path: output_of(
        ["gcc", "-O2", "-g", "-pthread", "-I", ROOT / "include", ROOT / "tests/programs/shapes.c", *flags, "-o", path]))


def plain_program() -> Path:
    return program("shape-plain", "-DHOTLENS_DISABLE")


def make(shape: str, size: int, path: Path) -> None:
    source, _, form = shape.partition(":")
    if form == "trace":
        zoned = program("shape-zoned", HOTLENS.parent / "libhotlens.a")
        output_of([HOTLENS, "trace", "-q", "-o", path, "--", zoned, source, str(size)])
    elif form:
        conversion = ["script"] if form == "script" else ["export", "--to", form]
        output_of([HOTLENS, *conversion, generated(source, size), "-o", path])
    else:
        total = int(output_of([sys.executable, ROOT / "tests/e2e/shapes.py", shape, str(size), path]))
        if meta_of(path).get("samples", total) != total:
            raise SystemExit(f"bench: the report of {path} does not have {total} samples")


def generated(shape: str, size: int) -> Path:
    return workloads.cached(f"shape-{shape.replace(':', '-')}-{size}", lambda path: make(shape, size, path))


def growth_of(output: str, shape: str, size: int) -> tuple[float, float]:
    """Of time and of memory. There are hundreds, so only one that looks bad gets more than a run."""
    def ratios(small: Cost, large: Cost) -> tuple[float, float]:
        return large.seconds / small.seconds, large.peak_bytes / small.peak_bytes

    command, *words = output.split()
    commands: list[Command] = [[HOTLENS, command, path, *(word.replace("FILE", str(path)) for word in words)]
                               for path in (generated(shape, size // 10), generated(shape, size))]
    first = ratios(*map(cost_of, commands))
    return first if first[0] < 0.75 * MOST_GROWTH else ratios(*race(*commands))


def growth_rows() -> Iterator[Row]:
    for family, (outputs, sizes) in FAMILIES.items():
        growths = {(shape, output): growth_of(output, shape, size)
                   for shape, size in sizes.items() for output in outputs}
        shape, output = max(growths, key=lambda case: growths[case][0])
        time, memory = growths[shape, output][0], max(growth[1] for growth in growths.values())
        yield Row(f"Ten times the size, {family}: the worst of {len(growths)} pairs of shape and output",
                  f"{time:.1f} times the time ({shape}, `{output}`), {memory:.1f} times the memory",
                  target=f"at most {MOST_GROWTH} times", met=max(time, memory) <= MOST_GROWTH)


def report_against(work: str, path: Path, peer: str, command: Command, target: float) -> Row:
    """The peers take seconds, so they get one run."""
    ours, = race([HOTLENS, "report", path])
    return against(f"`report` of {work}", ours.seconds, peer, cost_of([*command, path]).seconds, target)


def peer_rows() -> Iterator[Row]:
    sizes = FAMILIES["perf.data"][1]
    beside_samply = []
    for shape, words in PERF_SHAPES.items():
        work, path = words.format(sizes[shape]), generated(shape, sizes[shape])
        yield report_against(work, path, "perf", [PERF, "report", "--stdio", "--max-stack", "5000", "-i"], 10)
        beside_samply.append(report_against(f"{work}, the worst of those for samply", path, "`samply import`, no names",
                                            ["samply", "import", "--save-only", "-o", "profile.json"], 2))
    yield min(beside_samply, key=lambda row: row.ratio or 0)
    yield report_against("SPE records of 256 CPUs", generated("spe-cpus", 256), "perf",
                         [PERF, "report", "--mem-mode", "--stdio", "-i"], 10)
    for shape in ("recursion", "functions"):
        work, path = PERF_SHAPES[shape].format(sizes[shape]), generated(f"{shape}:pprof", sizes[shape])
        yield report_against(f"{work} in a pprof file", path, "go tool pprof", ["go", "tool", "pprof", "-top"], 2)
    yield report_against("a trace.dat of 256 CPUs", generated("dat-cpus", 256), "trace-cmd", ["trace-cmd", "report"], 2)


def seconds_live(command: Command) -> float:
    if "sched" in command:
        time.sleep(3)  # or it would wait while the kernel releases the tracepoints of the capture before
    return cost_of(command).seconds


def added_against(work: str, command: Command, ours: Command, peer: str, theirs: Command) -> Row:
    runs = interleaved(seconds_live, [command, [*ours, *command], [*theirs, *command]])
    alone, with_ours, with_theirs = (statistics.median(seconds) for seconds in runs)
    return Row(f"{work} ({duration(alone)} alone)", duration(with_ours), f"{peer}: {duration(with_theirs)}",
               with_theirs / with_ours, "1x", with_ours <= with_theirs)


def live_rows() -> Iterator[Row]:
    processes: Command = [plain_program(), "processes", "500"]
    threads: Command = [plain_program(), "sleepers", "5000"]
    yield added_against("`record` of 500 short processes", processes, [HOTLENS, "record", "--"], "perf, DWARF",
                        [PERF, "record", "-F", "999", "--call-graph", "dwarf", "-o", "perf.data", "--"])
    yield added_against("`sched` of 5,000 threads, with its report", threads, [HOTLENS, "sched", "--"],
                        "`perf sched record`", [PERF, "sched", "record", "-o", "perf.data", "--"])
    instrumented = program("shape-calls", "-DHOTLENS_DISABLE", "-finstrument-functions")
    yield added_against("`trace` of 1,000 short threads, with its report", [instrumented, "short-threads", "1000"],
                        [HOTLENS, "trace", "--"], "`uftrace record`", ["uftrace", "record", "--no-libcall"])
    shutil.rmtree("uftrace.data.old", ignore_errors=True)

    output_of([HOTLENS, "record", "--", plain_program(), "threads", "500", "4000"])
    meta = meta_of("hotlens.data")
    yield Row("Lost among 500 busy threads", f"{meta['lost']} of {meta['samples'] + meta['lost']:,}", target="none",
              met=not meta["lost"])

    growths = {}
    for mode in ("record", "record --off-cpu", "record --sampler ptrace", "stat", "sched"):
        small, large = (seconds_live([HOTLENS, *mode.split(), "--", plain_program(), "sleepers", count])
                        for count in ("500", "5000"))
        growths[mode] = large / small
    mode = max(growths, key=lambda name: growths[name])
    yield Row(f"5,000 threads against 500: the worst of {len(growths)} live commands",
              f"{growths[mode]:.1f} times the time (`{mode}`)", target=f"at most {MOST_GROWTH} times",
              met=growths[mode] <= MOST_GROWTH)


def rows() -> Iterator[Row]:
    yield from peer_rows()
    yield from growth_rows()
    yield from live_rows()
