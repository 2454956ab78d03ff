"""What a zone costs the traced thread, what it takes on disk, and how fast a report reads it."""

import json
import os
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import workloads
from ..measure import CACHE, HOTLENS, ROOT, Command, interleaved, output_of, race
from ..table import Row, against, size

ZONES = 30_000_000
PEER_ZONES = 5_000_000
COST_LIMIT = 1.05
BYTES_LIMIT = 4
EVENTS_PER_SECOND = 50e6
TRACY = CACHE.parent / "hotlens-peers" / "tracy-profiler-client"


def build(name: str, *flags: str | Path) -> Path:
    output_of(["g++", "-O2", "-pthread", workloads.PROGRAMS / "zone_cost.cpp", *flags, "-o", name])
    return Path(name).resolve()


def nanoseconds(value: float) -> str:
    return f"{value:.1f} ns"


def traced(*command: str | Path) -> Command:
    return [HOTLENS, "trace", "-q", "--", *command]


def zones_report() -> Any:
    return json.loads(output_of([HOTLENS, "report", "--format", "json", "--table", "zones"]))


def costs_of(command: Command) -> tuple[float, float, int]:
    """Two bare reads and a zone, in nanoseconds; and how many zones a trace lacks."""
    Path("hotlens.data").unlink(missing_ok=True)
    bare, zone = map(float, output_of(command).split())
    if command[0] != HOTLENS:
        return bare, zone, 0
    recorded = sum(row["count"] for row in zones_report()["tables"]["zones"] if row["zone"].startswith("empty"))
    return bare, zone, int(str(command[-2])) * int(str(command[-1])) - recorded


def medians(*commands: Command) -> list[tuple[float, float, int]]:
    """For each command: a zone's cost, its ratio to the bare reads of the same run, and all that was dropped."""
    return [(statistics.median(zone for _, zone, _ in runs), statistics.median(zone / bare for bare, zone, _ in runs),
             sum(dropped for _, _, dropped in runs)) for runs in interleaved(costs_of, commands)]


def cost_rows(program: Path) -> Iterator[Row]:
    for threads in (1, 2):
        (cost, ratio, dropped), = medians(traced(program, str(threads), str(ZONES)))
        yield Row(f"A recorded zone, {threads} busy thread{'s' * (threads - 1)}, CPU time",
                  f"{nanoseconds(cost)}, {ratio:.3f} of the reads, {dropped} dropped",
                  f"two counter reads: {nanoseconds(cost / ratio)}", target=f"{COST_LIMIT} of the reads, none dropped",
                  met=ratio <= COST_LIMIT and not dropped)
    (cost, _, _), = medians([program, "1", str(ZONES)])
    yield Row("A zone while nothing records", f"{cost:.2f} ns", target="under 1 ns", met=cost < 1)


def peer_rows(program: Path) -> Iterator[Row]:
    arguments = ["1", str(PEER_ZONES)]
    if TRACY.exists():
        tracy = build("tracy", "-DTRACY_ENABLE", f"-I{TRACY}/include/tracy", f"-L{TRACY}/lib",
                      f"-Wl,-rpath,{TRACY}/lib", "-lTracyClient")
        alone = ["unshare", "--net", "--map-root-user", "env", "TRACY_NO_SYS_TRACE=1"]
        ours, theirs = medians(traced(program, *arguments), [*alone, tracy, *arguments])
        yield against("A recorded zone", ours[0], "Tracy", theirs[0], None, nanoseconds)
    calls = build("calls", "-DCALLS", "-finstrument-functions")
    ours, theirs = medians(traced(calls, *arguments), ["uftrace", "record", "--no-libcall", calls, *arguments])
    shutil.rmtree("uftrace.data.old", ignore_errors=True)
    yield against("A call under -finstrument-functions", ours[0], "uftrace", theirs[0], 2, nanoseconds)
    output_of(traced(calls, *arguments))
    report, replay = race([HOTLENS, "report"], ["uftrace", "report"])
    yield against(f"Report of {PEER_ZONES:,} calls", report.seconds, "uftrace", replay.seconds, 2)


def file_rows(work: str, command: Command) -> Iterator[Row]:
    output_of(command)
    events = 2 * sum(row["count"] for row in zones_report()["tables"]["zones"])
    each = os.path.getsize("hotlens.data") / events
    yield Row(f"Bytes an event, {work}", f"{each:.2f}", target=f"at most {BYTES_LIMIT}", met=each <= BYTES_LIMIT)
    cost, = race([HOTLENS, "report"])
    yield Row(f"Report of {events / 1e6:.0f} million events, {work}",
              f"{events / cost.seconds / 1e6:.0f} million a second, {size(cost.peak_bytes)}",
              target=f"{EVENTS_PER_SECOND / 1e6:.0f} million a second", met=events / cost.seconds >= EVENTS_PER_SECOND)


def rows() -> Iterator[Row]:
    program = build("zone_cost", f"-L{HOTLENS.parent}", f"-Wl,-rpath,{HOTLENS.parent}", "-lhotlens")
    yield from cost_rows(program)
    yield from peer_rows(program)
    yield from file_rows("empty zones", traced(program, "1", str(ZONES)))
    # Many names, deep and irregular stacks: every function of a C++ program, inlined ones too.
    output_of(["g++", "-O2", "-finstrument-functions", ROOT / "bench/programs/word_index.cpp", "-o", "word_index"])
    yield from file_rows("every call of a C++ program",
                         [HOTLENS, "trace", "-q", "--duration", "1s", "--", "./word_index"])
