"""annotate and the presets on the guest's PMU. The guest has no LLVM, so text is checked on this host."""

import re

import pytest

from codedata import Code, annotate
from guest import Guest
from harness import findings, report

pytestmark = pytest.mark.guest

SCRIPT = """
hotlens record -o cycles.data -e cycles:P -F 4000 -- kernels scramble 20000000
hotlens annotate cycles.data --format json >cycles.json
hotlens record -o faults.data -e page-faults -c 1 -- kernels touch
hotlens record -o kernel.data -F 4000 -- dd if=/dev/zero of=/dev/null bs=1M count=100
hotlens annotate kernel.data --format json >kernel.json
hotlens record -o stalls.data -e stalls -c 1000 -- kernels scramble 5000000 2>stalls.txt
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    guest.code = Code(guest.build("annotate/kernels.c"), "aarch64")
    guest.run(SCRIPT)
    return guest


def test_cycles_are_annotated(guest):
    there = guest.document("cycles")
    here = annotate(guest.files / "cycles.data", "--symfs", guest.root)
    listing = guest.code.instructions("scramble")
    assert there["meta"]["function"] == "scramble" and "no_disassembler" in findings(there)
    assert "skid" in findings(there), "Arm's driver takes :P and ignores it"
    rows = here["tables"]["instructions"]
    assert [(int(row["address"], 16), row["text"].split()[0]) for row in rows] == \
        [(address, text.split()[0]) for address, text in listing]
    assert [{**row, "text": None} for row in rows] == [{**row, "text": None} for row in there["tables"]["instructions"]]
    assert sum(row["self_share"] for row in rows if row["loop"]) > 0.8
    assert any(re.fullmatch(r"bl 0x\w+ <strlen@plt>", row["text"]) and row["class"] == "control" for row in rows)


def test_page_faults_are_at_the_store(guest):
    rows = annotate(guest.files / "faults.data", "touch", "--symfs", guest.root)["tables"]["instructions"]
    assert [(row["text"].split()[0], row["self"]) for row in rows if row["self"]] == [("strb", 500)]


def test_the_running_kernel_is_read(guest):
    document = guest.document("kernel")
    (mix,) = document["tables"]["mix"]
    assert (mix["function"], mix["module"]) == ("__arch_clear_user", "[kernel.kallsyms]")
    assert {row["class"] for row in document["tables"]["instructions"] if row["loop"]} == {"store", "alu", "control"}


def test_a_preset_takes_what_the_pmu_has(guest):
    events = {row["event"]: row for row in report(file=guest.files / "stalls.data")["tables"]["events"]}
    assert list(events) == ["cycles/freq=999/", "stall_frontend", "stall_backend"]
    assert events["cycles/freq=999/"]["total"] > 1000 * events["cycles/freq=999/"]["samples"] > 0
    assert "no event for stalls on loads" in (guest.files / "stalls.txt").read_text()
