"""What `trace --function` adds to each call, beside uftrace's patching and gdb's breakpoints."""

import re
import shutil
import statistics
from collections.abc import Iterator

from .. import workloads
from ..measure import HOTLENS, Command, interleaved, output_of
from ..table import Row, against

CALLS = 3_000_000
BREAKPOINT_CALLS = 500


def cost_of(command: Command) -> tuple[float, float]:
    """The CPU and wall time of a call, in nanoseconds."""
    cpu, wall = re.findall(r"^cost (\S+) (\S+)$", output_of(command), re.M)[0]
    shutil.rmtree("uftrace.data", ignore_errors=True)
    return float(cpu), float(wall)


def nanoseconds(value: float) -> str:
    return f"{value:,.0f} ns"


def rows() -> Iterator[Row]:
    output_of(["gcc", "-O2", "-g", workloads.PROGRAMS / "call_cost.c", "-o", "call_cost"])
    with open("breakpoint.gdb", "w") as script:
        script.write("break probed\ncommands\nsilent\nbacktrace\ncontinue\nend\nrun\n")
    for frames in ("1", "25"):
        program = ["./call_cost", str(CALLS), frames]
        ours, uftrace, gdb = interleaved(cost_of, [
            [HOTLENS, "trace", "-q", "--function", "probed", "--", *program],
            ["uftrace", "record", "--no-libcall", "-P", "probed", *program],
            ["gdb", "-nx", "-batch", "-x", "breakpoint.gdb", "--args", "./call_cost", str(BREAKPOINT_CALLS), frames]])
        work = f"A traced call with its stack, {int(frames) + 4} frames deep"
        yield against(f"{work}, CPU time", statistics.median(cpu for cpu, _ in ours), "uftrace, with no stack",
                      statistics.median(cpu for cpu, _ in uftrace), 2 if frames == "1" else None, nanoseconds)
        yield against(f"{work}, wall time", statistics.median(wall for _, wall in ours), "gdb breakpoint",
                      statistics.median(wall for _, wall in gdb), 1000, nanoseconds)
