"""`export` and `query`, and the readers of other tools' stacks."""

from collections.abc import Iterator
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, Command, output_of, race
from ..table import Row, against, duration, size

TEXT_BYTES_A_SECOND = 200e6


def written(path: str, *command: str | Path) -> Path:
    with open(path, "w") as out:
        output_of(command, stdout=out)
    return Path(path)


def rows() -> Iterator[Row]:
    collapse = workloads.built("export/collapse.c")
    copies, flat = workloads.dwarf_recording("g++", workloads.COMPILE), workloads.flat_recording()
    chains = Path("chains.data")
    output_of([HOTLENS, "record", "-F", "10000", "-o", chains, "--", *workloads.COMPILE])
    for name, recording in [("32 KB stacks", copies), ("stored call chains", chains)]:
        piped: Command = ["bash", "-o", "pipefail", "-c", f'{PERF} script -i "$0" | "$1"', recording, collapse]
        commands: list[Command] = [[HOTLENS, "export", recording, "--to", "folded"], piped]
        ours, perf = race(*commands)
        yield against(f"`export --to folded` of g++ with {name}, {workloads.samples_in(recording):,} samples",
                      ours.seconds, "perf script and a collapser in C", perf.seconds, 10)

    for name, text in [("`perf script` text with stacks", written("stacks.txt", PERF, "script", "-i", chains)),
                       ("`perf script` text without stacks", written("flat.txt", PERF, "script", "-i", flat)),
                       ("folded stacks", written("folded.txt", HOTLENS, "export", chains, "--to", "folded"))]:
        speed = text.stat().st_size / race([HOTLENS, "report", text])[0].seconds
        yield Row(f"Report of {name}, {size(text.stat().st_size)}", f"{size(speed)}/s",
                  target=f"{size(TEXT_BYTES_A_SECOND)}/s", met=speed >= TEXT_BYTES_A_SECOND)

    output_of([HOTLENS, "export", chains, "--to", "pprof", "-o", "chains.pprof"])
    ours, go = race([HOTLENS, "report", "chains.pprof"], ["go", "tool", "pprof", "-top", "chains.pprof"])
    yield against("Report of g++'s stacks as a pprof file", ours.seconds, "go tool pprof", go.seconds, 2)
    cost, = race([HOTLENS, "query", flat, "SELECT thread, sum(cost) FROM samples GROUP BY 1"])
    yield Row(f"`query` over {workloads.samples_in(flat):,} raw samples", duration(cost.seconds))
