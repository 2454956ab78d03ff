"""Real recordings of perf, simpleperf and hiperf, against the counts that come with them and against perf itself."""

import collections
import csv
import re

import pytest

from harness import CORPUS, PERF_NEW, hotlens, report, run

FOLDER = CORPUS / "perf"
SOURCES = FOLDER / "SOURCES.tsv"
LINES = SOURCES.read_text().splitlines() if SOURCES.exists() else []
ROWS = [row for row in csv.reader(LINES, delimiter="\t") if row[0].endswith(".data")]

pytestmark = pytest.mark.skipif(not ROWS, reason="there is no corpus beside the checkout")


@pytest.mark.parametrize("row", ROWS, ids=[row[0] for row in ROWS])
def test_sample_counts(row):
    document = report("--table", "all", "--top", 50, file=FOLDER / row[0])
    assert document["meta"]["samples"] == int(row[7])
    assert not [found for found in document["findings"] if found["id"] == "damaged_file"]
    counts = [event["samples"] for event in document["tables"]["events"] if event["samples"]]
    if "cannot read" not in row[6]:
        assert counts == [int(count) for count in re.findall(r"=(\d+)(?:;|$| )", row[6])]
    elif "leader" not in row[0]:
        assert sum(counts) == int(row[7])


@pytest.mark.skipif(not PERF_NEW, reason="needs perf 7")
@pytest.mark.parametrize("name", ["x86-cpu-clock-multi-process-perf3.16.data", "x86-remap-perf3.4.data",
                                  "x86-six-hw-events-fixed-period-perf3.8.data", "amd-zen2-cycles-perf5.15.data",
                                  "x86-throttle-perf3.8.data", "pipe-six-hw-events-perf3.8.data"])
def test_cost_by_thread_and_module_agrees_with_perf(name):
    def totals(text):
        sums = collections.Counter()
        for tid, period, module in re.findall(r"^ *(-?\d+) +(\d+) +[0-9a-f]+ \((.*)\)$", text, re.MULTILINE):
            sums[tid, module if module.startswith("/") and ".ko" not in module else ""] += int(period)
        return sums
    arguments = ["script", "-G", "-F", "tid,period,ip,dso", "-i", FOLDER / name]
    expected = totals(run(PERF_NEW, *arguments, "-f").stdout)
    assert expected and totals(hotlens(*arguments).stdout) == expected
