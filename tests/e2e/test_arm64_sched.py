"""Scheduler captures and waits on AArch64, where the whole machine is ours and its settings may be changed."""

import re
import shutil

import pytest

from guest import Guest
from harness import PERF_NEW, findings, report, run, table

pytestmark = pytest.mark.guest

SCRIPT = """
perf sched record -o perf.data -- switcher 300 20 >perf.txt
umount /sys/kernel/tracing
hotlens sched -q -o ours.data -- switcher 300 20 >ours.txt
grep -c tracefs /proc/mounts >mounts || true
hotlens record -q --off-cpu -o kernel.data -- waiter >kernel.txt
hotlens record -q --off-cpu -a -o all.data -- waiter >all.txt

su user -c 'hotlens record -q --off-cpu -o denied.data -- waiter' >denied.txt
echo 2 >/proc/sys/kernel/perf_event_paranoid
su user -c 'hotlens record -q --off-cpu -o user.data -- waiter' >user.txt
su user -c 'hotlens sched -q -o own.data -- switcher 300 20' >own.txt
echo 0 >/proc/sys/kernel/perf_event_paranoid
su user -c 'hotlens sched -q -o switches.data -- switcher 300 20' >switches.txt
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    guest.build("sched/switcher.c")
    guest.build("sched/waiter.c")
    guest.install("usr/bin/perf")
    guest.run(SCRIPT, cpu_count=2)
    return guest.files


def printed(files, name):
    return [line.split() for line in (files / f"{name}.txt").read_text().splitlines()]


@pytest.mark.parametrize("name, caveat", [("ours", None), ("perf", None), ("own", "own_switches_only"),
                                          ("switches", "switches_only")])
def test_threads_have_the_kernels_own_counts(files, name, caveat):
    document = report(file=files / f"{name}.data")
    rows = {row["tid"]: row for row in document["tables"]["threads"]}
    for thread, tid, switches, cpu_ns in printed(files, name)[:2]:
        row = rows[int(tid)]
        assert (row["thread"], row["process"]) == (thread, "switcher")
        assert int(switches) + 1 <= row["switches"] <= int(switches) + 8
        # An emulated CPU stands still while the other has its turn, which the kernel may count as an interrupt's time.
        assert int(cpu_ns) * 0.9 - 2e6 < row["run_ns"] < document["meta"]["trace_ns"]
    assert findings(document).keys() & {"own_switches_only", "switches_only", "broken_switches"} == {caveat} - {None}


@pytest.mark.parametrize("perf, name", [(PERF_NEW, "ours"), (shutil.which("perf"), "ours"), (PERF_NEW, "perf")])
def test_perf_sched_timehist_agrees(files, perf, name):
    """In perf's own files, its summary loses the threads that exit; those of the kernel stay."""
    if not perf:
        pytest.skip("needs perf")
    summary = run(perf, "sched", "timehist", "-s", "-f", "-i", files / f"{name}.data").stdout
    theirs = {int(tid): (int(count), float(run_ms) * 1e6)
              for tid, count, run_ms in re.findall(r"\[(\d+)(?:/\d+)?\] +\S+ +(\d+) +([\d.]+)", summary)}
    wanted = ("ping", "pong") if name == "ours" else ("rcu_sched", "rcu_preempt")
    rows = [row for row in table("threads", file=files / f"{name}.data") if row["thread"] in wanted]
    assert rows
    for row in rows:
        count, run_ns = theirs[row["tid"]]
        assert row["switches"] == count and row["run_ns"] == pytest.approx(run_ns, abs=1000)


def test_interrupts_have_names_and_tracefs_stays_unmounted(files):
    names = {(row["kind"], row["name"]) for row in table("cpu_irq", file=files / "ours.data")}
    assert ("irq", "arch_timer") in names and any(kind == "ipi" and "interrupts" in name for kind, name in names)
    assert (files / "mounts").read_text() == "0\n"


@pytest.mark.parametrize("name", ["kernel", "all", "user", "denied"])
def test_waits(files, name):
    rows = {row["function"]: row["blocked_ns"] for row in reversed(table("waits", file=files / f"{name}.data"))}
    for function, timed_ns in printed(files, name)[1:]:
        assert rows[function] == pytest.approx(int(timed_ns), rel=0.3)
