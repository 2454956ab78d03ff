"""`annotate` of perf's own recordings, with each tool asked for the same function."""

import json
from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, Command, output_of, race
from ..table import Row, against


def flat(name: str, command: Command) -> Path:
    return workloads.cached(f"{name}-flat.data", lambda path: workloads.perf_record(path, 10_000, command))


def compare(name: str, recording: Path, has_stacks: bool = False) -> Iterator[Row]:
    """The hottest function that has a symbol, since perf can annotate no other."""
    rows = json.loads(output_of([HOTLENS, "report", recording, "--format", "json", "--table", "mix", "--top", "50"]))
    function = next(mix["function"] for mix in rows["tables"]["mix"] if "+0x" not in mix["function"])
    theirs: Command = [PERF, "annotate", "--stdio", "-i", recording, "-s", function]
    if "Percent" not in output_of(theirs):
        raise SystemExit(f"bench: perf annotates nothing of {function} in {recording}")
    with_calls: Command = [HOTLENS, "annotate", recording, function]
    ours: Command = [*with_calls, "--no-children"]  # as perf, which unwinds nothing for this
    usual, whole, unwound, perf = race(ours, [*ours, "--full"], with_calls, theirs)
    yield against(f"`annotate` of `{function[:32]}` in {name}", usual.seconds, "perf", perf.seconds, 5)
    yield against("the same with `--full`, every instruction as in perf", whole.seconds, "perf", perf.seconds, 5)
    if has_stacks:
        yield against("the same with the cost of calls, which perf lacks", unwound.seconds, "perf", perf.seconds, None)


def rows() -> Iterator[Row]:
    word_index: Command = [workloads.word_index(), "4"]
    yield from compare("OpenBLAS", flat("dgemm", [workloads.dgemm()]))
    yield from compare("Python", flat("python", workloads.PYTHON))
    yield from compare("inlined C++", flat("word_index", word_index))
    yield from compare("inlined C++ with 32 KB stacks", workloads.dwarf_recording("word_index", word_index), True)
    yield from compare("g++ without stacks", workloads.flat_recording())
