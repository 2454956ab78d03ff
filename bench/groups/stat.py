"""The fixed cost of counting, and how importing perf stat's intervals scales."""

import random
from collections.abc import Iterator
from pathlib import Path

from ..measure import HOTLENS, PERF, race
from ..table import Row, against, duration, size

EVENTS = ["cycles", "instructions", "l1d_cache", "l1d_cache_refill", "stall_slot_backend", "stall_slot_frontend"]
CPUS = 64


def write_intervals(path: Path, megabytes: int) -> None:
    generator = random.Random(1)
    with path.open("w") as file:
        second = 0
        while file.tell() < megabytes * 10**6:
            second += 1
            file.writelines(f"{second:6}.000100000,CPU{cpu},{generator.randrange(10**9)},,{event},1000100000,100.00,,\n"
                            for event in EVENTS for cpu in range(CPUS))


def rows() -> Iterator[Row]:
    ours, theirs = race([HOTLENS, "stat", "--", "true"], [PERF, "stat", "true"])
    yield against("`hotlens stat -- true`", ours.seconds, "`perf stat true`", theirs.seconds, 2)

    write_intervals(Path("small.csv"), 10)
    write_intervals(Path("large.csv"), 100)
    small, large = race([HOTLENS, "report", "small.csv"], [HOTLENS, "report", "large.csv"])
    yield Row("Import 100 MB of intervals", duration(large.seconds), f"10 MB: {duration(small.seconds)}",
              target="linear", met=large.seconds < 12 * small.seconds)
    yield Row("Its peak memory", size(large.peak_bytes), f"10 MB: {size(small.peak_bytes)}",
              target="linear", met=large.peak_bytes < 10 * small.peak_bytes)
