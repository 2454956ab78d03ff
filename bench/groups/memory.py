"""The memory report of generated Arm SPE files: its speed beside perf's, and its memory on a very large one."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, Command, cost_of, output_of, race
from ..table import Row, against, duration, size

RECORDS = 1 << 18  # perf takes seconds and most of a gigabyte even for these
RECORD_BYTES = 64
LARGE_BYTES = 10 << 30
MEMORY_LIMIT = 500e6


def generate(path: Path, records: int) -> None:
    library = Path(output_of(["g++", "-print-file-name=libstdc++.so"]).strip()).resolve()
    output_of([workloads.built("spe_file.c"), path, str(records), library])


def our_report(recording: Path) -> Command:
    return [HOTLENS, "report", "--mem-mode", "--symfs", "/", recording]


def check_count(tool: str, pattern: str, report: Command, records: int) -> None:
    counts = re.findall(pattern, output_of(report), re.MULTILINE)
    if sum(int(count.replace(",", "")) for count in counts) != records:
        raise SystemExit(f"bench: {tool} does not read all {records} SPE records")


def rows() -> Iterator[Row]:
    recording = workloads.cached("spe.data", lambda path: generate(path, RECORDS))
    perf_report: Command = [PERF, "report", "--mem-mode", "--stdio", "-i", recording]
    check_count("hotlens", r"^Trust +([\d,]+)", our_report(recording), RECORDS)
    check_count("perf", r"^ +[\d.]+% +(\d+)", [PERF, "report", "--itrace=M", "-n", "--sort", "cpu", "-i", recording],
                RECORDS)
    ours, perf, perf_once = race(our_report(recording), perf_report, [*perf_report, "--itrace=M"])
    yield against(f"`report --mem-mode` of {RECORDS:,} SPE records", ours.seconds, "perf", perf.seconds, 20)
    yield against("the same", ours.seconds, "perf, one sample a record (`--itrace=M`)", perf_once.seconds, None)
    yield against("the same, memory", ours.peak_bytes, "perf", perf.peak_bytes, None, size)

    work = f"`report --mem-mode` of {LARGE_BYTES >> 30} GiB of SPE records, one run"
    if shutil.disk_usage(".").free < 2 * LARGE_BYTES:
        yield Row(work, "not run: too little disk space")
        return
    large = Path("large.data")
    generate(large, LARGE_BYTES // RECORD_BYTES)
    cost = cost_of(our_report(large))
    large.unlink()
    yield Row(work, f"{duration(cost.seconds)}, {size(cost.peak_bytes)}", target=f"under {size(MEMORY_LIMIT)}",
              met=cost.peak_bytes < MEMORY_LIMIT)
