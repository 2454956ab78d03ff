"""Merging what pprof cannot hold: every report of the merged file is that of the folder."""

import os
import random
import resource
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import diffs
import perfdata
import zoned
from harness import HOTLENS, build, findings, hotlens, report, run, table
from test_merge import save_job, save_tagged, tag, waiting_for
from test_ranks import launch
from unprivileged import wait_until


def everything_in(path, *options):
    document = report("--table", "all", *options, file=path)
    del document["meta"]["file"]
    return document


def save_counts(folder, costs, job="a1"):
    Path(folder).mkdir()
    for rank, own in enumerate(costs):
        header = f"desc: Rank: {tag(rank, len(costs), f'node{rank % 3}', job)}\n"
        diffs.counts(f"{folder}/callgrind.out.{rank}", own, header=header)


def save_loads(folder, job):
    """Each of rank r's 20 loads takes 100 * (r + job) cycles. No memory sampler is needed."""
    layout = perfdata.IP | perfdata.TID | 1 << 3 | 1 << 15 | 1 << 24
    attr = struct.pack("<IIQQQQQ", 4, 128, 0x1CD, 16, layout, 0, 1 << 15).ljust(144, b"\0")
    for rank in range(3):
        load = struct.pack("<QiiQQQ", 0x1000, 100, 100, 0x8000, 100 * (rank + job), 2 | 3 << 33)
        data = perfdata.record(9, load, perfdata.USER) * 20
        whole = struct.pack("<8s6Q48x", b"PERFILE2", 104, 144, 104, 144, 248, len(data)) + attr + data
        save_tagged(f"{folder}/{rank}", SimpleNamespace(bytes=lambda: whole), tag(rank, 3, job=f"a{job}"))


@pytest.mark.parametrize("command, filled", [("stat", "counter_imbalance"), ("count", "imbalance"), ("trace", "zones"),
                                             ("trace --sample -F 10000", "zones"), ("sched", "thread_states"),
                                             ("mem", "memory_levels")])
def test_each_kind_keeps_its_reports_and_diff(command, filled):
    program = ["true"]
    if command.startswith("trace"):
        program = [build("rank_zones.c", f"-I{zoned.harness.ROOT}/include", *zoned.SHARED), "%r", "20000000"]
    for job, folder in (1, "old"), (2, "new"):
        if command == "mem":
            save_loads(folder, job)
        else:
            launch(*command.split(), "-o", folder, "--", *program, size=2, job=job)
    hotlens("merge", "old", "-j", 2, "-o", "old.merged")
    launch("merge", "new", "-o", "parts")
    hotlens("merge", "parts", "-o", "new.merged")
    expected = everything_in("new")
    assert expected["tables"][filled] and expected["meta"]["ranks"] > 1
    if "--sample" in command:
        run("tar", "cf", "by_hand", *(f"{rank}/{name}" for rank in sorted(Path("new").glob("rank-*"))
                                      for name in ("trace.zones", "perf.data")))
        assert expected["tables"]["zone_functions"] and everything_in("by_hand") == expected
    assert everything_in("new.merged") == expected
    assert everything_in("old.merged", "--rank", 1) == everything_in("old", "--rank", 1)
    assert diffs.diff("old.merged", "new.merged")["tables"] == diffs.diff("old", "new")["tables"]
    assert Path("new.merged").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("seed, size", [(1, 5), (2, 1000)])
def test_any_grouping_keeps_every_count(seed, size):
    chance = random.Random(seed)
    costs = [{"solve": chance.randint(1, 10**12), "refine": chance.randint(1, 10**6)} for _ in range(size)]
    save_counts("job", costs)
    files = chance.sample(sorted(Path("job").iterdir()), size)
    for turn in range(6):  # more layers than a reader would open, if merging nested them
        count = chance.randint(1, len(files))
        hotlens("merge", *files[-count:], "-o", f"{turn}.tar")
        files[-count:] = [f"{turn}.tar"]
    assert "missing" not in hotlens("merge", *files, "-o", "all.tar").stderr
    run("tar", "xf", "all.tar", "--one-top-level")
    for file in "all.tar", "all":
        assert {(row["rank"], row["host"]): row["cost"] for row in table("ranks", "--top", size, file=file)} == {
            (rank, f"node{rank % 3}"): sum(own.values()) for rank, own in enumerate(costs)}
    assert diffs.rows(diffs.diff("all", "all.tar"))["solve"]["before"] == sum(own["solve"] for own in costs)


def test_checks_and_failures_leave_the_output_alone():
    save_counts("job", [{"solve": 1}] * 6)
    save_counts("other", [{"solve": 1}] * 6, job="b2")
    diffs.counts("plain", {"solve": 1})
    some = [f"job/callgrind.out.{rank}" for rank in (0, 3, 4)]
    assert "missing: 1-2, 5" in hotlens("merge", *some, "-o", "some").stderr
    assert "1-2, 5" in findings(report(file="some"))["missing_ranks"]["message"]
    Path("out").write_text("previous")
    before = set(os.listdir())
    for words, status, message in [
            (["some", some[1]], 1, "rank 3 is given twice"), (["some", "some"], 1, "given twice"),
            (["some", "other/callgrind.out.1"], 1, "another job"), (["some", "plain"], 1, "files of no rank"),
            (["some", "--module", "program"], 2, "only --rank"), (["some", "--rank", 5], 1, "no s"),
            (["some", "-o", "out.pb.gz"], 1, "exact counts do not fit pprof")]:
        assert message in hotlens("merge", "-o", "out", *words, status=status).stderr
    full = hotlens("merge", "job", "-o", "out", status=1,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert "cannot write" in full.stderr
    assert set(os.listdir()) == before and Path("out").read_text() == "previous"
    hotlens("merge", "job", "--rank", "1-2", "-o", "out")
    assert [row["rank"] for row in table("ranks", file="out")] == [1, 2] and Path("out.old").read_text() == "previous"


def test_a_lost_process_is_not_forgotten():
    save_counts("job", [{"solve": 1}] * 2)
    Path("job/callgrind.out.9").touch()
    hotlens("merge", "job", "-o", "once")
    hotlens("merge", "once", "-o", "twice")
    assert "holds nothing" in findings(report(file="twice"))["damaged_file"]["message"]


def test_samples_stay_whole_in_a_file_named_tar():
    save_job(waiting_for([5, 9], 10))
    hotlens("merge", "-o", "job.tar")
    assert hotlens("script", "-i", "job.tar").stdout == hotlens("script").stdout != ""


def test_a_killed_merge_leaves_no_draft():
    """The merge waits for ever on its input, a pipe that nobody writes to."""
    os.mkfifo("input")
    with subprocess.Popen([HOTLENS, "merge", "input", "-o", "out"]) as merging:
        try:
            wait_until(lambda: len(os.listdir()) == 2)
        finally:
            merging.kill()
    wait_until(lambda: os.listdir() == ["input"])
