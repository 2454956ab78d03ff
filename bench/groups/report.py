"""`report` of perf's own recordings: each tool's default report, then the same table asked of both."""

from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, Command, meta_of, race
from ..table import Row, against, size

MEMORY_LIMIT = 100e6


def default_reports(recording: Path) -> tuple[Command, Command]:
    return [HOTLENS, "report", recording], [PERF, "report", "--stdio", "-i", recording]


def function_lists(recording: Path) -> tuple[Command, Command]:
    """Self and inclusive cost of every function, with no call trees."""
    return ([HOTLENS, "report", recording, "--table", "functions", "--format", "csv"],
            [PERF, "report", "--stdio", "-g", "none", "--sort", "dso,sym", "-i", recording])


def described(name: str, recording: Path) -> str:
    samples = workloads.samples_in(recording)
    if (read := meta_of(recording)["samples"]) != samples:
        raise SystemExit(f"bench: hotlens reads {read} samples from {recording}, and perf {samples}")
    return f"`report` of {name}, {samples:,} samples"


def dwarf_rows(name: str, recording: Path) -> Iterator[Row]:
    work = described(f"{name} with 32 KB stacks", recording)
    ours, perf, our_list, perf_list, samply = race(
        *default_reports(recording), *function_lists(recording),
        ["samply", "import", "--save-only", "-o", "profile.json", recording])
    yield against(work, ours.seconds, "perf", perf.seconds, 10)
    yield against("the same", ours.seconds, "`samply import`, no names", samply.seconds, 2)
    yield against("the same, every function", our_list.seconds, "perf", perf_list.seconds, 10)
    yield Row("the same, memory", size(ours.peak_bytes),
              f"perf: {size(perf.peak_bytes)}; samply: {size(samply.peak_bytes)}",
              min(perf.peak_bytes, samply.peak_bytes) / ours.peak_bytes, f"under {size(MEMORY_LIMIT)}",
              ours.peak_bytes < MEMORY_LIMIT)


def flat_rows(recording: Path) -> Iterator[Row]:
    work = described("g++ without stacks", recording)
    ours, perf, our_list, perf_list = race(*default_reports(recording), *function_lists(recording))
    yield against(work, ours.seconds, "perf", perf.seconds, 10)
    yield against("the same, every function", our_list.seconds, "perf", perf_list.seconds, 10)
    yield against("the same, memory", ours.peak_bytes, "perf", perf.peak_bytes, None, size)


def rows() -> Iterator[Row]:
    yield from dwarf_rows("g++", workloads.dwarf_recording("g++", workloads.COMPILE))
    yield from dwarf_rows("inlined C++", workloads.dwarf_recording("word_index", [workloads.word_index(), "4"]))
    yield from flat_rows(workloads.flat_recording())
