"""The text, JSON and CSV forms, and how the reading commands exit."""

import csv
import fcntl
import io
import os
import pty
import struct
import subprocess
import termios
import unicodedata
from pathlib import Path

import pytest

from harness import HOTLENS, functions, hotlens, report
from perfdata import Library, Recording

LONG = "_ZN5space5ClassISt6vectorINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESaIS7_EEE6methodERKS9_"
HOSTILE = ["\x1b[2Jclear", "two\nlines", "-1+cmd", '+say,"hi"', "semi;colon", "函数名称", b"bad\xff\xfebytes", "c1\x9b"]


@pytest.fixture
def awkward():
    lib = Library("app", "main", LONG, *HOSTILE)
    recording = Recording()
    recording.start(7, "=\x1b[31mred", lib)
    for name in [LONG, *HOSTILE]:
        recording.sample(7, [lib["main"], lib[LONG], lib[name]])
    recording.save()


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


@pytest.mark.parametrize("command", ["report --table all", "report --format csv --table all", "script",
                                     "export --to folded"])
def test_names_cannot_steer_a_terminal(awkward, command):
    text = hotlens(*command.split(), errors="strict").stdout
    assert "函数名称" in text and "\\x1b[2Jclear" in text and "two\\x0alines" in text
    assert {character for character in text if unicodedata.category(character) == "Cc"} <= {"\n", "\t"}


def test_json_keeps_names(awkward):
    assert {name for name in HOSTILE if isinstance(name, str)} | {"bad\ufffd\ufffdbytes"} <= set(functions())
    document = report()
    assert list(document) == ["schema", "meta", "findings", "tables"] and document["schema"] == 1
    assert all({"id", "severity", "message", "evidence", "advice"} <= set(found) for found in document["findings"])


def test_csv_is_one_table_and_holds_no_formula(awkward):
    rows = list(csv.DictReader(io.StringIO(hotlens("report", "--format", "csv").stdout)))
    assert {"'-1+cmd", "'+say,\"hi\"", "semi;colon"} <= {row["function"] for row in rows}
    assert sum(int(row["self"]) for row in rows) == 1 + len(HOSTILE) and rows[0]["calls"] == ""
    assert ",'=" in hotlens("report", "--format", "csv", "--table", "threads").stdout


def test_folded_frames_hold_no_separator(awkward):
    lines = hotlens("export", "--to", "folded").stdout.splitlines()
    assert len(lines) == 1 + len(HOSTILE) and all(line.count(";") == 3 for line in lines)


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_text_fits(awkward, columns):
    text = hotlens("report", "--table", "all", env={**os.environ, "COLUMNS": str(columns)}).stdout
    assert max(map(width_of, text.splitlines())) <= columns
    assert columns < 80 or "::method(" in text


def on_terminal(**variables):
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
    environment = {**os.environ, "TERM": "xterm", **variables}
    with subprocess.Popen([HOTLENS, "report", "--top", "3"], stdout=slave, env=environment):
        os.close(slave)
    with os.fdopen(master, "rb", buffering=0) as screen:
        return screen.read(4096).decode()


def test_colour_only_on_a_terminal(awkward):
    assert "\x1b[1m" in on_terminal(NO_COLOR="")
    plain = on_terminal(NO_COLOR="1")
    assert "\x1b" not in plain and max(map(width_of, plain.splitlines())) <= 70


@pytest.mark.parametrize("arguments, status, message", [
    ("report missing.data", 1, "missing.data: No such file"), ("report --table nope", 2, "functions"),
    ("report --format xml", 2, "json"), ("report --top 0", 2, "positive"), ("report --time 2s,1s", 2, "end"),
    ("report --wat", 2, "--wat"), ("report --top", 2, "needs a value"), ("export", 2, "--to folded"),
    ("report -o /dev/full", 1, "No space"), ("report -o hotlens.data", 2, "destroy"), ("frobnicate", 2, "hotlens --"),
    ("record", 125, "give a command"), ("record -e nope -- true", 125, "unknown event"),
    ("record -F 9 -c 9 -- true", 125, "not both"), ("record -p 2147483647", 125, "no process")])
def test_mistakes(awkward, arguments, status, message):
    before = Path("hotlens.data").read_bytes()
    assert message in hotlens(*arguments.split(), status=status).stderr
    assert Path("hotlens.data").read_bytes() == before


def test_perfs_flags(awkward):
    Path("hotlens.data").rename("perf.data")
    text = hotlens("report", "--stdio", "--no-children", "-n", "-g", "none", "-i", "perf.data").stdout
    assert "Samples" in text and "Inclusive" not in text and "Call tree" not in text
    assert "Modules" in hotlens("report", "--sort", "dso").stdout
    assert LONG in functions("--no-demangle", file="perf.data")


def test_every_command_has_help():
    commands = hotlens("--help").stdout.split("Commands:\n")[1].split("\n\n")[0].splitlines()
    assert len(commands) >= 6
    for line in commands:
        assert hotlens(line.split()[0], "--help").stdout.startswith("Usage: hotlens")
