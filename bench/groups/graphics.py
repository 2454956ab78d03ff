"""What `trace --gl` costs glmark2, and the size of its trace."""

import os
import statistics
from collections.abc import Iterator

from ..glmark2 import DRIVERS, frame_ms, glmark2, x_server
from ..measure import HOTLENS, ROOT, RUNS, Command, interleaved, meta_of, output_of
from ..table import Row, against

TRACE: Command = [HOTLENS, "trace", "-q", "--gl", "-o", "gl.data", "--"]
APITRACE: Command = ["apitrace", "trace", "-o", "gl.trace"]


def cost_rows(display: str, driver: str) -> Iterator[Row]:
    # The machine drifts by more than is to be measured, so each short run is compared with its neighbour.
    commands = [glmark2(display, driver, tool, scene="build:duration=0.3") for tool in (TRACE, (), APITRACE)]
    ours, alone, theirs = interleaved(frame_ms, commands, 5 * RUNS)
    loss, their_loss = (statistics.median(1 - plain / traced for plain, traced in zip(alone, runs))
                        for runs in (ours, theirs))
    yield Row(f"`trace --gl`: glmark2's score lost on {driver}", f"{loss:.1%}", f"apitrace: {their_loss:.1%}", None,
              "3%", loss < 0.03)


def size_row(display: str) -> Row:
    frame_ms(glmark2(display, "llvmpipe", TRACE, scene="build:duration=3"))
    meta = meta_of("gl.data")
    size = os.path.getsize("gl.data") / (2 * meta["zones"] + meta["frames"])
    return Row("Bytes an event in glmark2's trace", f"{size:.2f}", "", None, "4", size <= 4)


def call_row() -> Row:
    output_of(["gcc", "-O2", ROOT / "bench/programs/gl_calls.c", "-lGL", "-o", "gl_calls"])
    costs = interleaved(lambda tool: float(output_of([*tool, "./gl_calls"])), [TRACE, APITRACE])
    ours, theirs = (statistics.median(runs) for runs in costs)
    return against("A traced GL call", ours, "apitrace", theirs, 2, lambda ns: f"{ns:.0f} ns")


def rows() -> Iterator[Row]:
    yield call_row()
    with x_server() as display:
        for driver in DRIVERS:
            yield from cost_rows(display, driver)
        yield size_row(display)
