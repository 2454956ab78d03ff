"""`record` and `hotlens -- CMD` on a program whose CPU time is known."""

import json
import os
import re
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness import HOTLENS, PERF_NEW, build, findings, functions, hotlens, record, report, run, stacks, table
from unprivileged import AS_USER, WITHOUT_LEAK_CHECK, status_of, user_folder, wait_until  # noqa: F401

MS = 10**6
CLOCK = ["-e", "cpu-clock"]


@pytest.fixture(scope="module")
def spin(tmp_path_factory):
    return build("spin.c", output=tmp_path_factory.mktemp("spin") / "spin")


def test_one_screen(spin):
    result = hotlens("--", spin, 400, env={**os.environ, "COLUMNS": "120"})
    assert result.stdout == "" and len(result.stderr.splitlines()) <= 32
    assert re.search(r"^Time .* wall, .* CPU .* waiting", result.stderr, re.MULTILINE)
    assert re.search(r"^Trust .* samples, 0 lost, .* complete stacks, .* named frames", result.stderr, re.MULTILINE)
    assert re.search(r"Functions.*burn \(inlined\).*Hot path.*main.*heavy.*burn_for", result.stderr, re.DOTALL)
    assert hotlens("-q", "--", spin, 1).stderr == ""


def test_live_report_equals_the_saved_files(spin):
    live = json.loads(hotlens("--format", "json", *CLOCK, "--", spin, 400).stderr)
    assert live == report()
    rows = functions()
    assert rows["heavy"]["inclusive"] == approx(300 * MS, rel=0.15)
    assert rows["light"]["inclusive"] == approx(100 * MS, rel=0.25)
    assert live["meta"]["cpu_ns"] == approx(400 * MS, rel=0.1)
    assert "spin.c:" in findings(live)["hot_function"]["location"]
    assert Path(live["tables"]["files"][0]["file"]).name == "spin.c"


def test_waiting_time(spin):
    record(spin, 100, "nap")
    document = report()
    assert 490 * MS < document["meta"]["waiting_ns"] < document["meta"]["wall_ns"] - 90 * MS
    assert "mostly_waiting" in findings(document)


def test_threads_and_children(spin):
    record("sh", "-c", f"{spin} 200 threads; {spin} 100; true", options=CLOCK)
    processes = [row["self"] for row in table("processes") if row["process"] == "spin"]
    assert processes == approx([400 * MS, 100 * MS], rel=0.2)
    assert [row["run_ns"] for row in table("threads")[:3]] == approx([200 * MS, 200 * MS, 100 * MS], rel=0.2)


@pytest.mark.parametrize("options, samples", [("-F250", 75), ("-F 4000", 1200), ("-c 2000000", 150)])
def test_rate(spin, perf_events, options, samples):
    record(spin, 300, options=[*CLOCK, *options.split(), "--call-graph", "none"])
    assert table("events")[0]["samples"] == approx(samples, rel=0.2)
    assert table("events")[0]["total"] == approx(300 * MS, rel=0.2)


def test_several_events_with_a_period(spin, perf_events):
    record(spin, 1, "faults", options=["-e", "minor-faults", "-e", "page-faults", "-c", 50])
    totals = [row["self"] for row in table("functions") if row["function"] == "touch_pages"]
    assert totals == approx([5000, 5000], abs=50 * (1 + os.cpu_count()))


def test_running_process(spin, perf_events):
    with subprocess.Popen([spin, "20000", "threads"]) as target:
        try:
            wait_until(lambda: status_of(target.pid).get("Threads") == "2")
            hotlens("record", "-p", f"{target.pid},{target.pid}", "--duration", "300ms", *CLOCK)
            assert target.poll() is None
        finally:
            target.kill()
    document = report()
    assert [row["pid"] for row in document["tables"]["threads"]] == [target.pid] * 2
    assert all(row["run_ns"] < 1.1 * document["meta"]["duration_ns"] for row in document["tables"]["threads"])
    assert functions()["heavy"]["inclusive_share"] > 0.95 and document["meta"]["cpu_ns"] is None


def test_recording_a_process_ends_when_it_does(spin, perf_events):
    with subprocess.Popen([spin, "600"]) as target:
        hotlens("record", "-p", target.pid)
    assert "light" in functions()


@pytest.mark.parametrize("perf", ["perf", PERF_NEW], ids=["perf6", "perf7"])
@pytest.mark.parametrize("options", ["", "--call-graph none", "--sampler ptrace", "-e cpu-clock,task-clock"])
def test_perf_opens_our_files(spin, perf_events, perf, options):
    if not perf or not shutil.which(perf):
        pytest.skip("this perf is not installed")
    record(spin, 60, options=options.split())
    result = run(perf, "script", "-i", "hotlens.data", "--no-inline", "-F", "period,event,ip,sym")
    periods = [int(period) for period in re.findall(r"^ *(\d+) +\S+: ", result.stdout, re.MULTILINE)]
    assert [len(periods), sum(periods)] == [sum(row[key] for row in table("events")) for key in ("samples", "total")]
    assert "burn_for" in result.stdout and ("none" in options or "heavy" in result.stdout)
    assert "burn_for" in run(perf, "report", "--stdio", "--no-inline", "-i", "hotlens.data").stdout


def test_previous_recording_is_kept_and_files_are_private(spin):
    record(spin, 1)
    first = Path("hotlens.data").read_bytes()
    hotlens("record", "--", "./absent", status=127)
    assert Path("hotlens.data").read_bytes() == first and not Path("hotlens.data.old").exists()
    record(spin, 2)
    assert Path("hotlens.data.old").read_bytes() == first
    assert stat.S_IMODE(os.stat("hotlens.data").st_mode) == 0o600


def test_ordinary_user_loses_no_samples(spin, perf_events, user_folder):  # noqa: F811
    shutil.copy(HOTLENS, "hotlens")
    shutil.copy(spin, "spin")
    run("./hotlens", "record", "--", "./spin", 1000, "threads", **AS_USER)
    meta = report()["meta"]
    if AS_USER and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2:
        assert meta["sampler"] == "perf"
    assert meta["samples"] > 500 and meta["lost"] < 0.001 * meta["samples"] and meta["complete_stacks"] > 0.99


def test_samples_lost_at_the_very_end_are_counted(spin, perf_events):
    script = f"kill -STOP $PPID; {spin} 300; (sleep 0.1; kill -CONT $PPID) &"
    with subprocess.Popen([HOTLENS, "record", "-q", *CLOCK, "--", "sh", "-c", script]) as recorder:
        assert recorder.wait(60) == 0
    document = report()
    assert document["meta"]["samples"] + document["meta"]["lost"] == approx(300, rel=0.25)
    assert "lost_samples" in findings(document)


@pytest.mark.skipif("sanitized" in HOTLENS, reason="AddressSanitizer holds freed memory back")
def test_memory_does_not_grow_with_the_run(spin, perf_events):
    """The run also has many processes that come and go."""
    script = f"for i in $(seq 15); do {spin} 10; for j in $(seq 25); do /bin/true; done; done; "
    script += "grep RssAnon /proc/$PPID/status"
    output = hotlens("record", "-F", 10000, *CLOCK, "--", "sh", "-c", "; ".join([script] * 3)).stdout
    first, second, third = (int(size) for size in re.findall(r"\d+", output))
    # A leak shows in both stretches. A moment's backlog on a busy machine raises only one.
    assert min(second - first, third - second) < 2048


def test_crash_leaves_a_whole_recording(spin):
    record(spin, 100, "crash", status=128 + signal.SIGSEGV)
    document = report()
    assert document["meta"]["exit_status"] == 128 + signal.SIGSEGV and "unfinished_recording" not in findings(document)
    assert "light" in functions()


def test_processes_shorter_than_a_period_are_sampled(perf_events):
    record("sh", "-c", "for i in $(seq 1000); do /bin/true; done", options=CLOCK)
    document = report()
    if document["tables"]["events"][0]["event"] == "cpu-clock":
        assert 0.4 < document["tables"]["events"][0]["total"] / document["meta"]["cpu_ns"] < 1.1
    assert sum(row["process"] == "true" for row in document["tables"]["processes"]) > 150


def test_a_command_that_cannot_start_costs_no_recording():
    for _ in range(2):
        record("true")
    before = {path: path.read_bytes() for path in Path().glob("hotlens.data*")}
    hotlens("record", "--", "./absent", status=127)
    assert len(before) == 2 and before == {path: path.read_bytes() for path in Path().glob("hotlens.data*")}


def test_a_recording_outlives_a_command_that_cleans_its_folder():
    Path("out").mkdir()
    record("rm", "-r", "out", options=["-o", "out/run.data"])
    assert report(file="out/run.data")["meta"]["exit_status"] == 0


def test_a_link_as_output_stays_a_link():
    Path("disk").mkdir()
    Path("hotlens.data").symlink_to("disk/big.data")
    hotlens("record", "--", "./absent", status=127)
    record("echo", "first")
    record("echo", "second")
    assert Path("hotlens.data").is_symlink() and report()["meta"]["command"] == "echo second"
    assert report(file="disk/big.data.old")["meta"]["command"] == "echo first"


def test_a_recording_in_progress_is_not_pushed_aside():
    result = hotlens("record", "--sampler", "ptrace", "--", *WITHOUT_LEAK_CHECK, HOTLENS, "record", "--", "true",
                     status=125)
    assert "another hotlens is recording to hotlens.data" in result.stderr
    assert report()["meta"]["exit_status"] == 125 and not Path("hotlens.data.old").exists()


def test_cpu_time_includes_a_process_that_nobody_waits_for(spin):
    record("sh", "-c", f"({spin} 200 &) | cat")
    meta = report()["meta"]
    assert meta["cpu_ns"] == pytest.approx(200e6, rel=0.3) and meta["user_ns"] is None


def test_a_program_that_starts_while_the_ring_is_full_is_named(spin, perf_events):
    """The script stops hotlens, fills the one CPU's ring with its tasks, and lets it go on once the program runs."""
    script = f"""kill -STOP $PPID; for i in $(seq 400); do /bin/true; done
        (until grep -q libc /proc/$$/maps && grep -q spin /proc/$$/comm; do :; done; kill -CONT $PPID) &
        exec {spin} 400"""
    record("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", script,
           options=[*CLOCK, "-m", "4", "--call-graph", "none"])
    assert report()["meta"]["lost"] > 0
    named = sum(cost for frames, cost in stacks() if frames[0] == "spin" and "burn_for" in frames)
    assert named > 200 * MS


@pytest.mark.parametrize("perf", ["perf", PERF_NEW], ids=["perf6", "perf7"])
def test_perf_opens_a_recording_that_ends_in_silence(spin, perf_events, perf):
    if not perf or not shutil.which(perf):
        pytest.skip("this perf is not installed")
    with subprocess.Popen(["sh", "-c", f"sleep 0.1; {spin} 30; exec sleep 60"]) as target:
        hotlens("record", "-p", target.pid, "--duration", "700ms")
        target.kill()
    assert len(run(perf, "script", "-F", "tid", "-i", "hotlens.data").stdout.split()) == report()["meta"]["samples"]
