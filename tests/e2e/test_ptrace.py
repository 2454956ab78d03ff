"""The sampler for users who are denied perf_event_open: right weights, and a program that notices nothing."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from guest import Guest
from harness import HOTLENS, build, findings, hotlens, record, report, run, share, stacks
from unprivileged import AS_USER, NOBODY, WITHOUT_LEAK_CHECK, programs_fixture, status_of, wait_until
from unprivileged import user_folder  # noqa: F401

programs = programs_fixture("deny", "loads", "calls", "signals", "identity")

PTRACE = ("--sampler", "ptrace")
CALLS = ["epoll", "sigtimedwait", "semop", "aio", "socket_timeout", "sigchld", "pipe", "unix_socket", "tcp", "devices",
         "honest_short"]
SIGNALS = ["queued", "eintr", "restart", "statuses", "stop"]
MS = 1e6


def sample(*command, **options):
    """Returns the stacks, having checked their total. Up to 8 periods for each thread name go unreported."""
    record(*command, options=PTRACE, **options)
    pairs = stacks()
    assert sum(cost for _, cost in pairs) == pytest.approx(report()["meta"]["cpu_ns"], rel=0.05, abs=20 * MS)
    return pairs


def cost_of(pairs, name):
    return sum(cost for frames, cost in pairs if name in frames)


@pytest.mark.usefixtures("user_folder")
def test_fallback_as_an_ordinary_user(programs):
    result = run(programs / "deny", "perf", programs / "hotlens", "--", programs / "loads", "split", **AS_USER)
    assert "three_parts" in result.stderr and "ptrace" in result.stderr and "seccomp" in result.stderr
    document = report()
    assert document["meta"]["sampler"] == "ptrace"
    assert document["meta"]["complete_stacks"] >= 0.99
    assert "ptrace_sampler" in findings(document)
    pairs = stacks()
    assert share(pairs, lambda frames: "three_parts" in frames) == pytest.approx(0.75, abs=0.06)
    assert share(pairs, lambda frames: "one_part" in frames) == pytest.approx(0.25, abs=0.06)


def test_both_refused(programs):
    result = run(*WITHOUT_LEAK_CHECK, programs / "deny", "both", HOTLENS, "record", "--", "touch", "ran", status=125)
    assert "denies perf_event_open" in result.stderr and "denies ptrace" in result.stderr
    assert not Path("ran").exists()


def test_sleepers_are_charged_their_cpu_time_where_they_used_it(programs):
    pairs = sample(programs / "loads", "idle", "threads")
    assert cost_of(pairs, "busy") == pytest.approx(300 * MS, rel=0.05)
    assert cost_of(pairs, "sleepy") == pytest.approx(100 * MS, rel=0.2)
    assert cost_of(pairs, "nap") < 20 * MS


def test_starved_threads_are_charged_their_cpu_time(programs):
    pairs = sample(programs / "loads", "crowd")
    assert cost_of(pairs, "three_parts") == pytest.approx(300 * MS, rel=0.1)
    assert cost_of(pairs, "starved") == pytest.approx(100 * MS, rel=0.2)


def test_frequent_calls_do_not_attract_samples(programs):
    """Interrupted from another CPU alone, the program is found in its call nearly every time."""
    cpus = sorted(os.sched_getaffinity(0))
    pairs = sample("taskset", "-c", cpus[0], programs / "loads", "chatty",
                   preexec_fn=lambda: os.sched_setaffinity(0, cpus[-1:]))
    assert share(pairs, lambda frames: "getppid" in frames[-1]) < 0.3


@pytest.mark.skipif(not AS_USER, reason="only root can raise a priority")
def test_a_neighbour_that_keeps_waking_does_not_lump_samples_together(programs):
    """150 ms of CPU time at 999 Hz is 150 samples."""
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    with subprocess.Popen([*pinned, "nice", "-n", "-20", programs / "loads", "neighbour"]) as neighbour:
        try:
            run(*pinned, HOTLENS, "record", *PTRACE, "--", programs / "loads", "long")
        finally:
            neighbour.kill()
    assert len(hotlens("script", "-F", "period", "-G").stdout.split()) > 100


def test_more_threads_than_descriptors(programs):
    pairs = sample(programs / "loads", "idle", "long",
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (300, 300)))
    assert cost_of(pairs, "three_parts") == pytest.approx(150 * MS, rel=0.15)


def test_processes_shorter_than_the_period(programs):
    assert cost_of(sample(programs / "loads", "processes"), "one_part") > 0


def test_exec_from_a_second_thread(programs):
    shutil.copy(programs / "loads", "successor")
    pairs = sample(programs / "loads", "exec")
    assert {frames[0] for frames, _ in pairs if "three_parts" in frames} == {"successor"}
    assert cost_of(pairs, "three_parts") == pytest.approx(150 * MS, rel=0.15)
    assert cost_of(pairs, "run_exec") == pytest.approx(50 * MS, rel=0.3)


def test_main_thread_ends_first(programs):
    assert share(sample(programs / "loads", "orphan"), lambda frames: "run_busy" in frames) > 0.9


def test_libraries_that_take_turns_at_one_address(programs):
    for name in "first", "other":
        build("ptrace/plugin.c", "-shared", "-fPIC", f"-DNAME={name}", output=f"{name}.so")
    pairs = sample(programs / "loads", "plugins")
    for worker, caller in ("three_parts", "first"), ("one_part", "other"):
        assert {frames[frames.index(worker) - 1] for frames, _ in pairs if worker in frames} == {caller}


@pytest.mark.parametrize("program, case", [("calls", case) for case in CALLS] + [("signals", case) for case in SIGNALS])
@pytest.mark.usefixtures("user_folder")
def test_program_is_undisturbed(programs, program, case):
    run(programs / "hotlens", "record", *PTRACE, "-F", "10000", "--", programs / program, case, **AS_USER)


def test_descendant_lives_on_with_its_write_intact():
    """The writer sleeps in the middle of a call when the command ends, and the reader starts after that."""
    writer = "import os; open('pid', 'w').write(str(os.getpid())); n = os.write(1, bytes(1 << 20)); " \
             "open('size', 'w').write(str(n))"
    os.mkfifo("go")
    script = f'(/usr/bin/python3 -c "{writer}" | (read line < go; cat)) > /dev/null 2>&1 & ' \
             'until [ -s pid ]; do sleep 0.01; done; sleep 0.1'
    record("sh", "-c", script, options=(*PTRACE, "-F", "1"))
    tracer = status_of(Path("pid").read_text())["TracerPid"]
    Path("go").write_text("\n")
    wait_until(lambda: Path("size").exists() and Path("size").read_text())
    assert (tracer, int(Path("size").read_text())) == ("0", 1 << 20)


@pytest.mark.skipif(not AS_USER, reason="only root can make a set-uid file of another user")
@pytest.mark.usefixtures("user_folder")
def test_set_uid_program_keeps_its_privilege(programs):
    shutil.copy(programs / "identity", "marked")
    os.chown("marked", NOBODY - 1, NOBODY)
    os.chmod("marked", 0o4755)
    options = {"env": {**os.environ, "WORD": "kept"}, **AS_USER}
    expected = f"{NOBODY - 1} a b kept\n"
    if run("./marked", "a", "b", **options).stdout != expected:
        pytest.skip("set-uid has no effect here")
    for command in ["./marked", "a", "b"], ["sh", "-c", "./marked a b; true"]:
        assert run(programs / "hotlens", "record", *PTRACE, "--", *command, **options).stdout == expected
        assert "marked" in findings(report())["privileged_not_sampled"]["message"]


def test_leak_sanitizer_still_works():
    program = build("ptrace/identity.c", "-fsanitize=address")
    command = ["env", "ASAN_OPTIONS=exitcode=7", program]
    assert "77 byte(s) leaked" in hotlens("record", *PTRACE, "--", *command, "leak", status=7).stderr
    record(*command, options=PTRACE)
    assert cost_of(stacks(), "main") == pytest.approx(50 * MS, rel=0.4)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_tracer_keeps_its_children():
    result = hotlens("record", *PTRACE, "--", "strace", "-e", "trace=kill", "sh", "-c", "kill -0 $$; exit 3", status=3)
    assert "kill(" in result.stderr and "The children of strace were not sampled" in result.stderr


def test_crash_is_reported(programs):
    script = f"ulimit -c 0; {programs / 'loads'} long; kill -SEGV $$"
    record("sh", "-c", script, options=PTRACE, status=128 + signal.SIGSEGV)
    assert cost_of(stacks(), "three_parts") == pytest.approx(150 * MS, rel=0.15)


@pytest.mark.guest
def test_fallback_on_debians_arm64_kernel(tmp_path):
    """That kernel has perf_event_paranoid=3, and on AArch64 a call's result overwrites its first argument."""
    guest = Guest(tmp_path)
    for name in "loads", "calls", "signals":
        guest.build(f"ptrace/{name}.c")
    cases = " ".join(case for case in CALLS if case != "tcp")  # the guest has no network
    output = guest.run(f"""
        chmod 777 .
        su user -c 'hotlens -o split.data -- loads split' 2>&1
        su user -c 'hotlens record -o /tmp/calls.data -- calls {cases}'
        su user -c 'hotlens record -o /tmp/signals.data -- signals {" ".join(SIGNALS)}'
    """)
    assert "kernel.perf_event_paranoid is 3" in " ".join(output.split())
    data = guest.files / "split.data"
    meta = report(file=data)["meta"]
    assert meta["sampler"] == "ptrace" and meta["complete_stacks"] >= 0.95
    pairs = stacks(file=data)
    three, one = cost_of(pairs, "three_parts"), cost_of(pairs, "one_part")
    assert three / (three + one) == pytest.approx(0.75, abs=0.08)
