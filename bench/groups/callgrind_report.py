"""`report` of Callgrind's own files, against callgrind_annotate without its source annotation."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, Command, output_of, race
from ..table import Row, against, size

VALGRIND = "valgrind-new"
SOURCE = """#include <algorithm>
#include <map>
#include <vector>
int f(std::vector<int> v, std::map<int, double> m) { std::sort(v.begin(), v.end()); return m[v[0]] += v[1]; }
"""
EVERYTHING = ["--dump-instr=yes", "--collect-jumps=yes", "--cache-sim=yes", "--branch-sim=yes"]


def compiler_counts(name: str, *options: str) -> Path:
    """The compiler proper, which has over ten thousand functions."""
    def make(path: Path) -> None:
        Path("source.cpp").write_text(SOURCE)
        output_of(["g++", "-E", "source.cpp", "-o", "source.ii"])
        output_of([VALGRIND, "--tool=callgrind", f"--callgrind-out-file={path}", *options,
                   output_of(["g++", "-print-prog-name=cc1plus"]).strip(), "-quiet", "-O3", "-g", "source.ii"])
    return workloads.cached(name, make)


def described(name: str, counts: Path) -> str:
    events = json.loads(output_of([HOTLENS, "report", counts, "--format", "json", "--table", "events"]))["tables"]
    totals = re.findall(r"^totals: (\d+)", counts.read_text(), re.M)
    if [str(events["events"][0]["total"])] != totals:
        raise SystemExit(f"bench: hotlens does not find the total of {counts}")
    return f"`report` of {name}, {size(counts.stat().st_size)}"


def file_rows(name: str, counts: Path) -> Iterator[Row]:
    script = Path(shutil.which(VALGRIND) or VALGRIND).resolve().with_name("callgrind_annotate")
    peer: Command = ["perl", script, "--auto=no", counts]
    flags = ["--inclusive=yes", "--threshold=99"]
    ours, theirs, our_list, their_list = race([HOTLENS, "report", counts], peer, [HOTLENS, "report", counts, *flags],
                                              [*peer, *flags])
    yield against(described(name, counts), ours.seconds, "callgrind_annotate", theirs.seconds, 20)
    yield against(f"the same, `{' '.join(flags)}`", our_list.seconds, "callgrind_annotate", their_list.seconds, 20)
    yield against("the same, memory", ours.peak_bytes, "callgrind_annotate", theirs.peak_bytes, None, size)


def rows() -> Iterator[Row]:
    yield from file_rows("Callgrind's counts of cc1plus", compiler_counts("cc1plus.out"))
    yield from file_rows("the same by instruction, with 13 events", compiler_counts("cc1plus-all.out", *EVERYTHING))
