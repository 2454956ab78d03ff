"""`script`: every sample as text, with perf's default fields."""

import re
from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, Command, output_of, race
from ..table import Row, against

TRACEPOINTS = "raw_syscalls:*,kmem:kmalloc,kmem:kfree,kmem:kmem_cache_alloc,kmem:mm_page_alloc,sched:sched_stat_runtime"


def record_tracepoints(path: Path) -> None:
    """Their addresses, sizes and times hardly repeat."""
    output_of([PERF, "record", "-e", TRACEPOINTS, "-m", "16M", "-o", path, "--", "du", "-a", "/usr/share"])


def tracepoint_row() -> Row:
    recording = workloads.cached("tracepoints.data", record_tracepoints)
    ours: Command = [HOTLENS, "script", recording]
    theirs: Command = [PERF, "script", "-i", recording]
    fields = ["-F", "event,trace,ip"]  # perf names the kernel's functions only if it shows addresses
    expected = re.sub(r": \(\S+\) call_site=", ": call_site=", output_of([*theirs, *fields]))  # a plugin repeats it
    if output_of([*ours, *fields]) != expected:
        raise SystemExit(f"bench: hotlens and perf print the tracepoints of {recording} differently")
    our_cost, perf_cost = race(ours, theirs)
    return against(f"`script` of system calls and allocations, {workloads.samples_in(recording):,} tracepoints",
                   our_cost.seconds, "perf", perf_cost.seconds, 5)


def rows() -> Iterator[Row]:
    chains = Path("chains.data")
    output_of([HOTLENS, "record", "-F", "10000", "-o", chains, "--", *workloads.COMPILE])
    for name, recording in [("without stacks", workloads.flat_recording()),
                            ("with stored call chains", chains),
                            ("with 32 KB stacks", workloads.dwarf_recording("g++", workloads.COMPILE))]:
        ours, perf = race([HOTLENS, "script", recording], [PERF, "script", "-i", recording])
        yield against(f"`script` of g++ {name}, {workloads.samples_in(recording):,} samples",
                      ours.seconds, "perf", perf.seconds, 5)
    yield tracepoint_row()
