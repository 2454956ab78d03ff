"""Default recordings of Debian's own programs: how many stacks are complete, and how large the file is."""

import re
from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, meta_of, output_of
from ..table import Row, against, size

OUTERMOST_FRAME = re.compile(r"\b(_start|_dl_start_user|__libc_start_\w+|start_thread|_*clone3?)\b")


def complete_share_in_perf(recording: Path) -> float:
    """perf marks no stack as cut, so count those that reach the start of a process or a thread."""
    stacks = output_of([PERF, "script", "--no-inline", "--max-stack", "1000", "-F", "tid,ip,sym", "-i", recording])
    samples = stacks.strip().split("\n\n")
    return sum(bool(OUTERMOST_FRAME.search(sample)) for sample in samples) / len(samples)


def rows() -> Iterator[Row]:
    ours, theirs = Path("hotlens.data"), Path("perf.data")
    for name, command, target in [("python3", workloads.PYTHON, 0.99), ("g++", workloads.COMPILE, 0.99),
                                  ("sqlite3", workloads.SQLITE, 0.99), ("OpenBLAS dgemm", [workloads.dgemm()], 0.9)]:
        output_of([HOTLENS, "record", "-o", ours, "--", *command])
        output_of([PERF, "record", "-F", "999", "--call-graph", "dwarf", "-o", theirs, "--", *command])
        meta = meta_of(ours)
        complete = meta["complete_stacks"]
        yield Row(f"Complete stacks, {name}, {meta['samples']:,} samples", f"{complete:.2%}",
                  f"perf, DWARF: {complete_share_in_perf(theirs):.2%}", None, f"{target:.0%}", complete >= target)
        yield against("the same, file size", ours.stat().st_size, "perf, DWARF", theirs.stat().st_size, 50, size)
