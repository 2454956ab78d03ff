"""Capturing under a launcher: a file for each rank, and never two jobs in one folder."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import zoned
from harness import HOTLENS, build, findings, hotlens, report, run, table
from test_sched_capture import whole_machine

LAUNCHERS = {
    "Open MPI": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"),
    "MVAPICH": ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MPIRUN_ID"),
    "Intel MPI": ("PMI_RANK", "PMI_SIZE", "I_MPI_HYDRA_UUID"),
    "nameless": ("PMI_RANK", "PMI_SIZE", "UNUSED"),
    "PMIx": ("PMIX_RANK", "UNUSED", "PMIX_NAMESPACE"),
    "Slurm": ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID"),
}
MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "--mca", "pml", "ob1", "-n")
needs_mpi = pytest.mark.skipif(not shutil.which("mpicc") or not shutil.which("mpirun"), reason="needs Open MPI")


def as_rank(rank, size=3, job=1, launcher="Slurm"):
    return os.environ | dict(zip(LAUNCHERS[launcher], map(str, (rank, size, job))))


def launch(*arguments, size=3, **job):
    """All ranks at once. Returns what they printed."""
    ranks = [subprocess.Popen([HOTLENS, *(str(word).replace("%r", str(rank)) for word in arguments)], text=True,
                              env=as_rank(rank, size, **job), stderr=subprocess.PIPE) for rank in range(size)]
    printed = "".join(rank.communicate(timeout=120)[1] for rank in ranks)
    assert [rank.returncode for rank in ranks] == [0] * size, printed
    return printed


def ranks_in(path):
    return sorted({row["rank"] for row in table("ranks", file=path)})


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_each_launch_gets_the_folder_to_itself(launcher):
    for job in 1, 2, 3:
        printed = launch("stat", "--", "true", job, size=4, job=job, launcher=launcher)
    assert len(printed.splitlines()) == 1 and "hotlens report hotlens.data" in printed
    for path, job in ("hotlens.data", 3), ("hotlens.data.old", 2):
        files = list(Path(path).glob("rank-*"))
        assert len(files) == 4 and all(f'"true {job}"' in file.read_text() for file in files)
    assert ranks_in("hotlens.data") == [0, 1, 2, 3]
    assert {path.name for path in Path().iterdir()} - {"cache"} == {"hotlens.data", "hotlens.data.old"}


@pytest.mark.parametrize("variables", [{"SLURM_PROCID": "0", "SLURM_NTASKS": "8", "SLURM_JOB_ID": "5"},
                                       {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"},
                                       {"PMI_RANK": "1", "PMI_SIZE": "2", "HOTLENS_RANKS": "no"}])
def test_a_batch_script_or_a_lone_task_is_no_rank(variables):
    assert "Counters" in hotlens("stat", "--", "true", env=os.environ | variables).stderr
    assert Path("hotlens.data").is_file()


def test_a_wrapper_script_is_the_rank_but_a_descendant_of_one_is_not():
    run("sh", "-c", f"{HOTLENS} stat -o outer -- {HOTLENS} stat -q -o inner -- true; true", env=as_rank(1))
    assert ranks_in("outer") == [1] and Path("inner").is_file()


def test_what_is_the_users_stays():
    Path("mine").mkdir()
    Path("mine/rank-0.host.data").write_text("results")
    assert "cannot record to mine" in hotlens("stat", "-o", "mine", "--", "true", env=as_rank(0), status=125).stderr
    launch("stat", "--", "true")
    Path("hotlens.data/notes").write_text("results")
    hotlens("stat", "--", "true", env=as_rank(0, job=2), status=125)
    assert Path("mine/rank-0.host.data").exists() and len(list(Path("hotlens.data").glob("[nr]*"))) == 4


def test_failed_launches_keep_the_last_capture():
    launch("stat", "--", "true")
    for job in 2, 3:
        hotlens("stat", "--", "./absent", env=as_rank(0, job=job), status=127)
    assert ranks_in("hotlens.data.old") == [0, 1, 2]


def test_a_running_job_is_not_pushed_aside():
    with subprocess.Popen([HOTLENS, "stat", "--", "sh", "-c", "echo; cat"], env=as_rank(1), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        for environment in as_rank(0, job=2), os.environ:
            assert "another job" in hotlens("stat", "--", "true", env=environment, status=125).stderr


@pytest.mark.parametrize("command", ["profile", "record", "stat", "count", "trace", "sched"])
def test_ranks_survive_renaming(command):
    assert launch(command, "-q", "--", "true", size=2) == ""
    Path("copies").mkdir()
    for number, file in enumerate(sorted(Path("hotlens.data").glob("rank-*"), reverse=True)):
        shutil.copy(file, f"copies/{number}")
    assert report(file="copies")["meta"]["ranks"] == 2
    assert "only rank 1 on" in hotlens("report", "copies/0").stdout
    assert "rank 1 is given twice" in hotlens("report", "hotlens.data", "copies/0", status=1).stderr


@pytest.mark.parametrize("command", ["record", "stat", "count", "trace", "trace --sample"])
def test_a_rank_that_was_killed_before_it_wrote_is_left_out(command):
    launch(*command.split(), "-q", "--", "true")
    last = next(Path("hotlens.data").glob("rank-2.*"))
    for file in last.iterdir() if last.is_dir() else [last]:
        file.write_bytes(file.read_bytes().partition(b"\n")[0] if command == "stat" else b"")
    for workers in 1, 3:
        hotlens("merge", "-j", workers, "-o", f"merged{workers}", "hotlens.data")
    for path in "hotlens.data", "merged1", "merged3":
        document = report(file=path)
        assert document["meta"]["ranks"] == 2 and last.name in findings(document)["damaged_file"]["message"]


def test_a_rank_whose_share_holds_nothing_does_not_hide_it():
    Path("counts").mkdir()
    Path("counts/callgrind.out.1").write_text("events: Ir\nfn=main\n1 5\ntotals: 5\n")
    Path("counts/callgrind.out.2").touch()
    assert "out.2 holds nothing" in hotlens("merge", "counts", "-o", "merged", env=as_rank(1, 2), status=1).stderr


def test_a_job_with_nothing_written_says_so():
    launch("record", "-q", "--", "true")
    for file in Path("hotlens.data").glob("rank-*"):
        file.write_bytes(b"")
    assert "the file is empty" in hotlens("report", status=1).stderr


@whole_machine
def test_a_job_that_runs_beside_a_whole_machine_capture_is_not_its_job():
    launcher = [shutil.copy(shutil.which("env"), "./mpirun"), "PMI_RANK=1", "PMI_SIZE=2", "sleep", "0.6"]
    with subprocess.Popen([HOTLENS, "sched", "-q", "--", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as capture:
        capture.stdout.readline()
        run(*launcher)
    assert capture.returncode == 0 and not report()["meta"].get("ranks")


def test_counters_add_up_but_wall_times_do_not():
    launch("stat", "--", "sleep", "0.0%r")
    own = [{row["event"]: row["value"] for row in table("counters", "--rank", rank)} for rank in range(3)]
    job = {row["event"]: row["value"] for row in table("counters")}
    assert job["duration_time"] == max(rank["duration_time"] for rank in own)
    faults = next(event for event in job if event.startswith("page-faults"))
    assert job[faults] == sum(rank[faults] for rank in own)
    spread = next(row for row in table("counter_imbalance") if row["event"] == faults)
    assert (spread["min"], spread["max"]) == (min(rank[faults] for rank in own), max(rank[faults] for rank in own))


def test_zones_by_rank():
    program = build("rank_zones.c", f"-I{zoned.harness.ROOT}/include", *zoned.SHARED)
    launch("trace", "--sample", "--", program, "%r0")
    own = [table("zones", "--rank", rank)[0]["self_ns"] for rank in range(3)]
    document = report()
    step = next(row for row in document["tables"]["imbalance"] if row["event"] == "zones")
    assert (step["function"], step["min"], step["max"]) == ("step", min(own), max(own))
    assert step["max_rank"] == own.index(max(own)) and document["tables"]["zones"][0]["count"] == 3
    assert document["meta"]["duration_ns"] == max(row["wall_ns"] for row in document["tables"]["ranks"])


def test_the_trace_variable_gives_each_rank_a_file():
    program = build("rank_zones.c", f"-I{zoned.harness.ROOT}/include", *zoned.SHARED)
    for rank, size in (0, 2), (1, 2), (0, 1):
        run(program, env=as_rank(rank, size) | {"HOTLENS_TRACE": "own"})
    counts = {path.name: table("zones", file=path)[0]["count"] for path in Path().glob("own*")}
    assert counts == {"own.rank-0": 1, "own.rank-1": 1, "own": 1}


@needs_mpi
@pytest.mark.parametrize("is_inside", [True, False])
def test_open_mpi_with_a_planted_straggler(is_inside):
    program = build("mpi_imbalance.c", compiler="mpicc")
    recorder = (HOTLENS, "record", "-F", "2000", "--")
    run(*((*MPIRUN, 3, *recorder) if is_inside else (*recorder, *MPIRUN, 3)), program, 1)
    document = report()
    assert document["meta"]["ranks"] == 3 and findings(document)["straggler"]["message"].startswith("Rank 1 ")
    rows = document["tables"]["imbalance"]
    assert (rows[0]["function"], rows[0]["max_rank"]) == ("solve", 1)
    assert rows[0]["max"] / rows[0]["mean"] == pytest.approx(2, rel=0.25)
    assert any(row["mpi"] and row["function"].endswith("MPI_Barrier") for row in rows)
