"""The programs that get profiled, and recordings of them. What is slow to make is kept in the cache folder."""

import functools
import hashlib
import math
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from .measure import CACHE, PERF, ROOT, Command, cost_of, output_of

PROGRAMS = ROOT / "bench" / "programs"
COMPILE: Command = ["g++", "-O2", "-c", PROGRAMS / "word_index.cpp", "-o", "/dev/null"]
PYTHON: Command = ["/usr/bin/python3", PROGRAMS / "documents.py"]
SQLITE: Command = ["sqlite3", "-bail", ":memory:", f".read '{PROGRAMS / 'orders.sql'}'"]
DWARF_SAMPLES = 17_000
FLAT_SAMPLES = 1_200_000


@functools.cache
def inputs_folder() -> Path:
    """Named after all that the inputs depend on, since a recording is of no use once its binaries have changed."""
    digest = hashlib.sha256(output_of([PERF, "--version"]).encode())
    digest.update(output_of(["dpkg-query", "-W", "libc6", "libstdc++6", "g++-[0-9]*"]).encode())
    for source in [Path(__file__), *sorted(PROGRAMS.glob("*.*"))]:
        digest.update(source.read_bytes())
    folder = CACHE / "inputs" / digest.hexdigest()[:12]
    if not folder.exists():
        shutil.rmtree(folder.parent, ignore_errors=True)
        folder.mkdir(parents=True)
    return folder


def cached(name: str, make: Callable[[Path], object]) -> Path:
    path = inputs_folder() / name
    if not path.exists():
        print(f"bench: making {path}", file=sys.stderr)
        unfinished = path.with_name(f"unfinished-{name}")
        unfinished.unlink(missing_ok=True)
        make(unfinished)
        unfinished.rename(path)
    return path


def built(source: str, *flags: str) -> Path:
    compiler = "g++" if source.endswith(".cpp") else "gcc"
    return cached(Path(source).stem,
                  lambda path: output_of([compiler, "-O2", "-g", PROGRAMS / source, *flags, "-o", path]))


def word_index() -> Path:
    """C++ with debug info and deep inlining. It prints the seconds that its work took; an argument repeats it."""
    return built("word_index.cpp")


def dgemm() -> Path:
    return built("dgemm.c", "-lopenblas")


def perf_record(path: Path, hertz: int, command: Command, *options: str) -> None:
    output_of([PERF, "record", "-e", "cpu-clock", "-F", str(hertz), *options, "-o", path, "--", *command])


def dwarf_recording(name: str, command: Command) -> Path:
    """perf's own recording with 32 KB of raw stack a sample, at the rate that gives about DWARF_SAMPLES."""
    return cached(f"{name}.data", lambda path: perf_record(
        path, round(DWARF_SAMPLES / cost_of(command).seconds), command, "--call-graph", "dwarf,32768"))


def flat_recording() -> Path:
    """Over a million samples of the compiler, whose many addresses make it harder than a small loop."""
    def make(path: Path) -> None:
        hertz = min(40_000, int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()))
        repeats = math.ceil(FLAT_SAMPLES / hertz / cost_of(COMPILE).seconds)
        perf_record(path, hertz, ["sh", "-c", f'for i in $(seq {repeats}); do "$@"; done', "sh", *COMPILE])
    return cached("flat.data", make)


def samples_in(recording: Path) -> int:
    """As perf counts them."""
    return int(re.findall(r"SAMPLE events: *(\d+)", output_of([PERF, "report", "--stats", "-i", recording]))[0])
