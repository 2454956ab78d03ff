"""`merge`: its time and memory for 100 and for 1,000 ranks, beside pprof's own merging."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import workloads
from ..measure import ENVIRONMENT, HOTLENS, cost_of, meta_of, output_of, race
from ..table import Row, against, duration, size

RANKS = 1000
FEW = 100
PROGRAM = ["/usr/bin/python3", "-S", "-c", "sorted(str(n * n) for n in range(40000))"]


def record_job(destination: Path) -> None:
    """Each rank is a real run, with the variables that Slurm would give it, and is exported for pprof too."""
    folder = Path("ranks")
    (folder / "pprof").mkdir(parents=True)

    def record(rank: int) -> None:
        launcher = {"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": str(RANKS), "SLURM_JOB_ID": "1"}
        output_of([HOTLENS, "record", "-q", "-F", "10000", "-o", folder / "job", "--", *PROGRAM],
                  env=ENVIRONMENT | launcher)
        own = next((folder / "job").glob(f"rank-{rank}.*"))
        output_of([HOTLENS, "export", own, "--to", "pprof", "-o", folder / "pprof" / f"{rank}.pb.gz"])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, range(RANKS)))
    shutil.move(folder, destination)


def rows() -> Iterator[Row]:
    inputs = workloads.cached("ranks", record_job)
    job = inputs / "job"
    first = [path for rank in range(FEW) for path in job.glob(f"rank-{rank}.*")]
    few, all_ranks, parallel, report = race(
        [HOTLENS, "merge", "-j", "1", "-o", "few", *first], [HOTLENS, "merge", "-j", "1", "-o", "all", job],
        [HOTLENS, "merge", "-o", "parallel", job], [HOTLENS, "report", job])
    samples = [meta_of(path)["samples"] for path in (job, Path("all"), Path("parallel"))]
    growth = all_ranks.seconds / few.seconds
    yield Row(f"`merge -j 1` of {RANKS:,} ranks, against {FEW}", duration(all_ranks.seconds),
              f"{FEW} ranks: {duration(few.seconds)}", growth, "at most 11x", growth <= 11 and len(set(samples)) == 1)
    growth = all_ranks.peak_bytes / few.peak_bytes
    yield Row("its peak memory", size(all_ranks.peak_bytes), f"{FEW} ranks: {size(few.peak_bytes)}", growth,
              "at most 3x", growth <= 3)
    yield Row(f"`merge` of them on all CPUs ({samples[0]:,} samples)", duration(parallel.seconds))
    yield Row("`report` of the folder itself", f"{duration(report.seconds)}, {size(report.peak_bytes)}")
    few, all_ranks = race([HOTLENS, "merge", "-o", "few.tar", *first], [HOTLENS, "merge", "-o", "all.tar", job])
    growth = all_ranks.seconds / few.seconds
    yield Row(f"`merge` of them into a tar file, against {FEW}",
              f"{duration(all_ranks.seconds)}, {size(all_ranks.peak_bytes)}",
              f"{FEW} ranks: {duration(few.seconds)}, {size(few.peak_bytes)}", growth, "at most 11x",
              growth <= 11 and meta_of(Path("all.tar"))["samples"] == samples[0])
    if shutil.which("go"):
        exported = sorted((inputs / "pprof").iterdir())
        ours = cost_of([HOTLENS, "merge", "-o", "again", *exported])
        theirs = cost_of(["go", "tool", "pprof", "-proto", "-symbolize=none", "-output", "theirs", *exported])
        work = f"`merge` of {RANKS:,} pprof files"
        yield against(work, ours.seconds, "pprof -proto", theirs.seconds, 2)
        yield against("its peak memory", ours.peak_bytes, "pprof -proto", theirs.peak_bytes, 2, size)
