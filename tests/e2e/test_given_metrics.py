"""Metrics that perf and other tools worked out, in the layouts that those tools print."""

import random

import pytest
from pytest import approx

from harness import findings, hotlens
from test_stat_files import column, read

DEVKIT = """Top-down metrics of the system:
Cycles              2,000,000
Instructions        1,200,000
IPC                 0.60

  Top-down Metrics                        Bound(%)    Preferred Sampling Event
  Retiring                                   30.00    inst_retired
  Backend Bound                              70.00    --
  ├── Core Bound                             30.00    --
  └── Memory Bound                           40.00    --
      ├── L1 Bound                            9.00    --
      └── Mem Bound                          10.00    --
          └── Latency bound                   8.00    --
  PMU Event                                  Count
  r0008                                  1,200,000
"""
CYCLE_ACCOUNTING = "[Cycle Accounting]\nFrontend Stalled Cycles 1.00% cycles\nBackend Stalled Cycles. 75.00% cycles\n"
ARM_LEVEL_1 = ("[Topdown Level 1]\nFrontend Bound... 10.00% slots\nBackend Bound.... 60.00% slots\n"
               "    [Data TLB Effectiveness]\n    DTLB MPKI..... 0.500 misses per 1,000 instructions\n")
HEADING = " Performance counter stats for './solver':\n\n"
FOOTER = "\n       1.002000000 seconds time elapsed\n"


def shares(document):
    return column(document, "topdown", "metric", "share")


def test_devkits_dram_is_not_averaged_with_memory_bound_and_its_ipc_is_judged():
    document = read(DEVKIT)
    assert shares(document) == approx(dict(retiring=0.3, backend_bound=0.7, core_bound=0.3, memory_bound=0.4,
                                           l1_bound=0.09, mem_bound=0.1, latency_bound=0.08))
    assert "-M bandwidth" in findings(document)["backend_bound"]["advice"]
    assert findings(document)["low_ipc"]["severity"] == "severe"


@pytest.mark.parametrize("text", [ARM_LEVEL_1 + CYCLE_ACCOUNTING, CYCLE_ACCOUNTING + ARM_LEVEL_1,
                                  "│   │ Backend Bound   │ 60.00 │ %    │\n│ » │ Frontend Bound  │ 10.00 │ %    │ «\n"])
def test_arms_shares_of_cycles_give_way_to_those_of_slots(text):
    assert shares(read(text)) == approx(dict(frontend_bound=0.1, backend_bound=0.6))


def test_shares_of_cycles_are_called_that():
    assert "75.0% of its cycles" in findings(read(CYCLE_ACCOUNTING))["backend_bound"]["message"]


def test_toplevs_descriptions_are_not_nodes():
    text = ("RET      Retiring                    % Slots   20.0  < [32.0%]\n"
            "BE       Backend_Bound               % Slots   70.0    [32.0%]\n"
            "BE/Mem   Backend_Bound.Memory_Bound  % Slots   50.0    [32.0%]<==\n"
            "\tThe share of slots in which 3.5 loads waited\n         CPU utilization: 1.00 CPUs\n")
    assert shares(read(text)) == approx(dict(retiring=0.2, backend_bound=0.7, memory_bound=0.5))
    assert shares(read(text.splitlines()[2])) == {"backend_bound": None, "memory_bound": 0.5}
    assert "└ Memory bound" in hotlens("report", "counts").stdout


def test_rows_that_toplev_hid_are_pointed_out():
    text = "C0 BE Backend_Bound % Slots  40.0\nC1 BE Backend_Bound % Slots  80.0\nC0 FE Frontend_Bound % Slots  50.0\n"
    assert "-v" in findings(read(text))["topdown_rows_missing"]["advice"]


@pytest.mark.parametrize("text", [
    HEADING + "  4,000  cycles\n     TopdownL1   #   60.0 %  tma_backend_bound\n   #   30.0 %  tma_retiring\n" + FOOTER,
    HEADING + "  4,000  cycles\n  TopdownL1 (cpu_atom)  #  5,0 %  tma_backend_bound\n   #   9,0 %  tma_retiring\n"
    "  TopdownL1 (cpu_core)  #  60,0 %  tma_backend_bound\n   #   30,0 %  tma_retiring\n" + FOOTER,
    "4000,,cycles,100,100.00,,\n,,,,,60.0,%  tma_backend_bound\n,,,,,30.0,%  tma_retiring\n",
    "#           time      %  tma_retiring %  tma_backend_bound\n"
    "     1.001141351                 20.0                 70.0\n     2.006141972                 40.0    50.0\n",
    HEADING + "                 retiring      bad speculation       backend bound\n"
    "S0-D0-C0    2       20.0%                 4.0%               70.0%\n"
    "S0-D0-C1    2       40.0%                 4.0%               50.0%\n" + FOOTER,
    "time,%  tma_retiring,GHz  frequency,%  tma_backend_bound,\n1.000000000,30.0,2.9,60.0,\n",
    '{"%  tma_retiring" : "30.0", "GHz  frequency" : "none", "%  tma_backend_bound" : "60.0"}\n'],
    ids=["remarks", "hybrid", "separated remarks", "intervals", "cores", "separated", "json"])
def test_perfs_own_percentages(text):
    document = read(text)
    assert (shares(document)["retiring"], shares(document)["backend_bound"]) == approx((0.3, 0.6))
    assert "backend_bound" in findings(document)


def test_metric_only_gives_ipc_unless_its_columns_are_unclear():
    text = HEADING + "GHz       insn per cycle       branch-misses of all branches\n 2.9     0.52     3.10%\n" + FOOTER
    assert column(read(text), "metrics", "metric") == approx({"ipc": 0.52, "branch_miss_rate": 0.031})
    assert "--metric-only" in hotlens("report", "-", input=text.replace("2.9", ""), status=1).stderr


def test_damaged_lists_and_tables_never_crash():
    generator = random.Random(5)
    samples = [DEVKIT, ARM_LEVEL_1, "time,%  tma_retiring,IPC\n1.000000000,30.0,2.9\n",
               HEADING + "> 4 cycles  # 6.0 %  tma_retiring [5.0%]\n7::::cs::9::100.00\n"]
    for sample in samples * 6:
        damaged = bytearray(sample.encode())
        for _ in range(5):
            damaged[generator.randrange(len(damaged))] = generator.choice(b'0.,:"{(%[ \n\xc2')
        assert hotlens("report", "-", input=bytes(damaged), text=False, errors=None, status=None).returncode in (0, 1)
