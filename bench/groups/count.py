"""`count` against Callgrind, call graph on. Callgrind takes minutes in all, so it has one run of each."""

import platform
import statistics
from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import ENVIRONMENT, HOTLENS, Command, Cost, cost_of, output_of, race
from ..table import Row, against, duration, size

# Both show programs an AVX2 processor, so that libraries do the same work.
OURS: Command = [HOTLENS, "count", "--cpu-level=x86-64-v3"]
CALLGRIND: Command = ["valgrind-new", "--tool=callgrind", "--callgrind-out-file=callgrind.out"]
SIMULATE = ["--cache-sim=yes", "--branch-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"]
PARALLEL_LIMIT = 1.2


def median_cost(command: Command, runs: int) -> Cost:
    """With no untimed run, as for Callgrind."""
    costs = [cost_of(command) for _ in range(runs)]
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs))


def shortened(name: str, full: str, part: str) -> Path:
    """A copy of a script, with one number changed."""
    before, after = (workloads.PROGRAMS / name).read_text().split(full)
    Path(name).write_text(before + part + after)
    return Path(name)


def compile_and_compress(source: Path, xz_bytes: int) -> dict[str, Command]:
    compiler = output_of(["g++", "-print-prog-name=cc1plus"]).strip()
    output_of(["g++", "-E", source, "-o", "source.ii"])
    Path("xz.in").write_bytes(Path(compiler).read_bytes()[:xz_bytes])
    return {"xz": ["xz", "-T1", "-c", "xz.in"], "cc1plus": [compiler, "-quiet", "-O0", "source.ii", "-o", "/dev/null"]}


def programs() -> dict[str, Command]:
    """About a second each, natively."""
    return {"python3": workloads.PYTHON, "sqlite3": workloads.SQLITE,
            **compile_and_compress(workloads.PROGRAMS / "word_index.cpp", 3_000_000),
            "dgemm": [workloads.dgemm(), "6"]}


def shorter_programs() -> dict[str, Command]:
    """About a fifth of that. Simulating it still takes either tool many times its start-up."""
    Path("headers.cpp").write_text("#include <algorithm>\n#include <iostream>\n#include <map>\n#include <vector>\n")
    return {"python3": [*workloads.PYTHON[:-1], shortened("documents.py", "range(50)", "range(10)")],
            "sqlite3": [*workloads.SQLITE[:-1], f".read {shortened('orders.sql', '700000', '140000')}"],
            **compile_and_compress(Path("headers.cpp"), 600_000), "dgemm": [workloads.dgemm(), "1"]}


def program_rows(title: str, work: dict[str, Command], options: list[str], runs: int,
                 mean_target: float) -> Iterator[Row]:
    ratios = []
    for name, program in work.items():
        native = median_cost(program, 3)
        ours = median_cost([*OURS, *options, "--", *program], runs)
        theirs = cost_of([*CALLGRIND, *options, *program])
        ratios.append(theirs.seconds / ours.seconds)
        yield against(f"{title} {name} ({duration(native.seconds)} natively)", ours.seconds, "Callgrind",
                      theirs.seconds, 3)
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
    yield from program_rows("`count` of", programs(), [], 3, 10)
    yield from program_rows("With caches and branches,", shorter_programs(), SIMULATE, 1, 3)
    del ENVIRONMENT["OPENBLAS_NUM_THREADS"]
