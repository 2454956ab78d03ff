"""Runs glmark2 on Mesa's two software drivers, on an X server of its own."""

import platform
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from .measure import Command, output_of

DRIVERS = {
    "llvmpipe": ["LIBGL_ALWAYS_SOFTWARE=1"],
    "Zink": ["LIBGL_ALWAYS_SOFTWARE=1", "MESA_LOADER_DRIVER_OVERRIDE=zink",
             f"VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json"],
}


@contextmanager
def x_server(*options: str) -> Iterator[str]:
    """Yields the setting of DISPLAY."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x768x24", "-nolisten", "tcp", "-noreset", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield f"DISPLAY=:{int(server.stdout.readline())}"
        finally:
            server.terminate()


def glmark2(display: str, driver: str, tool: Command = (), scene: str = "build:duration=0.6") -> Command:
    return ["env", display, *DRIVERS[driver], *tool, "glmark2", "-b", scene]


def frame_ms(command: Command) -> float:
    return float(re.findall(r"FrameTime: ([\d.]+) ms", output_of(command))[0])
