"""Recordings that were interrupted, cut or damaged."""

import os
import random
import re
import resource
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import CORPUS, HOTLENS, PERF_NEW, ROOT, build, findings, functions, hotlens, record, report, run, table
from perfdata import Library, Recording
from unprivileged import wait_until

STORED = ROOT / "tests" / "data" / "format-1.data"


def samples_so_far():
    result = hotlens("report", "--table", "events", "--format", "csv", status=None)
    return int(result.stdout.splitlines()[1].split(",")[1]) if result.returncode == 0 else 0


@pytest.fixture
def recording_in_progress():
    command = [HOTLENS, "record", "-q", "--", build("spin.c"), "60000"]
    with subprocess.Popen(command, start_new_session=True) as recorder:
        try:
            wait_until(lambda: samples_so_far() >= 100)
            yield recorder
        finally:
            subprocess.run(["kill", "-KILL", "--", f"-{recorder.pid}"], capture_output=True, check=False)


def test_ctrl_c(recording_in_progress):
    os.killpg(recording_in_progress.pid, signal.SIGINT)
    assert recording_in_progress.wait(60) == -signal.SIGINT
    document = report()
    assert document["meta"]["samples"] >= 100 and "unfinished_recording" not in findings(document)


def test_kill_9_then_a_rebuild(recording_in_progress):
    seen = samples_so_far()
    recording_in_progress.kill()
    recording_in_progress.wait()
    Path("spin").unlink()
    build("spin.c", "-O0")
    document = report()
    assert document["meta"]["samples"] >= seen
    assert "hotlens.data" in findings(document)["unfinished_recording"]["message"]
    assert functions()["heavy"]["inclusive_share"] > 0.9
    for perf in filter(None, [shutil.which("perf"), PERF_NEW]):
        assert len(run(perf, "script", "-F", "tid", "-i", "hotlens.data").stdout.split()) == document["meta"]["samples"]


def check_full_disk(result):
    assert "done" in result.stdout and "cannot write" in result.stderr
    document = report()
    assert document["meta"]["samples"] > 50 and "unfinished_recording" in findings(document)
    assert "damaged_file" not in findings(document) and "heavy" in functions()


def test_file_size_limit():
    result = hotlens("record", "-F", 2000, "--", "sh", "-c", f"{build('spin.c')} 1500; echo done", status=125,
                     env={**os.environ, "HOTLENS_STORE_MB": "0"},
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12000, 12000)))
    check_full_disk(result)


def test_full_disk():
    if run("unshare", "-rm", "true", status=None).returncode:
        pytest.skip("cannot mount a small file system")
    script = (f"mkdir small && mount -t tmpfs -o size=12k none small && {HOTLENS} record -F 2000 -o small/a.data -- "
              f"sh -c '{build('spin.c')} 1500; echo done'; status=$?; cp small/a.data hotlens.data; exit $status")
    check_full_disk(run("unshare", "-rm", "sh", "-c", script, status=125))


def check_answer(data, total):
    """Either an error that says where, or a report that owns up to whatever is missing."""
    Path("bad.data").write_bytes(data)
    result = hotlens("report", "bad.data", "--table", "events", "--format", "csv", status=None)
    told = re.search(r"bad\.data: offset \d+: \w", result.stderr)
    count = sum(int(line.split(",")[1]) for line in result.stdout.splitlines()[1:])
    assert result.returncode in (0, 1) and count <= total and (told or (result.returncode, count) == (0, total))
    return count


def test_cut_file_gives_every_whole_record():
    lib = Library("app", "main")
    recording = Recording()
    recording.start(7, "app", lib)
    for _ in range(10):
        recording.sample(7, [lib["main"]])
    data, size = recording.bytes(), len(recording.records[-1])
    for length in range(0, len(data), 23):
        assert check_answer(data[:length], 10) == max(0, 10 - (len(data) - length + size - 1) // size)


def test_reading_resumes_after_damage():
    lib = Library("app", "main")
    recording = Recording()
    recording.start(7, "app", lib)
    for _ in range(100):
        recording.sample(7, [lib["main"]])
    recording.records[50] = bytes(len(recording.records[50]))
    assert check_answer(recording.bytes(), 100) == 99


def test_damage_to_compressed_samples_is_never_silent():
    record(build("spin.c"), 700)
    data, total = Path("hotlens.data").read_bytes(), table("events")[0]["samples"]
    start, size = struct.unpack_from("<QQ", data, 40)
    expected = hotlens("script", "-F", "time,period,ip").stdout
    generator = random.Random(1)
    assert 0 < check_answer(data[:start + size * 9 // 10], total) < total
    records = [start]
    while records[-1] < start + size:
        records.append(records[-1] + struct.unpack_from("<H", data, records[-1] + 6)[0])
    # At a record's start, the change makes a compressed one pass for another type.
    for at in records[:-1] + [start + generator.randrange(size) for _ in range(25)]:
        Path("bad.data").write_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1:])
        result = hotlens("script", "-F", "time,period,ip", "bad.data")
        assert "bad.data: offset" in result.stderr or result.stdout == expected


@pytest.mark.parametrize("data, cause", [(b"", "empty"), (b"hello, world\n" * 9, "not a recording"),
                                         (b"2ELIFREP" + bytes(200), "big-endian")])
def test_other_files(data, cause):
    Path("bad.data").write_bytes(data)
    assert re.search(rf"bad\.data: offset 0: .*{cause}", hotlens("report", "bad.data", status=1).stderr)


SEEDS = [STORED, *(CORPUS / "perf" / name for name in [
    "hiperf-armv7.data", "simpleperf-arm64-vendor-records.data", "pipe-uprobe-tracing-data.data",
    "x86-lbr-callstack-perf5.4.data", "x86-lost-samples-pebs-perf4.4.data", "x86-zstd-compressed2-perf6.16.data"])]


@pytest.mark.parametrize("seed", SEEDS, ids=[seed.name for seed in SEEDS])
def test_random_damage_never_crashes(seed):
    if not seed.exists():
        pytest.skip("there is no corpus beside the checkout")
    generator = random.Random(seed.name)
    for attempt in range(12):
        data = bytearray(seed.read_bytes())
        for _ in range(generator.choice((1, 10, 100))):
            data[generator.randrange(generator.choice((600, len(data))))] = generator.choice((0, 1, 8, 127, 255))
        Path("bad.data").write_bytes(data)
        command = [["report", "--table", "all"], ["script"], ["export", "--to", "folded"]][attempt % 3]
        assert hotlens(*command, "bad.data", status=None).returncode in (0, 1)


def test_stored_format_1():
    """`spin 200` at 999 Hz on x86-64. perf counts 197 samples in it, and its binaries are not here."""
    document = report(file=STORED)
    assert (document["meta"]["samples"], document["meta"]["complete_stacks"]) == (197, 1)
    assert document["meta"]["cpu_ns"] == pytest.approx(200e6, rel=0.05) and document["meta"]["command"] == "./spin 200"
    rows = functions(file=STORED)
    assert rows["heavy"]["inclusive_share"] == pytest.approx(0.75, abs=0.02)
    assert rows["burn"]["inlined"] and rows["burn"]["file"].endswith("spin.c")


def test_newer_format_is_refused():
    Path("new.data").write_bytes(STORED.read_bytes().replace(b"\1\0\0\0command\0", b"\2\0\0\0command\0"))
    assert "newer hotlens" in hotlens("report", "new.data", status=1).stderr
