"""Runs commands and measures them. Groups run in an empty scratch folder."""

import json
import os
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Command = Sequence[str | Path]
T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[1]
HOTLENS = Path(os.environ.get("HOTLENS", ROOT / "build" / "hotlens")).resolve()
PERF = "perf-new"
RUNS = int(os.environ.get("RUNS", 5))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hotlens-bench"
# Every tool gets the same private home: no settings of the user's, no downloads, and a place for its build-id store.
ENVIRONMENT = {**os.environ, "HOME": str(CACHE / "home"), "XDG_CACHE_HOME": str(CACHE / "home" / ".cache"),
               "DEBUGINFOD_URLS": "", "LC_ALL": "C"}


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: float


def output_of(command: Command, **options: Any) -> str:
    """Runs a command to its end. A failure ends the benchmark, since a failed run is always a fast one."""
    (CACHE / "home").mkdir(parents=True, exist_ok=True)
    options = {"stdout": subprocess.PIPE, "env": ENVIRONMENT, **options}
    result = subprocess.run(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace",
                            **options)
    if result.returncode != 0:
        raise SystemExit(f"bench: {shlex.join(map(str, command))} exited {result.returncode}\n{result.stderr[-2000:]}")
    return result.stdout or ""


def cost_of(command: Command) -> Cost:
    # A child of ours would inherit this interpreter's peak RSS; a child of `time` starts small.
    start = time.perf_counter()
    output_of(["time", "-f", "%M", "-o", "peak_kib", *command], stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    return Cost(seconds, int(Path("peak_kib").read_text()) * 1024)


def interleaved(measure: Callable[[Command], T], commands: Sequence[Command], runs: int = RUNS) -> list[list[T]]:
    """Each command's results. They take turns, so that a change in the machine's load falls on all alike."""
    rounds = [[measure(command) for command in commands] for _ in range(1 + runs)]
    return [list(results) for results in zip(*rounds[1:])]


def race(*commands: Command) -> list[Cost]:
    """Each command's median time and largest peak RSS."""
    return [Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_bytes for cost in costs))
            for costs in interleaved(cost_of, commands)]


def meta_of(recording: str | Path) -> Any:
    return json.loads(output_of([HOTLENS, "report", recording, "--format", "json", "--table", "events"]))["meta"]
