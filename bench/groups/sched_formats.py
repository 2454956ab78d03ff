"""How fast other tools' scheduler traces are read, and how that grows. The traces are generated."""

from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, Command, cost_of, meta_of, output_of, race
from ..table import Row, against, duration, size

SMARTPERF_BYTES_PER_SECOND = 26e6
LINEAR_LIMIT = 1.5
MEMORY_LIMIT = 1e9


def generated(form: str, events: int) -> Path:
    path = Path(f"{events}.{form}")
    output_of(["./trace_file", form, str(events), path])
    return path


def all_tables(trace: Path) -> Command:
    return [HOTLENS, "report", trace, "--table", "all"]


def speed_rows() -> Iterator[Row]:
    binary, text = generated("dat", 1_000_000), Path("trace.txt")
    with text.open("w") as out:
        output_of(["trace-cmd", "report", "-N", binary], stdout=out)
    if meta_of(text)["trace_events"] != meta_of(binary)["trace_events"]:
        raise SystemExit("bench: the text and the trace.dat differ in their events")
    from_text, from_binary, peer = race(all_tables(text), all_tables(binary), ["trace-cmd", "report", binary])
    speed = text.stat().st_size / from_text.seconds
    ratio = speed / SMARTPERF_BYTES_PER_SECOND
    yield Row(f"All scheduling tables of {size(text.stat().st_size)} of ftrace text", f"{size(speed)}/s",
              f"SmartPerf, measured apart: {size(SMARTPERF_BYTES_PER_SECOND)}/s", ratio, "10x", ratio >= 10)
    yield against("All scheduling tables of a million events in trace.dat", from_binary.seconds, "trace-cmd report",
                  peer.seconds, 10)


def scale_rows(form: str, name: str) -> Iterator[Row]:
    small, large = generated(form, 5_000_000), generated(form, 50_000_000)
    small_events, large_events = (meta_of(trace)["trace_events"] for trace in (small, large))
    small_cost, large_cost = cost_of(all_tables(small)), cost_of(all_tables(large))
    large.unlink()
    growth = large_cost.seconds / large_events / (small_cost.seconds / small_events)
    yield Row(f"All scheduling tables of {large_events:,} events in {name}",
              f"{duration(large_cost.seconds)}, {growth:.2f} times the cost of an event among {small_events:,}",
              target="linear", met=growth < LINEAR_LIMIT)
    yield Row("the same, memory", size(large_cost.peak_bytes), target=f"under {size(MEMORY_LIMIT)}",
              met=large_cost.peak_bytes < MEMORY_LIMIT)


def rows() -> Iterator[Row]:
    output_of(["gcc", "-O2", workloads.PROGRAMS / "sched" / "trace_file.c", "-o", "trace_file"])
    yield from speed_rows()
    yield from scale_rows("dat", "trace.dat")
    yield from scale_rows("perfetto", "a compact Perfetto trace")
