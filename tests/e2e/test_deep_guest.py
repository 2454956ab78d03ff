"""profile --deep on a PMU. The emulator's counts only cycles and instructions, so it settles nothing."""

import pytest

from guest import Guest
from harness import ROOT, report, run

pytestmark = pytest.mark.guest


def test_counters_come_before_the_simulation(tmp_path):
    guest = Guest(tmp_path)
    guest.build(ROOT / "examples" / "scalar_loop.c", output="scalar_loop")
    guest.run("mv /usr/bin/scalar_loop .;"  # the loops of the system's programs are not judged
              "hotlens --deep -F 499 --duration 2s -o deep -- ./scalar_loop; tar cf deep.tar deep; rm -r deep")
    run("tar", "xf", guest.files / "deep.tar")
    document = report(file="deep")
    passes = {row["pass"]: row["outcome"] for row in document["tables"]["passes"] if row["pass"] != "waits"}
    assert list(passes) == ["profile", "topdown", "simulated"] and passes["topdown"] != "left out"
    assert any("install valgrind" in row["message"] for row in document["tables"]["caveats"])
    top = document["findings"][0]
    assert top["id"] == "not_vectorised" and "scalar_loop.c:" in top["location"]
