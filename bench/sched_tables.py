"""What the groups about scheduler traces share."""

from collections.abc import Iterator
from pathlib import Path

from .measure import HOTLENS, Command, cost_of, meta_of
from .table import Row, duration, size

MEMORY_LIMIT = 1e9
LINEAR_LIMIT = 1.5  # times the cost of an event in the smaller file


def all_tables(trace: Path, form: str) -> Command:
    return [HOTLENS, "report", trace, "--table", "all", "--format", form]


def scale_rows(small: Path, large: Path, form: str, where: str = "") -> Iterator[Row]:
    small_events, large_events = (meta_of(trace)["trace_events"] for trace in (small, large))
    small_cost, large_cost = cost_of(all_tables(small, form)), cost_of(all_tables(large, form))
    growth = large_cost.seconds / large_events / (small_cost.seconds / small_events)
    yield Row(f"All scheduling tables of {large_events:,} events{where}",
              f"{duration(large_cost.seconds)}, {growth:.2f} times the cost of an event among {small_events:,}",
              target="linear", met=growth < LINEAR_LIMIT)
    yield Row("the same, memory", size(large_cost.peak_bytes), target=f"under {size(MEMORY_LIMIT)}",
              met=large_cost.peak_bytes < MEMORY_LIMIT)
