"""profile --deep on real programs. The benchmark's group `deep` has the whole proof; this is a part of it."""

import json
import os
import platform
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import HOTLENS, PROGRAMS, ROOT, build, hotlens, report, run, table

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the simulated pass would need Valgrind")

IS_SANITIZED = b"__ubsan_handle_add_overflow" in Path(HOTLENS).read_bytes()
slow = pytest.mark.skipif(IS_SANITIZED, reason="takes long, and runs no other code than the rest")
NAP = "sleep 0.05"  # calls for the pass of waits


def deep(*command, options=(), **run_options):
    run_options.setdefault("stdin", None if "input" in run_options else subprocess.DEVNULL)
    return json.loads(hotlens("--deep", *options, "--format", "json", "--", *command, **run_options).stderr)


def marked_line(source, mark):
    lines = Path(source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line]
    return f"{source}:{number}"


def ids(document):
    return [finding["id"] for finding in document["findings"]]


def outcomes(document):
    return {row["pass"]: row["outcome"] for row in document["tables"]["passes"]}


def caveats(document):
    return {row["id"]: row["message"] for row in document["tables"]["caveats"]}


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return build("deep/shapes.c", "-fopenmp-simd", output=tmp_path_factory.mktemp("shapes") / "shapes")


@pytest.mark.parametrize("name, problem", [
    ("strided_access", "cache_misses"), ("lock_contention", "lock_contention"), ("sleeping_io", "sleeping"),
    ("page_fault_churn", "page_faults"), pytest.param("unpredictable_branch", "branch_mispredictions", marks=slow),
    pytest.param("scalar_loop", "not_vectorised", marks=slow),
    pytest.param("allocation_churn", "allocation_churn", marks=slow)])
def test_each_example_is_named_at_its_line(name, problem):
    source = ROOT / "examples" / f"{name}.c"
    program = build(source)
    live = deep(program)
    assert (ids(live)[0], live["findings"][0]["location"]) == (problem, marked_line(source, "PROBLEM"))
    assert len(live["findings"]) <= 5 and "at most" in live["findings"][0]["evidence"]
    assert 0.1 <= live["tables"]["gains"][0]["gain"] <= 1
    assert live["tables"]["gains"][0]["simulated"] == ("simulated" in live["findings"][0]["evidence"])
    if not IS_SANITIZED:
        assert problem not in ids(deep(program, "fixed", options=["-o", "fixed.data"]))

    program.unlink()
    shutil.rmtree(os.environ["XDG_CACHE_HOME"])
    shutil.move("hotlens.data", "elsewhere")
    saved = report(file="elsewhere")
    assert saved["findings"] == live["findings"]
    assert saved["tables"]["events"] == table("events", file="elsewhere/perf.data")


@slow
@pytest.mark.parametrize("name", ["stream", "recur", "background", "alone"])
def test_healthy_code_draws_no_alarm(shapes, name):
    assert {finding["severity"] for finding in deep(shapes, name)["findings"]} == {"info"}


@slow
def test_objects_that_are_kept_are_no_churn(shapes):
    found = ids(deep(shapes, "keep"))
    assert "allocation_churn" not in found and {"many_allocations", "first_touch"} & set(found)


@pytest.mark.parametrize("name, problem", [("nap", "sleeping"), pytest.param("scratch", "page_faults", marks=slow)])
def test_under_ptrace(shapes, name, problem):
    top = deep(shapes, name, options=["--sampler", "ptrace"])["findings"][0]
    assert (top["id"], top["location"]) == (problem, marked_line(PROGRAMS / "deep/shapes.c", name))


def test_it_speaks_first_and_only_the_first_run_is_heard():
    result = hotlens("--deep", "--", "sh", "-c", f"echo out; echo err >&2; echo >>runs; {NAP}",
                     stdin=subprocess.DEVNULL)
    assert "more than once" in result.stderr.splitlines()[0]
    assert result.stdout == "out\n" and result.stderr.splitlines().count("err") == 1
    assert len(Path("runs").read_text()) == len(table("passes")) == 2
    assert "Sleeping" in result.stderr.rpartition("\n\n")[2]


def test_no_evidence_no_further_run():
    assert outcomes(deep("true", options=["-F", 99])).keys() <= {"profile", "waits"}  # a busy machine makes it wait
    assert ids(report()) == ["nothing_found"]


@pytest.mark.parametrize("seed", range(3))
def test_every_run_reads_the_same_pipe(seed):
    text = random.Random(seed).randbytes([0, 100, 200_000][seed]).hex()
    deep("sh", "-c", f"cksum >>sums; {NAP}", input=text)
    assert Path("sums").read_text() == run("cksum", input=text).stdout * len(table("passes")) != ""


def test_every_run_reads_a_file_from_where_it_stood():
    Path("input").write_text("one\ntwo\nthree\n")
    with open("input", "rb", buffering=0) as file:
        file.seek(4)
        deep("sh", "-c", f"read word; echo $word >>words; {NAP}", stdin=file)
        assert file.tell() == 8
    assert Path("words").read_text() == "two\ntwo\n"


def test_a_pipe_that_never_ends_holds_nothing_up():
    reading, writing = os.pipe()
    assert outcomes(deep(*NAP.split(), stdin=reading))["waits"] == "whole"
    os.close(reading)
    os.close(writing)


def test_a_run_that_ends_differently_is_left_out():
    document = deep("sh", "-c", f"{NAP}; mkdir once")
    assert outcomes(document)["waits"] == "left out" and "sleeping" not in ids(document)
    assert "status 1, and with 0 the first time" in caveats(document)["pass_left_out"]


def test_failures_keep_their_status_and_a_crash_is_not_repeated():
    assert "status 3" in caveats(deep("sh", "-c", f"{NAP}; exit 3", status=3))["program_failed"]
    deep("sh", "-c", f"echo >>runs; {NAP}; kill -KILL $$", status=128 + signal.SIGKILL)
    assert Path("runs").read_text() == "\n"
    assert "cannot run" in hotlens("--deep", "--", "./absent", status=127, input="").stderr
    assert report()["meta"]["exit_status"] == 128 + signal.SIGKILL


def test_a_long_pass_is_cut_short():
    document = deep("sh", "-c", f"{NAP}; mkdir once || sleep 100", options=["--pass-limit", "0.5s"], timeout=60)
    assert outcomes(document)["waits"] == "cut short"


def test_an_interrupt_ends_the_passes_and_reports():
    command = [HOTLENS, "--deep", "--", "sh", "-c", f"{NAP}; mkdir once || {{ touch again; sleep 100; }}"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while not Path("again").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert "cut short" in process.communicate(timeout=60)[1] and process.returncode == -signal.SIGINT


def test_the_folder_is_one_run_to_every_reader_and_is_replaced_like_a_file():
    for _ in range(3):
        deep(*NAP.split())
    run("tar", "cf", "all.tar", "hotlens.data")
    assert report(file="all.tar")["meta"]["wall_ns"] == report()["meta"]["wall_ns"]
    hotlens("diff", "hotlens.data.old", "hotlens.data")
    Path("hotlens.data/passes/waits.data").write_text("damaged")
    assert "waits.data" in caveats(report())["pass_left_out"]
    Path("hotlens.data/mine.txt").write_text("")
    assert "not a regular file" in hotlens("--deep", "--", "true", status=125).stderr


@pytest.mark.parametrize("options", [["-a"], ["-e", "page-faults"], ["--call-graph", "none"]])
def test_options_that_do_not_fit_are_refused(options):
    assert "does not go with" in hotlens("--deep", *options, "--", "touch", "ran", status=125).stderr
    assert not Path("ran").exists()
