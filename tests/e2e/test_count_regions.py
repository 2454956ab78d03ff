"""Choosing what `hotlens count` collects: by function, by client request, and with `hotlens control`."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time

import pytest

from counts import SIMULATE, Counts, callgrind, count, files_of, needs_engine, program_fixture, spun
from harness import HOTLENS, findings, hotlens, report

pytestmark = needs_engine
regions = program_fixture("regions.c")
tasks = program_fixture("tasks.c")


@pytest.mark.parametrize("options", [(), SIMULATE])
def test_toggle_collect_counts_only_inside_the_function(regions, options):
    counts = count(regions, "toggles", options=("--toggle-collect=ch?sen", *options))
    assert set(counts.own) == {"chosen", "spin"}
    assert (counts.own["spin"], counts.times_called("chosen")) == (5 * spun(10), 5)
    assert counts.inclusive("chosen") == counts.inclusive("main") == counts.total


def test_toggle_collect_equals_callgrinds(regions):
    options = ["--toggle-collect=chosen"]
    assert count(regions, "toggles", options=options).total == callgrind(regions, "toggles", options=options).total


def test_toggle_collect_can_leave_a_function_out(regions):
    counts = count(regions, "toggles", options=["--collect-atstart=yes", "--toggle-collect=chosen"])
    assert (counts.own["spin"], counts.own["chosen"]) == (3 * spun(1000), 0)


def test_toggle_collect_finds_a_function_of_a_library(tasks):
    counts = count(tasks, "identity", options=["--toggle-collect=getauxval"])
    assert counts.total == counts.own["getauxval"] > 0


def test_a_toggle_that_matches_nothing_is_said(regions):
    result = hotlens("count", "--toggle-collect=misspelt", "--", regions, "toggles")
    assert "no function is called 'misspelt'" in result.stderr and "nothing was collected" in result.stderr


@pytest.mark.parametrize("scene, options, rounds", [
    ("collects", [], (1, 100)), ("collects", ["--collect-atstart=no"], (10,)), ("instruments", [], (1, 10)),
    ("instruments", ["--instr-atstart=no"], (10,)), ("instruments", ["--instr-atstart=no", *SIMULATE], (10,))])
def test_client_requests_switch_collection(regions, scene, options, rounds):
    counts = count(regions, scene, options=options)
    assert counts.own["spin"] == counts.inclusive("spin") == spun(*rounds)
    assert counts.inclusive("main") >= counts.own["spin"]


def test_client_requests_zero_and_dump(regions):
    count(regions, "dumps")
    parts = [Counts(file) for file in files_of()]
    assert [part.own["spin"] for part in parts] == [spun(10), spun(100), spun(1000)]
    assert [part.headers[0]["part"] for part in parts] == ["1", "2", "3"]
    assert parts[0].headers[0]["desc"] == "Trigger: Client Request: after ten"
    assert parts[1].inclusive("main") == parts[1].total


class Server:
    """A counted program that spins when asked to."""

    def __init__(self, process):
        self.process = process
        assert process.stdout.readline() == "ready\n"

    def spin(self, rounds):
        print(rounds, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def control(self, *words):
        return hotlens("control", *words, self.process.pid).stdout


@contextlib.contextmanager
def serving(tasks, *options):
    with subprocess.Popen([HOTLENS, "count", "-q", *options, "--", tasks, "serves"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        yield Server(process)


def test_control_steers_a_running_count(tasks):
    with serving(tasks, "--instr-atstart=no") as server:
        server.spin(1)
        assert "instrumentation: off\n  threads: 1, of which 1 collecting\n  instructions: 0\n" in server.control()
        server.control("on")
        server.spin(10)
        server.control("zero")
        server.spin(100)
        assert "wrote hotlens.data" in server.control("--dump=so far")
        assert Counts("hotlens.data").own["spin"] == spun(100)
        server.spin(1000)
        server.control("-i", "off")
        server.spin(10000)
        stack = [line.split()[-1] for line in server.control("stacks").splitlines()[2:]]
        assert stack.index("serves") < stack.index("main") < stack.index("_start")
    assert server.process.returncode == 0
    assert [Counts(file).own["spin"] for file in files_of()] == [spun(100), spun(1000)]


def test_dumps_of_a_busy_program_add_up(tasks):
    with serving(tasks) as server:
        print(200_000_000, file=server.process.stdin, flush=True)
        for _ in range(3):
            server.control("dump")
        assert server.process.stdout.readline() == "done\n"
    counts = Counts(*files_of())
    assert counts.own["spin"] == counts.inclusive("spin") == spun(200_000_000)


def test_an_interrupted_count_leaves_its_file(tasks):
    with serving(tasks) as server:
        server.spin(100)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait() == 128 + signal.SIGTERM
    assert Counts("hotlens.data").own["spin"] == spun(100)
    assert "unfinished_count" not in findings(report())


def test_killing_hotlens_leaves_the_program_running_and_its_counts_so_far(tasks):
    def spun_so_far():
        result = hotlens("report", "hotlens.data", "--format", "json", "--table", "functions", status=None)
        rows = json.loads(result.stdout)["tables"].get("functions", []) if result.returncode == 0 else []
        return sum(row["self"] for row in rows if row["function"] == "spin")

    script = f"{tasks} spins_7; {tasks} serves; {tasks} serves"
    with subprocess.Popen([HOTLENS, "count", "-q", "--", "sh", "-c", script],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        server = Server(process)
        server.spin(100)
        assert "unfinished_count" in findings(report())
        deadline = time.monotonic() + 60
        while spun_so_far() != spun(7, 100) and time.monotonic() < deadline:
            time.sleep(0.1)
        process.kill()
        process.wait()
        server.spin(1000)
        process.stdin.close()
        assert process.stdout.read() == "ready\n"
    assert spun_so_far() == spun(7, 100)
    assert "unfinished_count" in findings(report())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_not_obeyed(tasks):
    """The request is `zero`, sent to this test's own count."""
    with serving(tasks) as server:
        server.spin(100)
        if (child := os.fork()) == 0:
            os.setuid(65534)
            with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(ConnectionError):
                connection.connect(f"\0hotlens-count-{server.process.pid}")
                connection.sendall((2).to_bytes(4, "little").ljust(264, b"\0"))
                os._exit(len(connection.recv(100)))
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    assert Counts("hotlens.data").own["spin"] == spun(100)


def test_control_says_when_there_is_no_such_count():
    assert "is not in a count" in hotlens("control", "status", os.getpid(), status=1).stderr
    assert "is not one of" in hotlens("control", "explode", status=2).stderr
