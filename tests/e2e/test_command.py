"""The measured command behaves as if hotlens were not there, under either sampler."""

import fcntl
import os
import pty
import resource
import select
import signal
import subprocess
import termios
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import HOTLENS, hotlens, report, run
from unprivileged import programs_fixture, state_of, status_of, wait_until

programs = programs_fixture("signals")


@pytest.fixture(params=["auto", "ptrace"])
def recorder(request):
    return [HOTLENS, "record", "-q", "--sampler", request.param]


def default_signals():
    """A test runner in the background has some ignored."""
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU:
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def started(*command, **options):
    options = {"stdout": subprocess.PIPE, "text": True, "preexec_fn": default_signals, **options}
    with subprocess.Popen([str(word) for word in command], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


class Terminal:
    def __init__(self, fd):
        self.fd = fd
        self.text = ""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def rest_of_line(self, start):
        while "\n" not in self.text.partition(start)[2]:
            assert select.select([self.fd], [], [], 30)[0], self.text
            self.text += os.read(self.fd, 4096).decode(errors="replace")
        line, _, self.text = self.text.partition(start)[2].partition("\n")
        return line.strip()


@contextmanager
def on_terminal(*command):
    def take_terminal():
        default_signals()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    master, slave = pty.openpty()
    try:
        with started(*command, stdin=slave, stdout=slave, stderr=slave, preexec_fn=take_terminal) as process:
            yield process, Terminal(master)
    finally:
        os.close(master)
        os.close(slave)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -USR1 $$", 128 + signal.SIGUSR1),
                                            ("kill -KILL $$", 128 + signal.SIGKILL)])
def test_exit_status(recorder, script, status):
    run(*recorder, "--", "sh", "-c", script, status=status)


def test_failures_to_start_match_env(recorder):
    Path("text").write_text("")
    for program, status in ("no-such-program", 127), ("./text", 126), ("/", 126):
        run("env", program, status=status)
        assert program in run(*recorder, "--", program, status=status).stderr
    assert not Path("hotlens.data").exists()


def test_path_search_runs_a_script_without_an_interpreter_line(recorder):
    Path("bare").write_text("echo $1")
    Path("bare").chmod(0o755)
    result = run(*recorder, "--", "bare", "word", env={**os.environ, "PATH": f"/nowhere:{Path.cwd()}"})
    assert result.stdout == "word\n"


def test_standard_streams(recorder):
    result = run(*recorder, "--", "sh", "-c", "cat; echo error >&2", input="in\n")
    assert (result.stdout, result.stderr) == ("in\n", "error\n")


@pytest.mark.parametrize("command", [["env"], ["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"],
                                     ["cat", "/proc/self/timerslack_ns"], ["nice"],
                                     ["grep", "-E", "^(Sig(Blk|Ign)|Cpus_allowed|Umask)", "/proc/self/status"]],
                         ids=lambda command: command[-1])
def test_inheritance(recorder, command):
    def set_up():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # as a sanitized hotlens would

    with open("extra", "w") as extra:
        options = {"preexec_fn": set_up, "pass_fds": [extra.fileno()]}
        assert run(*recorder, "--", *command, **options).stdout == run(*command, **options).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_signal_to_hotlens_is_passed_on_once(recorder, programs, number):
    with started(*recorder, "--", programs / "signals", "count_requests") as process:
        assert process.stdout.readline().startswith("ready")
        process.send_signal(number)
        assert process.stdout.read() == "got 1\n"
        assert process.wait(30) == 0


def test_ctrl_c_arrives_once_and_hotlens_waits(recorder, programs):
    with on_terminal(*recorder, "--", programs / "signals", "count_requests") as (process, terminal):
        terminal.rest_of_line("ready")
        terminal.type("\x03")
        assert terminal.rest_of_line("got") == "1"
        assert process.wait(30) == 0
    assert report()["meta"]["exit_status"] == 0


def test_ctrl_z_and_fg(recorder, programs):
    script = 'set -m; "$@"; echo "stopped $?"; read line; fg; echo "ended $?"'
    command = [*recorder, "--", programs / "signals", "count_requests"]
    with on_terminal("bash", "-c", script, "bash", *command) as (process, terminal):
        pid = int(terminal.rest_of_line("ready"))
        terminal.type("\x1a")
        assert int(terminal.rest_of_line("stopped")) == 128 + signal.SIGTSTP
        wait_until(lambda: state_of(pid) in "Tt")
        terminal.type("\n")
        wait_until(lambda: state_of(pid) == "R")
        terminal.type("\x03")
        assert terminal.rest_of_line("got") == "1"
        assert terminal.rest_of_line("ended") == "0"


def test_duration_ends_the_command_politely(recorder, programs):
    result = run(*recorder, "--duration", "500ms", "--", programs / "signals", "count_requests")
    assert result.stdout.endswith("got 1\n")


def test_duration_kills_a_command_that_ignores_sigterm(recorder):
    run(*recorder, "--duration", "100ms", "--", "sleep", "1000",
        preexec_fn=lambda: signal.signal(signal.SIGTERM, signal.SIG_IGN))


def test_killing_hotlens_frees_the_command(recorder, programs):
    with started(*recorder, "-F", "4000", "--", programs / "signals", "count_requests") as process:
        pid = int(process.stdout.readline().split()[1])
        process.kill()
        process.wait()
        assert status_of(pid)["TracerPid"] == "0"
        os.kill(pid, signal.SIGTERM)
        assert process.stdout.read() == "got 1\n"


def test_command_does_not_run_if_recording_cannot_start(recorder):
    run(*recorder, "-o", "missing/folder.data", "--", "touch", "ran", status=125)
    assert not Path("ran").exists()


def test_signal_ends_a_recording_without_a_command(programs):
    if hotlens("record", "--sampler", "perf", "-o", "probe.data", "--", "true", status=None).returncode:
        pytest.skip("perf_event_open is denied")
    with started(programs / "signals", "count_requests") as target:
        with started(HOTLENS, "record", "-p", target.pid) as process:
            wait_until(Path("hotlens.data").exists)
            process.terminate()
            assert process.wait(30) == 0
        assert target.poll() is None
    assert report()["meta"]["sampler"] == "perf"
