"""`script`: every sample as text, with perf's default fields."""

from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, output_of, race
from ..table import Row, against


def rows() -> Iterator[Row]:
    chains = Path("chains.data")
    output_of([HOTLENS, "record", "-F", "10000", "-o", chains, "--", *workloads.COMPILE])
    for name, recording in [("without stacks", workloads.flat_recording()),
                            ("with stored call chains", chains),
                            ("with 32 KB stacks", workloads.dwarf_recording("g++", workloads.COMPILE))]:
        ours, perf = race([HOTLENS, "script", recording], [PERF, "script", "-i", recording])
        yield against(f"`script` of g++ {name}, {workloads.samples_in(recording):,} samples",
                      ours.seconds, "perf", perf.seconds, 5)
