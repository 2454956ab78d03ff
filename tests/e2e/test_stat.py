"""Counting on this machine, with software events."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import HOTLENS, ROOT, build, findings, hotlens, report, run
from pmutree import Tree
from unprivileged import AS_USER, programs_fixture, user_folder  # noqa: F401

PAGES = 5000
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
needs_privilege = pytest.mark.skipif(os.geteuid() != 0 and PARANOID > 0, reason="may not count whole CPUs")
programs = programs_fixture("deny")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return build("known_work.c", output=tmp_path_factory.mktemp("work") / "known_work")


def stat(*arguments, **options):
    return json.loads(hotlens("stat", "--format", "json", *arguments, **options).stderr)


def counters(document, column="value"):
    return {row["event"]: row[column] for row in document["tables"]["counters"]}


@needs_privilege
@pytest.mark.skipif(not shutil.which("perf"), reason="no perf")
def test_software_counts_agree_with_perf(work):
    def counts(*command):
        lines = run(*command, "-x,", "-e", "page-faults,minor-faults,context-switches", work, PAGES, 40).stderr
        return [int(line.split(",")[0]) for line in lines.splitlines()]

    ours, theirs = counts(HOTLENS, "stat"), counts("perf", "stat")
    assert ours[:2] == pytest.approx(theirs[:2], abs=10)
    assert PAGES < ours[0] < PAGES + 200 and min(ours[2], theirs[2]) >= 40


def test_the_saved_file_reports_the_same(work):
    live = stat("--", work, PAGES, 0)
    assert live == report()
    found = counters(live)
    assert PAGES * os.sysconf("SC_PAGESIZE") < found["peak_memory"]
    assert all(json.loads(line)["event"] for line in Path("hotlens.data").open() if line[0] != "#")


def test_the_status_and_output_are_the_commands():
    assert hotlens("stat", "-q", "sh", "-c", "echo hello; exit 7", status=7).stdout == "hello\n"
    before = Path("hotlens.data").read_text()
    hotlens("stat", "no-such-program", status=127)
    assert Path("hotlens.data").read_text() == before


def test_without_a_pmu_it_judges_the_rest_and_points_to_count(work):
    document = stat("--", work, 0, 60, env=Tree().env)
    found = findings(document)
    assert "sched" in found["mostly_waiting"]["advice"]
    if counters(document, "status").get("cycles") == "not supported":
        assert "hotlens count" in found["no_hardware_counters"]["advice"]


@needs_privilege
def test_an_event_that_cannot_be_opened_is_explained_and_the_others_count(work):
    tree = Tree().pmu("ghost", 9999, {"event": "config:0-7"})
    document = stat("-e", "{ghost/event=1/,minor-faults},nowhere/x/,page-faults", work, PAGES, 0, env=tree.env)
    found = counters(document)
    assert found["ghost/event=1/"] is None and found["nowhere/x/"] is None
    assert found["page-faults"] > PAGES and found["minor-faults"] > PAGES
    refusals = [finding for finding in document["findings"] if finding["id"] == "event_not_opened"]
    assert [finding["message"].split()[0] for finding in refusals] == ["ghost/event=1/", "nowhere/x/"]
    assert all(finding["evidence"] and finding["advice"] for finding in refusals)


@pytest.mark.skipif(PARANOID < 2, reason="any user may count the kernel")
@pytest.mark.usefixtures("user_folder")
@pytest.mark.parametrize("denied", [False, True])
def test_an_ordinary_user_is_never_shown_a_false_zero(programs, denied):
    command = [programs / "hotlens", "stat", "--format", "json", "sleep", "0.01"]
    document = json.loads(run(*([programs / "deny", "perf"] if denied else []), *command, **AS_USER).stderr)
    found = counters(document)
    assert found["context-switches"] >= 1 and found["cpu-migrations"] is None
    assert findings(document)["event_not_opened"]["advice"]


@needs_privilege
def test_repeats_give_the_mean_and_its_spread(work):
    script = f"echo >>runs; exec {work} $(($(wc -l <runs) * 3000)) 0"
    row = stat("-r", 3, "-e", "page-faults:u", "sh", "-c", script)["tables"]["counters"][0]
    assert row["value"] == pytest.approx(6000, abs=600)
    assert row["spread"] * row["value"] == pytest.approx(3000 / 3**0.5, rel=0.03)


@needs_privilege
def test_intervals_add_up_to_the_whole(work):
    printed = hotlens("stat", "-I", 10, "-e", "page-faults", work, PAGES, 40).stderr
    document = report()
    values = [row["value"] for row in document["tables"]["intervals"] if row["event"] == "page-faults"]
    assert len(values) >= 2 and PAGES < sum(values) == counters(document)["page-faults"] < PAGES + 200
    assert printed.count(" page-faults\n") >= len(values)


@needs_privilege
def test_a_running_process_is_counted_by_thread_until_it_ends(work):
    with subprocess.Popen([work, "0", "400"]) as process:
        rows = stat("-p", process.pid, "--per-thread", "-e", "cs")["tables"]["scopes"]
    assert rows[0]["scope"] == f"known_work-{process.pid}" and 0 < rows[0]["value"]


@needs_privilege
def test_each_cpu_is_counted_for_the_whole_time():
    document = stat("-a", "-A", "-e", "cpu-clock", "--duration", "50ms")
    clocks = {row["scope"]: row["value"] for row in document["tables"]["scopes"] if row["event"]}
    assert len(clocks) == os.sysconf("SC_NPROCESSORS_ONLN") and min(clocks.values()) >= 49e6
    assert list(counters(stat("-C", 0, "-e", "cpu-clock", "true"))) == ["cpu-clock", "duration_time"]


@needs_privilege
def test_an_uncore_pmu_is_opened_once_on_its_own_cpu():
    """The kernel's software PMU plays the DDRC: its clock counts a transfer each nanosecond, so 32 GB/s."""
    tree = Tree().pmu("hisi_sccl1_ddrc0", 1, {"event": "config:0-7"}, {"flux_rd": "event=0", "flux_wr": "event=9"},
                      cpumask=0)
    document = stat("-M", "bandwidth", "sleep", "0.1", env=tree.env)
    total = document["tables"]["bandwidth"][0]
    assert total["read_bytes"] == pytest.approx(32 * counters(document)["duration_time"], rel=0.45)
    assert total["write_bytes"] == 0


def test_a_profile_carries_its_counts(work):
    live = hotlens("--", work, PAGES, 0).stderr
    usage = [line for line in live.splitlines() if line.startswith("Usage")]
    assert len(usage) == 1 and usage[0] in hotlens("report").stdout
    assert counters(report())["page-faults"] > PAGES
    assert counters(report(file=ROOT / "tests" / "data" / "format-1.data"))["duration_time"] > 0


@pytest.mark.parametrize("command, events, descriptors_a_thread", [
    ("stat", "task-clock", 1), ("stat", "task-clock,page-faults", 1), ("record", "cpu-clock", os.cpu_count())])
def test_more_threads_than_descriptors_name_the_limit(perf_events, command, events, descriptors_a_thread):
    """The first event just fits, and leaves too little for the second or for the output."""
    script = ("import sys, threading\nfor _ in range(39): threading.Thread(target=threading.Event().wait, daemon=True)"
              ".start()\nprint(flush=True), sys.stdin.read()")
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as crowd:
        crowd.stdout.readline()
        result = run("sh", "-c", f'ulimit -n {40 * descriptors_a_thread + 4}; exec "$@"', "sh", HOTLENS, command,
                     "-e", events, "-p", crowd.pid, "--duration", "10ms", status=125)
    assert "limit on open files; raise it with ulimit -n" in result.stderr
    assert not Path("hotlens.data").exists()
