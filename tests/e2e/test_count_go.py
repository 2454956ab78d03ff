"""Go moves its stacks, so inclusive costs that follow the stack pointer must not be shown for it."""

import platform
import shutil
from pathlib import Path

import pytest

from harness import findings, functions, hotlens, report, run

SOURCE = """package main

//go:noinline
func deep(n int) int {
    if n == 0 {
        return 0
    }
    return deep(n-1) + 1
}

func main() { print(deep(5000)) }
"""


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("go"), reason="needs Go on x86-64")
def test_go_has_calls_but_no_inclusive_costs():
    Path("deep.go").write_text(SOURCE)
    run("go", "build", "-o", "deep", "deep.go")
    assert hotlens("count", "-q", "--", "./deep").stderr == "5000"
    row = functions()["main.deep"]
    # A function starts again each time that its stack has to grow.
    assert 5001 <= row["calls"] < 5100 and row["self"] > 5 * 5000 and row["inclusive"] is None
    assert "Go" in findings(report())["no_inclusive_costs"]["evidence"]
