"""Every command against every way of being interrupted, at seeded moments. FAULT_ROUNDS=20 runs it at length."""

import collections
import os
import random
import re
import resource
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

import harness
import zoned
from unprivileged import AS_USER, NOBODY

ROUNDS = int(os.environ.get("FAULT_ROUNDS", "0"))
PREVIOUS = (harness.ROOT / "tests" / "data" / "format-1.data").read_bytes()
PROGRAM = ["churn", "8", "1000"]
CAPTURES = ["profile", "record", "record --off-cpu", "record --sampler ptrace", "stat", "mem", "sched", "count",
            "count -o out.%p", "trace", "trace --sample", "trace --function step", "profile --deep", "diff"]
READERS = ["report", "report --format html", "script", "annotate", "diff hotlens.data hotlens.data",
           "diff --folded hotlens.data hotlens.data", "export --to folded", "export --to sqlite", "export --to pprof"]
STEPPED = ["record", "stat", "count", "trace --sample"]
STEPPED += ["record --sampler ptrace", "count -o out.%p", "trace --sched", "profile --deep"] if ROUNDS else []
STEPPED_RANKS = ["stat", "count", "trace --sample"]
FILE_CALLS = "trace=/^(openat|write|pwrite64|f?truncate|(rename|mkdir|unlink)(at)?|renameat2|rmdir)$"
SIGNALS = {"ctrl-c": (os.killpg, signal.SIGINT), "term": (os.kill, signal.SIGTERM), "kill": (os.kill, signal.SIGKILL)}
NOTHING_YET = "stat was stopped before it wrote|the folder holds no files|trace.zones: offset 0: the file is empty"
FAULTS = [*SIGNALS, "closed pipe", "size limit", "full disk"]
# 1 and -13 are diff's, which hands on no program's status.
STATUSES = {None: (0,), "ctrl-c": (0, 1, -2, 130), "term": (0, -15, 143), "kill": (0, -9), "closed pipe": (0, -13),
            "size limit": (0, 1, 125), "full disk": (0, 1, 125)}


@pytest.fixture(scope="module")
def tools():
    """A folder that any user can enter, with hotlens, its libraries and the program."""
    with tempfile.TemporaryDirectory(prefix="hotlens-programs-") as folder:
        Path(folder).chmod(0o755)
        for path in [harness.HOTLENS, *zoned.LIBRARIES.glob("libhotlens*.so*")]:
            shutil.copy(path, folder)
        harness.build("churn.c", f"-I{harness.ROOT}/include", *zoned.SHARED[:1], f"-Wl,-rpath,{folder}", "-lhotlens",
                      output=Path(folder) / "churn")
        yield Path(folder)


class Trial:
    """One run of hotlens, in a folder of its own that has an earlier recording in out/."""

    def __init__(self, folder, tools, user):
        self.folder, self.user = Path(folder), user
        for name in ("out", "tmp", "cache"):
            (self.folder / name).mkdir()
        (self.folder / "out/hotlens.data").write_bytes(PREVIOUS)
        (self.folder / "out/hotlens.data").chmod(0o600)
        for path in [self.folder, *self.folder.rglob("*")] if user else []:
            os.chown(path, NOBODY, NOBODY)
        self.environment = {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}", "TMPDIR": f"{folder}/tmp",
                            "XDG_CACHE_HOME": f"{folder}/cache", "CHURN_LOG": f"{folder}/log"}

    def on_small_disk(self, command, room):
        """The files are copied out afterwards, since the file system goes with its namespace."""
        as_user = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups" if self.user else ""
        script = (f'mv ../out ../real && mkdir ../out && mount -t tmpfs -o size={len(PREVIOUS) + room} none ../out && '
                  f'cd ../out && mv ../real/* . && {as_user} "$@"; status=$?; cp -a . ../real; cd ..; '
                  'umount -l out; rmdir out; mv real out; exit $status')
        return ["unshare", "-m", "sh", "-c", script, "sh", *command]

    def run(self, command, fault=None, moment=0, room=0):
        """Returns once hotlens and all that it started have ended: each of them holds the lifeline open."""
        lifeline, held = os.pipe()
        options = dict(self.user)
        if fault == "full disk":
            command, options = self.on_small_disk(command, room), {}
        if fault == "size limit":
            options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        started = time.monotonic()
        with subprocess.Popen(command, cwd=self.folder / "out", env=self.environment, start_new_session=True, umask=0,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                              pass_fds=[held], **options) as process:
            os.close(held)
            try:
                time.sleep(moment)
                if fault in SIGNALS:
                    SIGNALS[fault][0](process.pid, SIGNALS[fault][1])
                if fault == "closed pipe":
                    process.stdout.close()
                    process.stderr.close()
                    process.wait(60)
                self.messages = "" if fault == "closed pipe" else process.communicate(timeout=60)[1].decode()
                assert select.select([lifeline], [], [], 60)[0], "a process is left"
            except (subprocess.TimeoutExpired, AssertionError):
                os.killpg(process.pid, signal.SIGKILL)
                raise
            finally:
                os.close(lifeline)
        self.status, self.seconds = process.returncode, time.monotonic() - started

    def check_files(self):
        out = self.folder / "out"
        assert not list((self.folder / "tmp").iterdir()) and not list(Path("/dev/shm").glob("*hotlens*"))
        kept = [path for path in out.glob("hotlens.data*") if path.is_file() and path.read_bytes() == PREVIOUS]
        assert kept, "the previous recording is lost"
        written = sorted(set(out.iterdir()) - set(kept))
        for path in written:
            assert path.name == "hotlens.data" or path.name.startswith("out."), f"{path.name} is left"
            assert not path.stat().st_mode & 0o077, f"others can read {path.name}"
        return written

    def check_capture(self, fault):
        log = (self.folder / "log").read_text() if (self.folder / "log").exists() else ""
        assert "!" not in log, "the program went wrong"
        if fault not in ("ctrl-c", "term") and not self.ends_runs:
            assert log.count("<") == log.count(">"), "the program did not run to its end"
        is_expected = self.status in STATUSES[fault]
        assert is_expected, f"status {self.status}: {self.messages}"
        for path in self.check_files():
            # An empty file only reserves the name, and the next run does not take it for a recording.
            if path.is_dir() or path.stat().st_size:
                result = harness.hotlens("report", path, status=None)
                assert result.returncode == 0 or (fault and re.search(NOTHING_YET, result.stderr)), result.stderr


def command_of(name, program):
    return ["hotlens", *(["diff", "--runs", "1", "--run", " ".join(program), " ".join(program)] if name == "diff" else
                         [*name.split(), "--", *program])]


def capture(tools, name, user, fault=None, **details):
    with tempfile.TemporaryDirectory(prefix="hotlens-trial-") as folder:
        trial = Trial(folder, tools, user)
        trial.ends_runs = name == "profile --deep" and fault == "kill"
        print(name, "as a user" if user else "", fault, details)
        trial.run(command_of(name, PROGRAM), fault, **details)
        if not fault and trial.status == 125 and name == "mem":
            trial.check_files()
            pytest.skip(trial.messages)
        trial.check_capture(fault)
        return trial.seconds


@pytest.mark.parametrize("name", CAPTURES)
def test_captures(tools, name):
    generator = random.Random(f"{name} {ROUNDS}")
    can_mount = AS_USER and harness.run("unshare", "-m", "true", status=None).returncode == 0
    faults = FAULTS if can_mount else FAULTS[:-1]
    seconds = capture(tools, name, generator.choice([{}, AS_USER]))
    failures = []
    for fault in faults * ROUNDS or ["kill", generator.choice(faults)]:
        # Half of the moments crowd towards the start, where each millisecond is another state.
        moment = generator.choice([0.001 * (seconds / 0.001) ** generator.random(), generator.uniform(0, seconds)])
        details = {"moment": moment} if fault in FAULTS[:4] else {"room": int(2 ** generator.uniform(6, 17))}
        user = generator.choice([{}, AS_USER])
        try:
            capture(tools, name, user, fault, **details)
        except AssertionError as failure:
            failures.append(f"{fault} {details} {'as a user' if user else ''}: {str(failure)[:400]}")
    assert not failures, "\n".join(failures)


def capture_under_strace(tools, name, is_rank, *options, fault=None):
    """Returns what strace wrote. A rank joins a job whose other rank has finished."""
    command = command_of(name, ["churn", "1", "0"])
    with tempfile.TemporaryDirectory(prefix="hotlens-trial-") as folder:
        trial = Trial(folder, tools, {})
        trial.ends_runs = name == "profile --deep"
        trial.environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"  # it uses ptrace
        if is_rank:
            trial.environment |= {"PMI_RANK": "0", "PMI_SIZE": "2", "PMI_JOBID": "1"}
            trial.run(command)
            trial.environment["PMI_RANK"] = "1"
        print(name, "as a rank" if is_rank else "", *options)
        trial.run(["strace", "-y", "-s", "0", "-o", f"{folder}/calls", *options, *command])
        trial.check_capture(fault)
        data = trial.folder / "out/hotlens.data"
        if is_rank:
            harness.hotlens("report", data)
        # Taking the mark off is a count's last change, so one that was killed earlier must not pass for whole.
        elif name == "count" and trial.status and (
                data.is_dir() or (data.is_file() and data.read_bytes() not in (b"", PREVIOUS))):
            assert {"unfinished_count", "damaged_file"} & set(harness.findings(harness.report(file=data)))
        return (trial.folder / "calls").read_text()


@pytest.mark.parametrize("name, is_rank",
                         [(name, False) for name in STEPPED] + [(name, True) for name in STEPPED_RANKS])
def test_a_signal_before_each_change_to_the_files(tools, name, is_rank):
    """Most of these states last microseconds, so a random moment seldom meets them."""
    seen, steps = collections.Counter(), []
    for call, rest in re.findall(r"^(\w+)\((.*)", capture_under_strace(tools, name, is_rank, "-e", FILE_CALLS), re.M):
        seen[call] += 1
        if re.search(r"hotlens\.data|out\.\d", rest) and (call != "openat" or "O_CREAT" in rest):
            steps.append((call, seen[call]))
    assert len(steps) >= 4
    for fault in ["kill", "term"] if ROUNDS else ["kill"]:
        for call, number in steps:
            injection = f"inject={call}:signal={SIGNALS[fault][1].name}:when={number}"
            capture_under_strace(tools, name, is_rank, "-e", call, "-e", injection, fault=fault)


def test_a_run_that_wrote_nothing_does_not_push_out_the_last_recording():
    Path("hotlens.data.old").write_bytes(PREVIOUS)
    Path("hotlens.data").mkdir()
    Path("hotlens.data/trace.zones").touch()
    harness.record("true")
    assert Path("hotlens.data.old").read_bytes() == PREVIOUS


def test_a_recording_whose_table_was_being_moved_keeps_its_facts():
    harness.record(harness.build("spin.c"), 20)
    whole = harness.report()
    with open("hotlens.data", "r+b") as file:
        file.seek(72)  # the header's 256 feature bits
        file.write(bytes(32))
    killed = harness.report()
    assert killed["meta"]["command"] == whole["meta"]["command"] and "spin" in whole["meta"]["command"]
    assert set(harness.findings(killed)) - set(harness.findings(whole)) == {"unfinished_recording"}


def test_a_count_with_an_unwritten_file_opens():
    Path("counts").mkdir()
    Path("counts/callgrind.out.1").write_text("events: Ir\nfn=main\n1 5\ntotals: 5\n")
    Path("counts/callgrind.out.2").touch()
    assert "out.2 holds nothing" in harness.findings(harness.report(file="counts"))["damaged_file"]["message"]


@pytest.mark.parametrize("name", READERS)
def test_readers(tools, name):
    command = ["hotlens", *name.split()]
    if name == "annotate":
        harness.record(harness.build("spin.c"), 100)
        command.append(Path("hotlens.data").resolve())
    with tempfile.TemporaryDirectory(prefix="hotlens-trial-") as folder:
        trial = Trial(folder, tools, {})
        trial.run([*command, "-o", "out.put"], "size limit", room=10)
        assert trial.status == 1 and "hotlens: " in trial.messages
        trial.check_files()
        trial.run([*command, "-o", "out.put"])
        assert trial.status == 0 and trial.check_files(), trial.messages
        generator, seconds = random.Random(name), trial.seconds
        for fault in list(SIGNALS) * ROUNDS or ["kill"]:
            trial.run([*command, "-o", "out.put"], fault, moment=generator.uniform(0, seconds))
            trial.check_files()
        options = {"cwd": trial.folder / "out", "env": trial.environment, "capture_output": False,
                   "stderr": subprocess.PIPE}
        with open("/dev/full", "w") as full:
            assert "No space left" in harness.run(*command, stdout=full, status=1, **options).stderr
        unread, pipe = os.pipe()
        os.close(unread)
        assert not harness.run(*command, stdout=pipe, status=-signal.SIGPIPE, **options).stderr
        os.close(pipe)
        trial.check_files()
