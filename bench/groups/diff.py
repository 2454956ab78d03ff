"""`diff`: how often its verdicts are wrong on real runs, and its speed beside perf's."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import workloads
from ..measure import HOTLENS, PERF, ROOT, output_of, race
from ..table import Row, against

SUBJECTS = ROOT / "tests" / "programs" / "diff"
SELF_COMPARISONS = 100
SLOWDOWNS = 20
SHORT = "./stages 10000"  # about 15 ms


def changes(*arguments: str | Path) -> Any:
    return json.loads(output_of([HOTLENS, "diff", "--format", "json", *arguments]))["tables"]["changes"]


def claims_change(*arguments: str | Path) -> bool:
    """In any row, even one that has no better or worse."""
    return any(row["direction"] for row in changes(*arguments))


def false_alarms(work: str, claims: list[bool]) -> Row:
    return Row(f"`diff` of a program with itself, {work}: claims of any change", f"{sum(claims)} of {len(claims)}",
               target="at most 5", met=sum(claims) <= 5)


def saved_runs(runs: int) -> bool:
    """All of one side and then all of the other, so that nothing cancels the machine's drift."""
    files = [f"{number}.data" for number in range(2 * runs)]
    for file in files:
        output_of([HOTLENS, "-q", "-F", "4999", "-o", file, "--", *SHORT.split()])
    return claims_change("--before", *files[:runs], "--after", *files[runs:])


def names_slowdown() -> bool:
    rows = changes("--run", "./stages 20000", "./stages 20000 110", "--budget", "5s")
    named = [(row["name"], row["verdict"]) for row in rows if row["kind"] == "function" and row["direction"]]
    return named == [("parse", "worse")]


def names_instruction() -> bool:
    for name, flag in ("aa", "-UONE_MORE"), ("ab", "-DONE_MORE"):
        output_of(["gcc", "-O2", "-g", flag, SUBJECTS / "edited.c", "-o", name])
        output_of([HOTLENS, "count", "-q", "-o", f"{name}.out", "--", f"./{name}"])
    rows = changes("aa.out", "ab.out")
    return [(row["name"], row["change"]) for row in rows if row["verdict"] == "worse"] == [("total", 1), ("finish", 1)]


def speed(name: str, recording: Path) -> Row:
    ours, perf = race([HOTLENS, "diff", recording, recording], [PERF, "diff", recording, recording])
    return against(f"`diff` of two recordings of {name}", ours.seconds, "perf", perf.seconds, 5)


def rows() -> Iterator[Row]:
    output_of(["gcc", "-O2", "-g", SUBJECTS / "stages.c", "-o", "stages"])
    trials = range(SELF_COMPARISONS)
    yield false_alarms("`--run` for 0.6 s", [claims_change("--run", SHORT, SHORT, "--budget", "0.6s") for _ in trials])
    yield false_alarms("five files a side", [saved_runs(5) for _ in trials])
    yield false_alarms("one file a side", [saved_runs(1) for _ in trials])
    found = sum(names_slowdown() for _ in range(SLOWDOWNS))
    yield Row("`diff --run`: a function with 30% of the time is 10% slower, and it alone is named",
              f"{found} of {SLOWDOWNS}", target="at least 18", met=found >= 18)
    named = names_instruction()
    yield Row("`diff` of counts: one more instruction is named", "yes" if named else "no", target="yes", met=named)
    yield speed("g++ without stacks, over a million samples each", workloads.flat_recording())
    yield speed("g++ with 32 KB stacks", workloads.dwarf_recording("g++", workloads.COMPILE))
