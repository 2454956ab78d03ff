"""record --off-cpu. The right answers are the waits that the program timed itself."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PERF_NEW, PROGRAMS, build, findings, hotlens, report, run, stacks, table
from unprivileged import AS_USER, WITHOUT_LEAK_CHECK, programs_fixture, state_of, wait_until
from unprivileged import user_folder  # noqa: F401

programs = programs_fixture("deny", "calls", "../sched/waiter", "../sched/switcher")
pytestmark = pytest.mark.usefixtures("user_folder")

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
with_kernel = pytest.mark.skipif(os.geteuid() != 0 and PARANOID > 1, reason="needs the privilege to sample the kernel")
MODES = [pytest.param("kernel", marks=with_kernel), "user", "denied"]
MS = 1e6


def run_as(mode, programs, *arguments, **options):
    prefix = [*WITHOUT_LEAK_CHECK, programs / "deny", "perf"] if mode == "denied" else []
    return run(*prefix, programs / "hotlens", *arguments, **({} if mode == "kernel" else AS_USER), **options)


def blocked_in(name):
    return sum(cost for frames, cost in stacks("-e", "offcpu-time") if name in frames)


@pytest.mark.parametrize("mode", MODES)
def test_waits_are_at_their_functions(programs, mode):
    result = run_as(mode, programs, "--off-cpu", "--", programs / "waiter")
    timed = {name: int(ns) for name, ns in map(str.split, result.stdout.splitlines())}
    document = report()
    rows = {row["function"]: row for row in reversed(document["tables"]["waits"])}
    for name, call in [("nap_longer", "usleep"), ("poll_nothing", "epoll_wait"), ("take_lock", "pthread_mutex_lock")]:
        assert rows[name]["blocked_ns"] == pytest.approx(timed[name], rel=0.1 if mode == "kernel" else 0.3, abs=30 * MS)
        assert call in rows[name]["call"]
    # Its stack differs from nap_longer's in one address.
    assert blocked_in("nap_briefly") < timed["nap_briefly"] + 30 * MS
    assert document["meta"]["complete_stacks"] > 0.9
    assert ("waits_sampled" in findings(document)) == (mode == "denied" or (mode == "user" and PARANOID > 1))

    lines = (PROGRAMS / "sched/waiter.c").read_text().splitlines()
    line = next(i for i, text in enumerate(lines, 1) if "the longest wait" in text)
    assert findings(document)["longest_wait"]["location"].endswith(f"waiter.c:{line}")
    assert f"waiter.c:{line}" in result.stderr and "--off-cpu" not in findings(document)["mostly_waiting"]["advice"]
    for perf in filter(None, [shutil.which("perf"), PERF_NEW]):
        assert "nap_longer" in run(perf, "script", "-f", "-i", "hotlens.data").stdout


@pytest.mark.parametrize("mode", MODES)
def test_a_wait_that_outlasts_the_recording_counts(programs, mode):
    run_as(mode, programs, "record", "--off-cpu", "--", "sh", "-c",
           "sleep 60 >/dev/null 2>&1 & echo $! >pid; sleep 0.3")
    pid = int(Path("pid").read_text())
    assert state_of(pid) in "SR"
    os.kill(pid, signal.SIGKILL)
    waited = table("events", "--process", pid, "-e", "offcpu-time")[0]["total"]
    assert 150 * MS < waited <= report()["meta"]["duration_ns"]


@with_kernel
def test_a_process_that_was_asleep_already(programs):
    with subprocess.Popen([programs / "waiter", "forever"], stdout=subprocess.PIPE) as waiter:
        try:
            waiter.stdout.readline()
            wait_until(lambda: state_of(waiter.pid) == "S")
            hotlens("record", "--off-cpu", "-p", waiter.pid, "--duration", "0.2s")
        finally:
            waiter.kill()
    assert 190 * MS < blocked_in("wait_forever") <= report()["meta"]["duration_ns"]


@with_kernel
def test_preempted_is_not_blocked(programs):
    """Two threads that share a CPU each wait for it about as long as the other runs."""
    hotlens("record", "--off-cpu", "--", "taskset", "-c", max(os.sched_getaffinity(0)), "sh", "-c",
            f"{programs / 'switcher'} 0 100 & {programs / 'switcher'} 0 100; wait")
    totals = {row["event"]: row["total"] for row in table("events", "--thread", "ping")}
    assert totals["preempted-time"] > 100 * MS and totals.get("offcpu-time", 0) < 50 * MS


def test_the_finding_looks_past_a_wait_for_a_child():
    hotlens("record", "--off-cpu", "--", build("sched/parent.c"))
    document = report()
    assert [row["function"] for row in document["tables"]["waits"][:2]] == ["main", "nap"]
    assert " nap," in findings(document)["longest_wait"]["message"]


@pytest.mark.parametrize("call", ["epoll", "sigtimedwait", "pipe"])
def test_a_stopped_sleeper_notices_nothing(programs, call):
    run_as("user", programs, "record", "--off-cpu", "--", programs / "calls", call)


def test_a_waiting_program_is_pointed_here():
    assert "--off-cpu" in hotlens("--", "sleep", "0.2").stderr


@pytest.mark.skipif(PARANOID != 2, reason="needs a user who may sample only user code")
def test_running_processes_need_the_privilege(programs):
    script = f"{programs / 'hotlens'} record --off-cpu -p $$ --duration 1s"
    assert "perf_event_paranoid" in run("sh", "-c", script + "; exit $?", status=125, **AS_USER).stderr


@with_kernel
@pytest.mark.parametrize("delay, has_waits", [("50ms", True), ("1000s", False)])
def test_a_wait_counts_from_the_end_of_the_delay(delay, has_waits):
    hotlens("record", "--off-cpu", "-D", delay, "--", "sleep", "0.2")
    assert any(row["total"] for row in table("events") if row["event"] == "offcpu-time") == has_waits
