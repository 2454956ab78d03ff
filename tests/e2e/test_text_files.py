"""Every text format, saved as people save files, gives the clean file's report."""

import re
from pathlib import Path

import fuzz_seeds
import pytest
import test_callgrind_format
import test_given_metrics
import test_stack_text
import test_stat_files
import tracefiles
from harness import findings, report

TEXTS = {
    "perf stat": test_stat_files.EXAMPLE,
    "perf stat -x": "1687.42;msec;task-clock;1687420000;100.00;0.993;CPUs utilized\n4893;;cycles;1000;50.00;;\n",
    "top-down list": test_given_metrics.DEVKIT,
    "ftrace": "# tracer: nop\n" + tracefiles.text(tracefiles.random_events(3, 60)).decode(),
    "radeontop": fuzz_seeds.RADEONTOP,
    **dict(zip(("lwpf", "lwpf2", "lwpf3"), (fuzz_seeds.SUNWAY_LOGS[i] for i in (0, 1, 4)))),
    "folded": fuzz_seeds.FOLDED,
    "perf script": test_stack_text.SCRIPT,
    "Callgrind": test_callgrind_format.PLAIN,
    "MesaTracer": fuzz_seeds.MESA,
}
PROMPT = "me@lab:~/run 2$ ./measure.sh --runs 3\n"

CHANGES = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last line end": lambda text: text.rstrip("\n"),
    "blank lines around": lambda text: f"\n  \n{text}\n\n",
    "blank lines between": lambda text: re.sub(r"\n(?!\t)", "\n\n", text),
    "spaces at line ends": lambda text: text.replace("\n", " \n"),
    "prompt above": lambda text: PROMPT + text,
    "root's prompt above": lambda text: "[root@lab tmp]# cat log\n" + text,
    "prompts around": lambda text: f"{PROMPT}{text}me@lab:~/run 2$ ",
    "decimal commas": lambda text: re.sub(r"(?<=\d)[.,](?=\d)", lambda mark: ".,"[mark[0] == "."], text),
}


def result(text):
    Path("input").write_bytes(text if isinstance(text, bytes) else text.encode())
    document = report("--table", "all", file="input")
    return document["tables"], set(findings(document))


@pytest.mark.parametrize("name", TEXTS)
def test_a_saved_file_gives_the_clean_files_report(name):
    tables, found = result(TEXTS[name])
    assert any(tables.values())
    for how, change in CHANGES.items():
        assert result(change(TEXTS[name])) == (tables, found), how
