"""`count` against Callgrind, call graph on. Callgrind takes minutes over the long runs, so it has one of each."""

import platform
import statistics
from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import ENVIRONMENT, HOTLENS, Command, cost_of, output_of, race
from ..table import Row, against, duration, size

# Both show programs an AVX2 processor, so that libraries do the same work.
OURS: Command = [HOTLENS, "count", "--cpu-level=x86-64-v3"]
CALLGRIND: Command = ["valgrind-new", "--tool=callgrind", "--callgrind-out-file=callgrind.out"]
SIMULATE = ["--cache-sim=yes", "--branch-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]
PARALLEL_LIMIT = 1.2


def programs() -> dict[str, Command]:
    """About a second each, natively."""
    compiler = output_of(["g++", "-print-prog-name=cc1plus"]).strip()
    output_of(["g++", "-E", workloads.PROGRAMS / "word_index.cpp", "-o", "source.ii"])
    Path("xz.in").write_bytes(Path(compiler).read_bytes()[:3_000_000])
    return {"python3": workloads.PYTHON, "sqlite3": workloads.SQLITE, "xz": ["xz", "-T1", "-c", "xz.in"],
            "cc1plus": [compiler, "-quiet", "-O0", "source.ii", "-o", "/dev/null"], "dgemm": [workloads.dgemm(), "6"]}


def program_rows(title: str, options: list[str], each_target: float | None, mean_target: float) -> Iterator[Row]:
    ratios = []
    for name, program in programs().items():
        native, ours = race(program, [*OURS, *options, "--", *program])
        theirs = cost_of([*CALLGRIND, *options, *program])
        ratios.append(theirs.seconds / ours.seconds)
        yield against(f"{title} {name} ({duration(native.seconds)} natively)", ours.seconds, "Callgrind",
                      theirs.seconds, each_target)
        yield against("… its peak memory", ours.peak_bytes, "Callgrind", theirs.peak_bytes, 1, size)
    mean = statistics.geometric_mean(ratios)
    yield Row(f"{title} those five, geometric mean", "", "Callgrind", mean, f"{mean_target:g}x", mean >= mean_target)


def rows() -> Iterator[Row]:
    if platform.machine() != "x86_64":
        return
    ours, theirs = race([*OURS, "--", "true"], [*CALLGRIND, "true"])
    yield against("`count -- true`", ours.seconds, "Callgrind", theirs.seconds, 2)
    yield against("… its peak memory", ours.peak_bytes, "Callgrind", theirs.peak_bytes, 1, size)

    busy = workloads.built("busy_threads.c", "-pthread")
    one, two = race([*OURS, "--", busy, "1"], [*OURS, "--", busy, "2"])
    yield Row("`count` of two busy threads", duration(two.seconds), f"one thread: {duration(one.seconds)}", None,
              f"at most {PARALLEL_LIMIT} times that", two.seconds <= PARALLEL_LIMIT * one.seconds)

    ENVIRONMENT["OPENBLAS_NUM_THREADS"] = "1"  # Callgrind would be slower still with threads that wait by spinning
    yield from program_rows("`count` of", [], 3, 10)
    yield from program_rows("With caches and branches,", SIMULATE, None, 3)
    del ENVIRONMENT["OPENBLAS_NUM_THREADS"]
