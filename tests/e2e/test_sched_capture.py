"""hotlens sched, live. The right answers are the kernel's own counts, which the measured threads print."""

import json
import os
import pty
import resource
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import HOTLENS, PERF_NEW, findings, hotlens, report, run, table
from unprivileged import AS_USER, WITHOUT_LEAK_CHECK, programs_fixture, wait_until
from unprivileged import user_folder  # noqa: F401

programs = programs_fixture("deny", "../sched/switcher")

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
IS_IN_CONTAINER = os.stat("/proc/self/ns/pid").st_ino != 0xeffffffc
whole_machine = pytest.mark.skipif(
    IS_IN_CONTAINER or not os.access("/sys/kernel/tracing/events/sched/sched_switch/id", os.R_OK),
    reason="needs the privilege to trace the machine")
own_switches = pytest.mark.skipif(PARANOID not in (1, 2), reason="needs a user who may trace only their own programs")
ONE_CPU = ("taskset", "-c", max(os.sched_getaffinity(0)))


def check_threads(output, document):
    """A thread is switched in once more than out, and may lose its CPU after it has counted, but not in each round."""
    unknown_ns = next(row["unknown_ns"] for row in document["tables"]["cpus"] if row["cpu"] == ONE_CPU[2])
    missed_ns = unknown_ns if "broken_switches" in findings(document) else 0
    rows = {row["tid"]: row for row in document["tables"]["threads"]}
    counted = [line.split() for line in output.splitlines()[:2]]
    assert {name for name, *_ in counted} == {"ping", "pong"}
    for name, tid, switches, cpu_ns in counted:
        row = rows[int(tid)]
        assert (row["thread"], row["process"]) == (name, "switcher") and row["pid"] != row["tid"]
        assert int(switches) + 1 <= row["switches"] <= int(switches) + 50 and row["switches"] > 250
        # The kernel's accounting leaves out what a hypervisor takes, and counts the switches themselves.
        assert int(cpu_ns) * 0.9 - 5e6 - missed_ns < row["run_ns"] < int(cpu_ns) * 1.5 + 50e6


@whole_machine
def test_whole_machine(programs):
    cpu = Path("tree/sys/devices/system/cpu/cpu0")
    (cpu / "cpufreq").mkdir(parents=True)
    Path("tree/sys/kernel").mkdir()
    Path("tree/sys/kernel/tracing").symlink_to("/sys/kernel/tracing")
    (cpu / "cpufreq/scaling_driver").write_text("cpufreq-dt\n")
    (cpu / "cpufreq/scaling_cur_freq").write_text("1234567\n")
    result = hotlens("sched", "--buffer-size", "4M", "--format", "json", "--", *ONE_CPU, programs / "switcher", 500, 60,
                     env={**os.environ, "HOTLENS_SYSROOT": str(Path("tree").resolve())})
    document = json.loads(result.stderr)
    check_threads(result.stdout, document)
    tables = document["tables"]
    assert tables == report()["tables"] and "functions" not in tables and document["meta"]["lost_events"] == 0
    assert (0, 1234567) in {(row["cpu"], row["khz"]) for row in tables["cpu_frequency"]}
    assert sum(row["count"] for row in tables["wakeups"] if {row["by"], row["thread"]} == {"ping", "pong"}) > 400
    assert any(row["total_ns"] for row in tables["cpu_irq"])
    assert os.getpid() in {row["pid"] for row in tables["process_threads"]}
    assert Path("hotlens.data").stat().st_mode & 0o777 == 0o600
    switches = next(row["samples"] for row in tables["events"] if row["event"] == "sched:sched_switch")
    assert hotlens("script", "hotlens.data").stdout.count("sched:sched_switch: prev_comm=") == switches
    for perf in filter(None, [shutil.which("perf"), PERF_NEW]):
        assert "pong[" in run(perf, "sched", "timehist", "-s", "-i", "hotlens.data").stdout


@whole_machine
def test_formats_are_read_only_at_the_start():
    """At the end, reading them would wait seconds for the kernel to release the tracepoints."""
    Path("tree/sys/kernel").mkdir(parents=True)
    Path("tree/sys/kernel/tracing").symlink_to("/sys/kernel/tracing")
    hotlens("sched", "-q", "--", "rm", "tree/sys/kernel/tracing",
            env={**os.environ, "HOTLENS_SYSROOT": str(Path("tree").resolve())})
    assert "sched:sched_switch: prev_comm=" in hotlens("script").stdout


@whole_machine
def test_losses_are_counted_and_not_stretched_over(programs):
    script = f"kill -STOP $PPID; {programs / 'switcher'} 5000; kill -CONT $PPID"
    output = hotlens("sched", "-q", "--buffer-size", "64K", "--", *ONE_CPU, "sh", "-c", script).stdout
    document = report()
    assert document["meta"]["lost_events"] > 5000 and "lost_events" in findings(document)
    cpu = next(row for row in document["tables"]["cpus"] if row["cpu"] == ONE_CPU[2])
    assert cpu["unknown_ns"] > int(output.split()[-1]) / 2


@whole_machine
def test_a_thread_that_ran_before_the_start_has_its_time(programs):
    with subprocess.Popen([str(word) for word in (*ONE_CPU, programs / "switcher", 0, 60000)]) as busy:
        try:
            hotlens("sched", "-q", "--duration", "0.2s")
        finally:
            busy.kill()
    cpu = next(row for row in table("cpus") if row["cpu"] == ONE_CPU[2])
    assert cpu["busy_ns"] > 100e6 and table("threads", "--process", busy.pid)[0]["thread"] == "ping"


def events_so_far():
    result = hotlens("report", "--format", "json", "--table", "events", status=None)
    return json.loads(result.stdout)["meta"].get("trace_events", 0) if result.returncode == 0 else 0


@whole_machine
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_ended_by_a_signal(number):
    with subprocess.Popen([HOTLENS, "sched"], stderr=subprocess.PIPE, text=True) as recorder:
        wait_until(events_so_far)
        seen = events_so_far()
        recorder.send_signal(number)
        assert ("Threads" in recorder.communicate(timeout=60)[1]) == (number == signal.SIGINT)
    document = report()
    assert document["meta"]["trace_events"] >= seen and document["tables"]["cpus"]
    assert ("unfinished_recording" in findings(document)) == (number == signal.SIGKILL)
    assert {path.name for path in Path().iterdir()} <= {"hotlens.data", "cache"}


@own_switches
@pytest.mark.usefixtures("user_folder")
def test_own_switches_as_an_ordinary_user(programs):
    result = run(programs / "hotlens", "sched", "--", *ONE_CPU, programs / "switcher", 500, 60, **AS_USER)
    document = report()
    check_threads(result.stdout, document)
    assert len(document["tables"]["threads"]) == 3 and "broken_switches" not in findings(document)
    assert "wakings" in findings(document)["own_switches_only"]["message"] and "own switches" in result.stderr
    classed = run(programs / "hotlens", "sched", "--cores", "big=0-8191", "--table", "class_threads", "--",
                  programs / "switcher", 1, **AS_USER)
    assert "class of core: big" in classed.stderr
    assert "give a command" in run(programs / "hotlens", "sched", "--duration", "1s", status=125, **AS_USER).stderr


@own_switches
@pytest.mark.usefixtures("user_folder")
def test_full_disk(programs):
    result = run(programs / "hotlens", "sched", "-q", "--", "sh", "-c",
                 f"{programs / 'switcher'} 100; sleep 0.6; {programs / 'switcher'} 5000; echo done", status=125,
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)), **AS_USER)
    assert "done" in result.stdout and "cannot write" in result.stderr
    assert "unfinished_recording" in findings(report()) and "pong" in {row["thread"] for row in table("threads")}


@own_switches
@pytest.mark.usefixtures("user_folder")
def test_elapsed_time_on_a_terminal(programs):
    ours, theirs = pty.openpty()
    run(programs / "hotlens", "sched", "--duration", "1.4s", "--", "sleep", 60, capture_output=False, stderr=theirs,
        **AS_USER)
    assert "Recording… 1 s" in os.read(ours, 4096).decode(errors="replace")
    os.close(ours)
    os.close(theirs)


@pytest.mark.usefixtures("user_folder")
def test_failures_leave_no_file(programs):
    result = run(*WITHOUT_LEAK_CHECK, programs / "deny", "perf", programs / "hotlens", "sched", "--", "touch", "ran",
                 status=125, **AS_USER)
    assert "seccomp" in result.stderr
    assert run(programs / "hotlens", "sched", "--", "./absent", status=None, **AS_USER).returncode in (125, 127)
    assert "64M" in hotlens("sched", "--buffer-size", "64", status=125).stderr
    assert not list(Path().iterdir())


def run_emitted(tool, *arguments):
    """What the tool would get from a shell: its arguments and its standard input."""
    Path(tool).write_text('#!/bin/sh\nprintf "%s\\0" "$@"; cat\n')
    Path(tool).chmod(0o755)
    text = hotlens("sched", "--emit", tool.removesuffix("_cmd"), *arguments).stdout
    *words, config = run("sh", "-c", f"PATH={shlex.quote(os.getcwd())}:$PATH\n{text}", input="").stdout.split("\0")
    assert config.count("{") == config.count("}") and not Path("hotlens.data").exists()
    return words, config


ODD = "/data/local/tmp/a b'$(touch x)`touch x`;~{a,b}\n*"


def test_emit_hiprofiler():
    words, config = run_emitted("hiprofiler_cmd", "--duration", "50s", "--buffer-size", "64M", "-o", ODD)
    assert words == ["-c", "-", "-o", ODD, "-t", "50", "-s", "-k"]
    assert "pages: 16384" in config and "sample_duration: 50000" in config and '"power/cpu_idle"' in config
    assert "/data/local/tmp" in hotlens("sched", "--emit", "hiprofiler", "-o", "here", status=125).stderr


def test_emit_perfetto():
    words, config = run_emitted("perfetto", "--duration", "1.5s", "--buffer-size", "32M", "-o", ODD)
    assert words == ["-c", "-", "--txt", "-o", ODD]
    assert "duration_ms: 1500" in config and "size_kb: 32768" in config and '"sched/sched_waking"' in config
    assert "--duration" in hotlens("sched", "--emit", "perfetto", "--", "true", status=125).stderr


def test_emit_trace_cmd():
    words, _ = run_emitted("trace-cmd", "--", "echo", ODD, "", "~", "{a,b}")
    assert words[0] == "record" and "sched:sched_switch" in words
    assert words[-6:] == ["--", "echo", ODD, "", "~", "{a,b}"]
    assert run_emitted("trace-cmd", "--duration", "50s")[0][-2:] == ["sleep", "50"]
