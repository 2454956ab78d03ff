"""`diff` of real programs: their counts, and `--run`."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from counts import needs_engine
from diffs import claims, diff, rows
from harness import HOTLENS, build, findings, hotlens


def counted(name, *flags):
    """Names of one length, since the loader's work depends on that."""
    build("diff/edited.c", *flags, output=name)
    hotlens("count", "-q", "-o", f"{name}.out", "--", f"./{name}")
    return f"{name}.out"


@needs_engine
def test_one_added_instruction_is_named():
    document = diff(counted("aa"), counted("ab", "-DONE_MORE", "-DMOVED"), "--function", "finish")
    assert claims(document) == {"finish": "worse"} and rows(document, "total")["Ir"]["change"] == 1
    assert claims(document, "instruction") == {"nop": "worse"}
    hotlens("diff", "aa.out", "ab.out", "--fail-above", "0%", status=3)


@needs_engine
def test_lines_that_only_moved_are_no_change():
    document = diff(counted("aa"), counted("ab", "-DMOVED", "-DMORE_IN_LOOP"), "--function", "work")
    lines = rows(document, "line")
    assert claims(document, "line") == {"edited.c:109": "worse"} and lines["edited.c:109"]["change"] == 1000
    assert (lines["edited.c:111"]["earlier_name"], lines["edited.c:111"]["verdict"]) == ("edited.c:16", "same")
    assert claims(document, "instruction") == {"pause": "worse"}
    assert rows(document, "metric")["mix_store"]["direction"] == "lower"
    assert "'wrok'" in hotlens("diff", "aa.out", "ab.out", "--function", "wrok", status=1).stderr


@needs_engine
def test_lines_keep_their_numbers_when_only_the_flags_change():
    lines = rows(diff(counted("aa", "-O0"), counted("ab"), "--function", "work"), "line")
    assert [(lines[f"edited.c:{line}"]["presence"], lines[f"edited.c:{line}"]["earlier_name"])
            for line in (11, 12, 16)] == [(None, None)] * 3


@needs_engine
def test_counts_that_agree_need_no_more_runs():
    build("diff/stages.c")
    document = diff("--run", "./stages 100 100", "./stages 100 110", "--with", "count", "--keep", "runs")
    assert diff("runs/before", "runs/after")["tables"] == document["tables"]
    assert document["meta"]["runs_after"] == 2 and rows(document)["parse"]["verdict"] == "worse"


def test_run_names_the_function_and_keeps_what_reproduces_it():
    build("diff/stages.c")
    document = diff("--run", "./stages 4000 100", "./stages 4000 600", "--keep", "runs", "--budget", "100s")
    assert rows(document)["parse"]["verdict"] == "worse" and document["meta"]["paired"]
    assert diff("runs/before", "runs/after")["tables"] == document["tables"]
    assert "holds files already" in hotlens("diff", "--run", "true", "true", "--keep", "runs", status=1).stderr


def test_run_finds_a_gain_in_waiting():
    document = diff("--run", "sleep 0.08", "sleep 0", "--budget", "100s")
    assert rows(document, "total")["duration_time"]["verdict"] == "better" == document["meta"]["verdict"]


def test_runs_take_turns_in_both_orders_and_keep_the_output_clean():
    result = hotlens("diff", "--run", "echo a | tee -a log", "echo b | tee -a log", "--runs", "4", "--with", "stat",
                     "--budget", "1000s")
    order = "".join(Path("log").read_text().split())[2:]
    assert order[:4] in ("abba", "baab") and order[4:] in ("abba", "baab")
    assert result.stdout.startswith("Before   4 runs") and not {"a", "b"} & set(result.stdout.splitlines())


@pytest.mark.parametrize("command, words", [("echo broken >&2; exit 4", "status 4"), ("./absent", "cannot run"),
                                            ("kill -9 $$", "status 137"),
                                            ("echo >>n; test $(wc -l <n) -lt 4", "status 1")])
def test_a_failing_command_is_no_speed_up(command, words):
    Path("tmp").mkdir()
    result = hotlens("diff", "--run", "true", command, status=1, env={**os.environ, "TMPDIR": "tmp"})
    assert words in result.stderr and not result.stdout and not os.listdir("tmp")


def test_a_failed_recording_passes_no_gate():
    hotlens("record", "-q", "-o", "a", "-F", "999", "--", "true")
    hotlens("record", "-q", "-o", "b", "-F", "499", "--", "false", status=1)
    assert {"failed_run", "different_rates"} <= set(findings(diff("a", "b")))
    assert "exit statuses" in hotlens("diff", "a", "b", "--fail-above", "2%", status=1).stderr


def test_ctrl_c_gives_the_answer_so_far():
    command = "echo >>log"
    with subprocess.Popen([HOTLENS, "diff", "--run", command, command, "--runs", "100000"], text=True,
                          stdout=subprocess.PIPE) as process:
        while not Path("log").exists() or Path("log").stat().st_size < 6:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "Verdict" in process.communicate(timeout=60)[0] and process.returncode == 0


@pytest.mark.parametrize("flag, name", [("-fno-inline", "touch(char volatile*, long)"), ("-g0", "main")])
def test_an_inlined_function_has_not_vanished(flag, name):
    for side, flags in ("a", []), ("b", [flag]):
        hotlens("record", "-q", "-e", "page-faults", "-c", 1, "-o", side, "--", build("diff/inlined.cpp", *flags))
    document = diff("a", "b")
    hottest = max(rows(document).values(), key=lambda row: row["after"])
    assert not claims(document) and hottest["name"] == name and min(hottest["before"], hottest["after"]) >= 500
