"""How fast other tools' scheduler traces are read, and how that grows. The traces are generated."""

from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import meta_of, output_of, race
from ..sched_tables import all_tables, scale_rows
from ..table import Row, against, size

SMARTPERF_BYTES_PER_SECOND = 26e6


def generated(form: str, events: int) -> Path:
    path = Path(f"{events}.{form}")
    output_of(["./trace_file", form, str(events), path])
    return path


def speed_rows() -> Iterator[Row]:
    binary, text = generated("dat", 1_000_000), Path("trace.txt")
    with text.open("w") as out:
        output_of(["trace-cmd", "report", "-N", binary], stdout=out)
    if meta_of(text)["trace_events"] != meta_of(binary)["trace_events"]:
        raise SystemExit("bench: the text and the trace.dat differ in their events")
    from_text, from_binary, peer = race(all_tables(text, "text"), all_tables(binary, "text"),
                                        ["trace-cmd", "report", binary])
    speed = text.stat().st_size / from_text.seconds
    ratio = speed / SMARTPERF_BYTES_PER_SECOND
    yield Row(f"All scheduling tables of {size(text.stat().st_size)} of ftrace text", f"{size(speed)}/s",
              f"SmartPerf, measured apart: {size(SMARTPERF_BYTES_PER_SECOND)}/s", ratio, "10x", ratio >= 10)
    yield against("All scheduling tables of a million events in trace.dat", from_binary.seconds, "trace-cmd report",
                  peer.seconds, 10)


def rows() -> Iterator[Row]:
    output_of(["gcc", "-O2", workloads.PROGRAMS / "sched" / "trace_file.c", "-o", "trace_file"])
    yield from speed_rows()
    for form, name in ("dat", "trace.dat"), ("perfetto", "a compact Perfetto trace"):
        large = generated(form, 50_000_000)
        yield from scale_rows(generated(form, 5_000_000), large, "text", f" in {name}")
        large.unlink()
