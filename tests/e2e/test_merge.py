"""Merging, and the report of a job, on files whose costs are known."""

import collections
import itertools
import random
import shutil
import struct
from pathlib import Path

import pytest

import diffs
import perfdata
from harness import findings, hotlens, report, run, stacks, table
from test_ranks import launch

MS = 10**6
NAMES = ("main", "solve", "pack", "refine", "MPI_Barrier", "spin")
FACTS_FEATURE = 240


def tag(rank, size, host="node0", job="a1"):
    return f"{rank} of {size}, job {job}, capture {rank}, on {host}"


def save_rank(path, library, samples, rank_tag, wall_ms=1000):
    """`samples` are (stack, cost) pairs. Every rank has the same pid, as on different hosts."""
    recording = perfdata.Recording(perfdata.CPU_CLOCK)
    recording.start(100, "app", library)
    for frames, cost in samples:
        recording.sample(100, [library[name] for name in frames], cost)
    save_tagged(path, recording, rank_tag, wall_ms)


def save_tagged(path, recording, rank_tag, wall_ms=1000):
    facts = {"rank": rank_tag, "start_ns": perfdata.START, "end_ns": perfdata.START + wall_ms * MS}
    section = struct.pack("<I", 1) + "".join(f"{key}\0{value}\0" for key, value in facts.items()).encode()
    data = bytearray(recording.bytes())
    data[72 + FACTS_FEATURE // 8] |= 1 << FACTS_FEATURE % 8
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(data + struct.pack("<QQ", len(data) + 16, len(section)) + section)


def save_job(costs, folder="hotlens.data", per_host=99, job="a1"):
    """For each rank, the milliseconds in each function. Those in `spin` are inside MPI."""
    library = perfdata.Library("libwork.so", *NAMES)
    for rank, own in enumerate(costs):
        samples = [(["main", "MPI_Barrier", name] if name == "spin" else ["main", name], MS)
                   for name, count in own.items() for _ in range(count)]
        rank_tag = tag(rank, len(costs), f"node{rank // per_host}", job)
        save_rank(f"{folder}/{rank}", library, samples, rank_tag, 900 + rank)


def waiting_for(work, total=900):
    return [{"solve": cost, "spin": total - cost} for cost in work]


def test_the_straggler_is_not_the_rank_with_most_samples():
    save_job([{"solve": 200, "spin": 700}, {"solve": 200, "spin": 690}, {"solve": 600, "refine": 200, "spin": 10},
              {"solve": 200, "spin": 680}])
    hotlens("merge", "-o", "merged")
    for file in "hotlens.data", "merged":
        document = report(file=file)
        assert document["meta"]["duration_ns"] == 903 * MS
        assert findings(document)["straggler"]["message"].startswith("Rank 2 on node0 is the straggler")
        first = document["tables"]["ranks"][0]
        assert [first[key] for key in ("rank", "cost", "work", "mpi")] == [2, 810 * MS, 800 * MS, 10 * MS]
        rows = [[row[key] for key in ("function", "mean", "min", "max", "max_rank", "gain")]
                for row in document["tables"]["imbalance"]]
        assert rows == [["solve", 300 * MS, 200 * MS, 600 * MS, 2, 300 * MS],
                        ["refine", 50 * MS, 0, 200 * MS, 2, 150 * MS],
                        ["MPI_Barrier", 520 * MS, 10 * MS, 700 * MS, 0, None]]
        assert table("events", "--rank", "0,2-3", file=file)[0]["total"] == (900 + 810 + 880) * MS
        assert "none of the ranks" in hotlens("report", file, "--rank", "9", status=1).stderr


@pytest.mark.parametrize("costs, expected", [
    (waiting_for([500, 520, 490, 510]), {}),
    (waiting_for([2, 9, 1, 3], 10), {}),
    (waiting_for([300] * 3) + [{"solve": 295, "spin": 5}], {"straggler": "Rank 3 on node1 keeps the others waiting"}),
    (waiting_for([400, 410, 800, 790, 400, 390]), {"slow_host": "All 2 ranks on node1", "straggler": "Rank 2",
                                                   "imbalance": "solve"})])
def test_findings(costs, expected):
    save_job(costs, per_host=2)
    found = {name: finding["message"] for name, finding in findings(report()).items()
             if name in ("straggler", "slow_host", "imbalance", "missing_ranks")}
    assert found.keys() == expected.keys() and all(found[name].startswith(expected[name]) for name in found)


@pytest.mark.parametrize("seed, size, depth", [(1, 7, 3), (2, 33, 7)])
def test_any_way_of_merging_keeps_every_cost(seed, size, depth):
    """The second is large enough to be written in several pieces."""
    chance = random.Random(seed)
    library = perfdata.Library("libwork.so", *NAMES)
    by_stack, by_rank = collections.Counter(), collections.Counter()
    for rank in range(size):
        own = [(("main", *path), chance.randint(1, MS)) for path in itertools.product(NAMES[1:4], repeat=depth)
               if chance.random() < 0.97]
        save_rank(f"job/{rank}", library, own, tag(rank, size, f"node{rank % 3}"))
        for frames, cost in own:
            by_stack["app", *frames] += cost
            by_rank[rank, f"node{rank % 3}"] += cost
    hotlens("merge", "job", "-j", 1, "-o", "serial")
    hotlens("merge", "job", "-j", 3, "-o", "parallel")
    launch("merge", "job", "-o", "parts")
    assert len(list(Path("parts").glob("rank-*"))) == 3
    assert "missing" not in hotlens("merge", "parts", "-o", "staged").stderr
    for file in "job", "serial", "parallel", "staged":
        assert {tuple(frames): cost for frames, cost in stacks(file=file)} == by_stack
        assert {(row["rank"], row["host"]): row["cost"] for row in table("ranks", file=file)} == by_rank
    if shutil.which("go"):
        tags = run("go", "tool", "pprof", "-symbolize=none", "-unit=ns", "-tags", "-tagfocus=rank=^5$", "serial").stdout
        assert f"rank: Total {by_rank[5, 'node2']}" in tags


def test_ranks_twice_missing_or_of_another_job():
    save_job(waiting_for([1] * 6, 2))
    save_job(waiting_for([1] * 6, 2), "other", job="b2")
    some = [f"hotlens.data/{rank}" for rank in (0, 3, 4)]
    assert "3 of the job's ranks are missing: 1-2, 5" in hotlens("merge", *some, "-o", "some").stderr
    assert "1-2, 5" in findings(report(file="some"))["missing_ranks"]["message"]
    Path("plain").write_text("app;main 1\n")
    for files, message in [(["some", "hotlens.data/3"], "rank 3 is given twice"), (["some", "some"], "given twice"),
                           (["hotlens.data/4", "some"], "rank 4 is given twice"), (["some", "other/1"], "another job"),
                           (["some", "plain"], "files of no rank")]:
        for command in ["report"], ["merge", "-o", "out", "-j", 1], ["merge", "-o", "out", "-j", 2]:
            assert message in hotlens(*command, *files, status=1).stderr
    assert not Path("out").exists()
    hotlens("merge", "hotlens.data", "-o", "hotlens.data/1", status=2)


def test_diff_takes_a_job_as_one_run():
    save_job([{"solve": 100}] * 4, "before")
    save_job([{"solve": 300}] * 4, "after", job="b2")
    solve = diffs.rows(diffs.diff("before", "after"))["solve"]
    assert (solve["before"], solve["after"]) == (400 * MS, 1200 * MS)


def test_totals_are_not_counted_as_samples():
    Path("bytes").write_text("main;f 750001\n")
    assert hotlens("merge", "bytes", "-o", "merged").stderr == "Merged merged: 1 file\n"
