"""Several events at once, what their misses mean, and branch stacks."""

import collections
import os
import platform
import re

import pytest

from codedata import Code, Recording, annotate, assemble
from harness import CORPUS, PERF_NEW, build, findings, hotlens, report, run, table

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="assembles x86 with the host's tools")

LEVELS = {"l1_misses_normal", "needs_blocking", "bandwidth_wall"}
ARM = ["cycles", "l1d_cache_refill", "l2d_cache_refill", "ll_cache_miss_rd"]
INTEL = ["cpu_core/cycles/u", *(f"cpu_core/mem_load_retired.l{level}_miss/upp" for level in (1, 2, 3))]
AMD = ["cycles:u", *(f"ls_any_fills_from_sys.{source}:u" for source in ("all", "beyond_l2", "dram_io_all"))]


def save_costs(events, costs):
    """`costs` gives each function's total of each event, in twenty samples."""
    code = Code(build("annotate/kernels.c"))
    recording = Recording(code, *events)
    for function, totals in costs.items():
        for event, total in enumerate(totals):
            recording.hit(code.instructions(function)[0][0], 20 if total else 0, total // 20, event)
    recording.save()


@pytest.mark.parametrize("events", [ARM, INTEL, AMD], ids=["arm", "intel", "amd"])
def test_findings_name_the_level(events):
    costs = {"touch": [10**6, 50_000, 20_000, 10_000], "sum": [10**6, 50_000, 20_000, 100],
             "scramble": [10**6, 50_000, 100, 0]}
    save_costs(events, costs)
    document = report()
    assert {name: finding["message"].split()[0] for name, finding in findings(document).items() if name in LEVELS} == \
        {"bandwidth_wall": "touch", "needs_blocking": "sum", "l1_misses_normal": "scramble"}
    rows = {row["function"]: row for row in document["tables"]["by_event"]}
    assert {function: [row[event] for event in events] for function, row in rows.items()} == costs
    assert rows["touch"][f"{events[3]}_share"] == pytest.approx(100 / 101)
    text = hotlens("report", "--table", "by_event", env={**os.environ, "COLUMNS": "80"}).stdout
    assert re.search(r"^ 33\.3% +33\.3% +49\.9% +99\.0%  touch +kernels$", text, re.MULTILINE)


def test_having_most_of_few_misses_is_no_finding():
    save_costs(ARM, {"touch": [10**9, 50_000, 20_000, 10_000], "sum": [10**6, 20, 20, 20]})
    assert not LEVELS & set(findings(report()))


def test_one_event_alone_has_its_finding():
    save_costs(["l2d_cache_refill"], {"touch": [20_000]})
    document = report()
    assert "needs_blocking" in findings(document) and "by_event" not in document["tables"]


@pytest.mark.parametrize("event, finding", [("dtlb_walk", "tlb_walks"), ("branch-misses", "mispredictions"),
                                            ("stall_backend", "backend_stalls"), ("stall_frontend", "frontend_stalls"),
                                            ("mem_stall_anyload", "memory_stalls")])
def test_other_causes(event, finding):
    save_costs(["cycles", event], {"touch": [10**6, 600_000], "sum": [10**8 // 20, 1000]})
    assert [each["message"].split()[0] for each in report()["findings"] if each["id"] == finding] == ["touch"]


def test_mispredictions_for_each_branch():
    code, at = assemble(["1: test %al, %al", "je 2f", "inc %rbx", "2: jne 1b", "ret"])
    recording = Recording(code, branches=True)
    recording.hit(at[0], 50, branches=[(at[1], True), (at[3], False), (at[1], False), (at[3], False)])
    recording.hit(at[2], 10, branches=[(at[3], True), (at[1], True)]).save()
    document = report()
    assert [(int(row["address"], 16), row["taken"], row["mispredicted"]) for row in document["tables"]["branches"]] == \
        [(at[1], 110, 60), (at[3], 110, 10)]
    assert "f+0x2 is mispredicted 54.5%" in findings(document)["unpredictable_branch"]["message"]
    rows = annotate("--table", "disassembly")["tables"]["disassembly"]
    assert [(row["text"].split()[0], row["mispredicted_rate"]) for row in rows if row["taken"]] == \
        [("je", pytest.approx(6 / 11)), ("jne", pytest.approx(1 / 11))]


@pytest.mark.skipif(not CORPUS.exists() or not PERF_NEW, reason="needs the corpus and perf 7")
@pytest.mark.parametrize("name", ["amd-zen4-branch-stack", "x86-lbr-skylake-server-perf4.13", "x86-lbr-perf6.8"])
def test_branch_stacks_agree_with_perf(name):
    file = CORPUS / "perf" / f"{name}.data"
    entries = re.findall(r"(0x\w+)/0x\w+/([MP-])", run(PERF_NEW, "script", "-f", "-i", file, "-F", "brstack").stdout)
    taken = collections.Counter(source for source, _ in entries if int(source, 16))
    missed = collections.Counter(source for source, verdict in entries if verdict == "M")
    assert taken and sorted((row["taken"], row["mispredicted"]) for row in table("branches", file=file)) == \
        sorted((count, missed[source]) for source, count in taken.items())


def test_wrong_branch_options():
    assert "is not one of" in hotlens("record", "-j", "sideways", "--", "true", status=125).stderr
    assert "--call-graph lbr" in hotlens("record", "-b", "--call-graph", "lbr", "--", "true", status=125).stderr
    assert "branch" in hotlens("record", "-b", "-e", "cpu-clock", "--", "true", status=125).stderr
