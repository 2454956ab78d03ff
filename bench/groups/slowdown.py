"""How much slower a program runs while it is recorded, by its own clock."""

import statistics
from collections.abc import Iterator

from .. import workloads
from ..measure import HOTLENS, PERF, RUNS, Command, interleaved, output_of
from ..table import Row

LIMIT = 0.03
FAST = ["-F", "4000", "--call-graph", "dwarf,32768"]


def rows() -> Iterator[Row]:
    recorders: list[Command] = [
        [HOTLENS, "record", "--"],
        [PERF, "record", "-o", "perf.data", "-F", "999", "--call-graph", "dwarf", "--"],
        [HOTLENS, "record", *FAST, "--"],
        [PERF, "record", "-o", "perf.data", *FAST, "--"],
        [HOTLENS, "record", "--sampler", "ptrace", "--"],
    ]
    program = [workloads.word_index()]
    # A few per cent is close to the noise: take more runs, and compare each with the bare run of its own round.
    bare, *recorded = interleaved(lambda command: float(output_of(command)),
                                  [program, *([*recorder, *program] for recorder in recorders)], 3 * RUNS)
    default, perf_default, fast, perf_fast, ptrace = (
        statistics.median(slow / base for slow, base in zip(times, bare)) - 1 for times in recorded)
    yield Row("Slowdown at the default 999 Hz", f"{default:+.1%}", f"perf, 8 KB stacks: {perf_default:+.1%}", None,
              f"at most {LIMIT:.0%}", default <= LIMIT)
    yield Row("Slowdown at 4000 Hz with 32 KB stacks", f"{fast:+.1%}", f"perf: {perf_fast:+.1%}", None,
              "no more than perf", fast <= perf_fast)
    yield Row("Slowdown with `--sampler ptrace`", f"{ptrace:+.1%}")
