"""`count` on shapes of program that it was not tuned to, beside one run of Callgrind and at ten times the size."""

import platform
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from .. import workloads
from ..measure import Command, Cost, cost_of, output_of
from ..table import Row, against, duration
from .count import OURS, SIMULATE, median_cost

CALLGRIND: Command = ["env", "GODEBUG=asyncpreemptoff=1", "valgrind-new", "--tool=callgrind", "--trace-children=yes",
                      "--callgrind-out-file=theirs/%p"]
RUNS = 3
GROWTH_LIMIT = 13  # for ten times the work
TOTALS_LIMIT = 0.2  # start-up, spinning and timers differ between the tools


def instructions_in(folder: str) -> int:
    return sum(int(total) for path in Path(folder).iterdir()
               for total in re.findall(rb"^totals: (\d+)", path.read_bytes(), re.M))


def ours_of(program: Command, options: list[str]) -> Command:
    return [*OURS, "-q", "-o", "ours/%p", *options, "--", *program]


def costs_of(program: Command, options: list[str], *peer_options: str) -> tuple[Cost, Cost]:
    for folder in ["ours", "theirs"]:
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir()
    ours = median_cost(ours_of(program, options), RUNS)
    theirs = cost_of([*CALLGRIND, *options, *peer_options, *program])
    if abs(instructions_in("ours") / RUNS / instructions_in("theirs") - 1) > TOTALS_LIMIT:
        raise SystemExit(f"bench: the total of {program} differs from Callgrind's")
    return ours, theirs


def program_row(work: str, program: Command) -> Row:
    ours, theirs = costs_of(program, [])
    return against(f"`count` of {work}", ours.seconds, "Callgrind", theirs.seconds, 1)


def shape_row(work: str, sized: Callable[[int], Command], size: int, options: list[str], *peer_options: str) -> Row:
    ours, theirs = costs_of(sized(size), options, *peer_options)
    larger = cost_of(ours_of(sized(10 * size), options))
    growth = max(larger.seconds / ours.seconds, larger.peak_bytes / ours.peak_bytes)
    ratio = theirs.seconds / ours.seconds
    return Row(f"`count` of {work.format(f'{size:,}')}", f"{duration(ours.seconds)}; {growth:.1f}x at ten times that",
               f"Callgrind: {duration(theirs.seconds)}", ratio, "1x, linear", ratio >= 1 and growth <= GROWTH_LIMIT)


def rows() -> Iterator[Row]:
    if platform.machine() != "x86_64":
        return
    Path("small.c").write_text("int f(int x) { int sum = 0; while (x--) sum += x * x; return sum; }\n")
    ledger = workloads.cached("ledger-to-count", lambda path: output_of(
        ["/usr/bin/rustc", "-O", "-g", workloads.PROGRAMS / "languages" / "ledger.rs", "-o", path]))
    go_root = Path(output_of(["/usr/bin/go", "env", "GOROOT"]).strip())
    yield program_row("clang on one line", ["clang", "-O2", "-c", "small.c"])
    yield program_row("Rust", [ledger, "5"])
    yield program_row("Go", [go_root / "bin" / "gofmt", "-l", *(go_root / "src" / "go" / "types").glob("[a-e]*.go")])
    yield program_row("`java -version`", [Path("/usr/bin/java").resolve(), "-version"])

    shapes = workloads.built("count/shapes.c", "-pthread")

    def shape(name: str) -> Callable[[int], Command]:
        return lambda size: [shapes, name, str(size)]
    yield shape_row("a shell loop of {} processes", lambda size: ["sh", "-c", "/bin/true;" * size], 50, [])
    yield shape_row("mutual recursion {} deep", shape("recursion"), 400_000, [])
    yield shape_row("10,000 signals at a depth of {}", shape("deep-signals"), 100_000, [])
    yield shape_row("{} threads at once", shape("threads-at-once"), 500, [], "--max-threads=1000")
    yield shape_row("{} threads in turn, simulated", shape("threads-in-turn"), 5000, SIMULATE)
    yield shape_row("{} pairs of system calls", shape("system-calls"), 1_000_000, [])
    yield shape_row("{} signals", shape("signals"), 50_000, [])
    yield shape_row("{} calls under a 5 kHz timer, simulated", shape("timer"), 10_000_000, SIMULATE)
