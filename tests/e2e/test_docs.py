"""The manual cannot go stale: its commands run, and its options and links exist."""

import functools
import itertools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import manual
import page_inputs
import tracefiles
from harness import HOTLENS, PROGRAMS, ROOT, hotlens, run

BUILD = Path(HOTLENS).parent
each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)

# Commands that cannot run in a test. Their options still go through the parser.
NOT_RUN = {
    "it builds, tests or installs hotlens": r"^make\b|^scripts/|\bbuild\b[/ ]",
    "it downloads another program": r"^micromamba ",
    "it needs root, or measures the whole machine": r"^sudo | -a ",
    "it runs on another machine": r"\b(bsub|srun|sbatch|ssh|adb|curl)\b",
    "it needs hardware that CI lacks": r"hotlens mem | -e cache | -b --",
}
SHORTENED = {r"--duration \S+": "--duration 100ms", r"--run\b": "--runs 2 --run"}
MPI_ANYWHERE = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                "OMPI_MCA_rmaps_base_oversubscribe": "1"}


def schedule():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(tracefiles.NAMES, 16, "RenderThread")
        return tracefiles.perfetto(tracefiles.perfetto_packets(tracefiles.random_events(1, cpus=8)))


def written_by(page_input):
    return Path(page_input()[1]).read_bytes()


def measured_by(*arguments):
    hotlens(*arguments, "-q", "-o", "measured", "--", "./app")
    return Path("measured").read_bytes()


# What the files that the pages name stand for. The first pattern that fits a word gives its contents.
PLACEHOLDERS = {
    r"\./[\w-]+|glmark2": lambda: Path("app").read_bytes(),
    r".*\.c": lambda: Path("app.c").read_bytes(),
    r"mem\.data": lambda: written_by(page_inputs.memory),
    r".*\.data(\.old)?": lambda: measured_by("record", "-F", "5000"),
    r".*\.out(\.\d+)?": lambda: measured_by("count", "--cache-sim=yes", "--branch-sim=yes"),
    r".*\.pftrace|trace\.txt": schedule,
    r"counts\.txt": lambda: written_by(page_inputs.counters),
    r"run.*\.log": lambda: written_by(page_inputs.sunway),
    r"dumps/.*": lambda: b"1600000000.84311: bus 03, gpu 10.00%, vram 25.00% 100.50mb\n",
}


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """A folder with the reader's program, and the pkg-config file of the library in the build folder."""
    folder = tmp_path_factory.mktemp("docs")
    shutil.copy(PROGRAMS / "docs/app.c", folder)
    flags = f"-I{ROOT}/include", f"{BUILD}/libhotlens.a"
    (folder / "hotlens.pc").write_text("Name: hotlens\nDescription:\nVersion: 0\nCflags: {}\nLibs: {}\n".format(*flags))
    run("gcc", "-O2", "-g", "app.c", *flags, "-o", "app", cwd=folder)
    return folder


@functools.cache
def contents(pattern, workshop):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(workshop)
        return PLACEHOLDERS[pattern]()


def lay_out_placeholders(commands, workshop):
    named = {word.split(" ")[0] for command in commands for word in manual.words(command)}
    for word in named | {"hotlens.data", "hotlens.data.old"}:
        if pattern := next((pattern for pattern in PLACEHOLDERS if re.fullmatch(pattern, word)), None):
            path = Path(word.replace("*", "1"))
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(contents(pattern, workshop))
            path.chmod(0o700)


@pytest.fixture
def running_pid(page, workshop):
    """$PID is a process of the test's own. It runs under count, so that it can be steered as well as sampled."""
    if not any("$PID" in command for command in manual.commands(page)):
        yield ""
        return
    with subprocess.Popen([HOTLENS, "count", "-q", "-o", "running", "--", workshop / "app", "--wait"],
                          stdout=subprocess.PIPE, text=True) as count:
        yield count.stdout.readline().strip()
        count.terminate()


def is_run(command):
    return not any(re.search(pattern, command) for pattern in NOT_RUN.values())


@pytest.mark.parametrize("page", [page for page in manual.PAGES if any(map(is_run, manual.commands(page)))],
                         ids=lambda page: page.name)
@pytest.mark.skipif("sanitized" in HOTLENS, reason="too slow under the sanitizers, and other tests run these commands")
@pytest.mark.skipif(os.geteuid() != 0 and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2,
                    reason="needs perf events")
def test_commands_run(page, workshop, running_pid):
    commands = list(filter(is_run, manual.commands(page)))
    lay_out_placeholders(commands, workshop)
    script = "\n".join(commands)
    for pattern, replacement in SHORTENED.items():
        script = re.sub(pattern, replacement, script)
    # head closes the pipe of the command before it, whose failure pipefail would otherwise see.
    prelude = "set -eu -o pipefail; head() { cat >/dev/null; }; trap 'echo \"FAILED: $BASH_COMMAND\" >&2' ERR\n"
    result = run("bash", "-c", prelude + script, status=None, stdin=subprocess.DEVNULL,
                 env={**os.environ, "PATH": f"{BUILD}:{os.getcwd()}:{os.environ['PATH']}", "BROWSER": "true",
                      "PKG_CONFIG_PATH": str(workshop), "PID": running_pid, **MPI_ANYWHERE})
    assert result.returncode == 0, result.stderr[-600:]


@functools.cache
def parse(*arguments):
    """The parser's complaint, if any. It takes options in order, so --help stops it after it has checked the others.
    A program that is not set off by -- would take the --help, so there is none to find."""
    return hotlens(*arguments, "--help", status=None, env={**os.environ, "PATH": "/nonexistent"}).stderr


@each_page
def test_commands_that_cannot_run_here_are_parsed(page):
    for command in [*itertools.filterfalse(is_run, manual.commands(page)), *manual.transcribed_commands(page)]:
        for arguments in manual.invocations(command):
            assert not parse(*arguments), command


@functools.cache
def listed_options(command):
    return set(re.findall(r"^  (?:-\w, )? *(--?[\w-]+)", hotlens(command, "--help").stdout, re.M))


def takes(command, option):
    """--help leaves out other tools' spellings, so the parser has the last word."""
    return option in listed_options(command) or "unknown option" not in parse(command, option, "--help")


def options_in(text):
    return re.findall(r"(?<![^\s\[])(--[A-Za-z][\w-]*|-[A-Za-z]\b)", re.sub("'[^']*'", "", text.split(" -- ")[0]))


@each_page
def test_options_in_prose_exist(page):
    """Code that starts with a command of ours, or with a long option, is about hotlens. So another tool's option is
    written after that tool's name, as in `ld --icf`. Tables that the benchmark prints do not keep to that."""
    wrong = []
    for span in manual.spans(manual.prose(page)):
        first, *rest = span.split("|")[0].split() or [""]
        if first == "hotlens" and rest:
            first = "profile" if rest[0].startswith("-") else rest[0]
            if first.islower() and first not in manual.command_names():
                wrong.append(span)
        if first in manual.command_names():
            wrong += [span for option in options_in(span.split(" | ")[0]) if not takes(first, option)]
        elif re.match(r"--\w", first) and page.name != "performance.md":
            wrong += [span for option in options_in(span)
                      if not any(option in listed_options(command) for command in manual.command_names())
                      and not any(takes(command, option) for command in manual.command_names())]
    assert not wrong


@each_page
def test_links_resolve(page):
    for link in manual.links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in manual.anchors(target)), link


def test_the_readme_leads_to_every_page_and_the_manual_shows_every_command():
    assert {f"docs/{page.name}" for page in manual.PAGES[1:]} <= set(manual.links(manual.PAGES[0]))
    shown = {"profile" if not arguments or arguments[0].startswith("-") else arguments[0] for page in manual.PAGES
             for command in manual.commands(page) for arguments in manual.invocations(command)}
    assert shown == set(manual.command_names())
