"""Prints the output that docs/graphics.md shows. Usage: python3 -m bench.graphics_case"""

import contextlib
import statistics
import tempfile

from .glmark2 import DRIVERS, frame_ms, glmark2, x_server
from .measure import HOTLENS, ROOT, Command, interleaved, output_of

STEADY = ("--time", "0.5s,2s")
REPORTS = [
    ("report", "llvmpipe.data", *STEADY, "--table", "frames,zones", "--top", "3"),
    ("report", "zink.data", *STEADY, "--table", "frames,zone_tree", "--top", "12"),
    ("report", "zink.data", "--table", "zones", "--top", "200"),
    ("report", "zink.data", *STEADY, "--table", "modules", "--top", "5"),
    ("report", "zink.data", *STEADY, "-t", "glmark2:zfq0", "--table", "functions", "--children", "--top", "24"),
    ("diff", "llvmpipe.data", "zink.data", *STEADY, "--top", "5"),
]


def print_reports(display: str) -> None:
    for driver in DRIVERS:
        trace: Command = [HOTLENS, "trace", "-q", "--gl", "--vulkan", "--sample", "-o", f"{driver.lower()}.data",
                          f"--gpu-time={'batches' if driver == 'Zink' else 'off'}", "--"]
        frame_ms(glmark2(display, driver, trace, scene="build:duration=2"))
    for arguments in REPORTS:
        print("$ hotlens", *arguments)
        print(output_of(["env", "COLUMNS=120", HOTLENS, *arguments]))


def print_experiments(display: str, unshared: str) -> None:
    for name in ("NOTHING", "STRIPS"):
        output_of(["gcc", "-shared", "-fPIC", f"-D{name}", ROOT / "bench/programs/put_image.c", "-o", f"{name}.so"])
    experiments: dict[str, tuple[str, list[str]]] = {
        "As it is": (display, []),
        "With the pictures never sent": (display, ["LD_PRELOAD=./NOTHING.so"]),
        "With `xcb_put_image` split into strips of 256 KB": (display, ["LD_PRELOAD=./STRIPS.so"]),
        "On an X server without MIT-SHM": (unshared, []),
    }
    print("| Time a frame, untraced |", " | ".join(DRIVERS), "|\n|---|--:|--:|")
    for name, (server, settings) in experiments.items():
        times = interleaved(frame_ms, [glmark2(server, driver, settings) for driver in DRIVERS], 5)
        print(f"| {name} |", " | ".join(f"{statistics.median(runs):.2f} ms" for runs in times), "|")


if __name__ == "__main__":
    with (tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), x_server() as plain,
          x_server("-extension", "MIT-SHM") as without_sharing):
        print_reports(plain)
        print_experiments(plain, without_sharing)
