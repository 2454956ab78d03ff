"""The cross-check, and what --deep concludes from hardware counters, on files that the tests make."""

import platform
import random
from pathlib import Path

import pytest

import spedata as spe
from codedata import Recording, assemble
from harness import hotlens, report
from perfdata import Library

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="assembles x86 with the host's tools")

LOOP = ["1: mov (%rdi), %rax", "vfmadd231pd %ymm1, %ymm2, %ymm0", "add $8, %rdi", "jne 1b", "ret"]
LOAD, FMA = 0, 1


def save_topdown(retiring=10, speculation=2, core=5, l1=1, l2=1, dram=1, dtlb=0.5):
    memory = l1 + l2 + dram
    rows = [("Frontend Bound", 100 - retiring - speculation - core - memory), ("Bad Speculation", speculation),
            ("Retiring", retiring), ("Backend Bound", core + memory), ("  Core Bound", core),
            ("  Memory Bound", memory), ("    L1 Bound", l1), ("      DTLB Load", dtlb), ("    L2 Bound", l2),
            ("    DRAM Bound", dram)]
    Path("topdown.txt").write_text("".join(f"{name}  {share:.1f}%\n" for name, share in rows))


def save_samples(at=2, event=None, total=10**5, path="hotlens.data", loop=LOOP):
    code, addresses = assemble(loop)
    recording = Recording(code, "cycles", *filter(None, [event]), precise=True).hit(addresses[at], 100, 10**4)
    recording.hit(addresses[0], 100 if event else 0, total // 100, event=1).save(path)


def save_loads(events, latency):
    library = Library("libwork.so", "first", "second")
    trace = spe.Trace()
    trace.start(100, "work", library)
    trace.op(spe.Op(library["first"], address=1 << 30, events=events, latency=latency), count=50)
    trace.op(spe.Op(library["second"], address=1 << 30, latency=4), count=50)
    trace.save()


def checks(*files):
    return {row["check"]: row for row in report(*files)["tables"].get("cross_check", [])}


@pytest.mark.parametrize("check, save, agreeing, suspect", [
    ("loads", lambda: save_samples(LOAD), {"dram": 50}, "the wrong function"),
    ("fma", lambda: save_samples(FMA), {"retiring": 40, "core": 30}, "frequency scaling"),
    ("l1_refills", lambda: save_samples(event="l1d_cache_refill"), {"l1": 8, "l2": 8}, "L1 port contention"),
    ("last_level_misses", lambda: save_samples(event="ll_cache_miss_rd"), {"dram": 30}, "bandwidth shared with others"),
    ("last_level_misses", lambda: save_loads(spe.DRAM, 300), {"dram": 30}, "bandwidth shared with others"),
    ("mispredictions", lambda: save_samples(event="branch-misses"), {"speculation": 30}, "an untrained predictor"),
    ("tlb_walks", lambda: save_samples(event="dtlb_walk"), {"l1": 25, "dtlb": 20}, "page size"),
    ("tlb_walks", lambda: save_loads(spe.L1_HIT | spe.TLB_WALK, 90), {"l1": 25, "dtlb": 20}, "page size"),
    ("l2_latency", lambda: save_loads(spe.L2_HIT, 14), {"l2": 30}, "where the data really comes from")])
def test_each_row(check, save, agreeing, suspect):
    save()
    assert not checks()
    save_topdown(**agreeing)
    row = checks("topdown.txt")[check]
    assert (row["verdict"], row["suspect"]) == ("agree", None)
    save_topdown()
    row = checks("topdown.txt")[check]
    assert (row["verdict"], row["suspect"]) == ("disagree", suspect)
    assert f"suspect {suspect}" in hotlens("report", "hotlens.data", "topdown.txt").stdout


def test_few_misses_are_not_checked():
    save_samples(event="ll_cache_miss_rd", total=100)
    save_topdown()
    assert not checks("topdown.txt")


@pytest.mark.parametrize("seed", range(6))
def test_a_shallow_tree_can_only_rule_out(seed):
    backend = random.Random(seed).randrange(1, 20) + 30 * (seed % 2)
    save_samples(LOAD)
    Path("topdown.txt").write_text(f"Frontend Bound 10%\nBad Speculation 5%\nRetiring {85 - backend}%\n"
                                   f"Backend Bound {backend}%\n")
    assert [row["verdict"] for row in checks("topdown.txt").values()] == ["disagree"] * (backend < 20)


def test_perf_stat_text():
    save_samples(event="branch-misses")
    counts = {"slots": 5000000, "topdown-retiring": 2000000, "topdown-bad-spec": 1500000, "topdown-fe-bound": 1100000,
              "topdown-be-bound": 400000, "cycles": 1000000, "LLC-load-misses": 9000}
    lines = "".join(f"{count:>18,}      {event}\n" for event, count in counts.items())
    Path("stat.txt").write_text(f" Performance counter stats for './f':\n\n{lines}\n       1.0 seconds time elapsed\n")
    rows = checks("stat.txt")
    assert rows["mispredictions"]["verdict"] == "agree" and "30.0%" in rows["mispredictions"]["evidence"]
    assert rows["last_level_misses"]["verdict"] == "disagree"
    assert "9.0 LLC-load-misses" in rows["last_level_misses"]["evidence"]


@pytest.mark.parametrize("total", ["TOPDOWN.SLOTS", "slots:u", "cpu_core/slots/"])
@pytest.mark.parametrize("speculation, verdict", [(30, "agree"), (2, "disagree")])
def test_perfs_percentages_beside_the_total_of_slots(total, speculation, verdict):
    save_samples(event="branch-misses")
    Path("stat.txt").write_text(f" Performance counter stats for './f':\n\n"
                                f"  5,000,000  {total}  #  {speculation}.0 %  tma_bad_speculation\n"
                                f"      #  {100 - speculation}.0 %  tma_retiring\n\n  1.0 seconds time elapsed\n")
    assert checks("stat.txt")["mispredictions"]["verdict"] == verdict


def investigate(name, event, total, loop):
    Path("hotlens.data/passes").mkdir(parents=True)
    save_samples(LOAD, path="hotlens.data/perf.data", loop=loop)
    save_samples(LOAD, event, total, f"hotlens.data/passes/{name}.data", loop)
    save_topdown(dram=60)
    Path("topdown.txt").rename("hotlens.data/passes/topdown.json")
    Path("hotlens.data/passes/index.ini").write_text(f"[hotlens]\nversion=1\n[topdown]\nreason=a\n[{name}]\nreason=b\n")
    return report()


CHASE = ["1: mov (%rdi), %rdi", "test %rdi, %rdi", "jne 1b", "ret"]


@pytest.mark.parametrize("name, event, total, loop, finding", [
    ("caches", "ll_cache_miss_rd", 5000, CHASE, "cache_misses"),
    ("caches", "l2d_cache_refill", 9000, CHASE, "cache_misses"),
    ("caches", "ll_cache_miss_rd", 5000, LOOP, "memory_bandwidth"),
    ("caches", "ll_cache_miss_rd", 500, CHASE, "hot_line"),
    ("branches", "branch-misses", 20000, CHASE, "branch_mispredictions")])
def test_measured_passes(name, event, total, loop, finding):
    document = investigate(name, event, total, loop)
    top = document["findings"][0]
    assert top["id"] == finding and not document["tables"]["gains"][0]["simulated"]
    assert finding == "hot_line" or f"{total / 1000:.1f} {event} for each 1,000 cycles" in top["evidence"]
    assert [(row["event"], row["total"]) for row in document["tables"]["events"]] == [("cycles", 10**6)]
    assert document["tables"]["cross_check"][0]["verdict"] == "agree"


@pytest.mark.parametrize("body, is_vectorisable", [
    (["addsd (%rdi), %xmm0"], True),
    (["movsd (%rdi), %xmm1", "mulsd %xmm2, %xmm1", "movsd %xmm1, (%rdi)"], True),
    (["add (%rdi), %eax", "mov %eax, (%rsi)"], True),
    (["mulsd %xmm1, %xmm0", "addsd (%rdi), %xmm0"], False),
    (["addsd (%rdi), %xmm0", "movsd %xmm0, (%rdi)"], False),
    (["xor (%rdi), %eax", "imul $16777619, %eax"], False),
    (["mov (%rdi), %eax", "incl (%rsi,%rax,4)"], False),
    (["lock addl $1, (%rdi)"], False),
    (["addpd (%rdi), %xmm0"], False)],
    ids=["sum", "map", "aliased sum", "filter", "running sum", "hash", "histogram", "atomic", "vector"])
def test_only_independent_steps_should_be_vectorised(body, is_vectorisable):
    document = investigate("caches", None, 0, ["1:", *body, "add $8, %rdi", "cmp %rdi, %rdx", "jne 1b", "ret"])
    assert (document["findings"][0]["id"] == "not_vectorised") == is_vectorisable
