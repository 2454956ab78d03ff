"""Recordings inside compressed files and archives."""

import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from pathlib import Path

import pytest
import tracefiles
from harness import findings, hotlens, report

COUNTS = b"events: Ir\nfn=first\n1 70\nfn=second\n2 30\n"
TRACE = tracefiles.text(tracefiles.random_events(2, 300))
RECORDING = min((Path(__file__).parents[1] / "data").glob("**/*.data")).read_bytes()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def tarred(data):
    out, member = io.BytesIO(), tarfile.TarInfo("folder/trace")
    member.size = len(data)
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def read(data):
    Path("file").write_bytes(data)
    return report(file="file")


def refusal(data):
    Path("file").write_bytes(data)
    return hotlens("report", "file", status=1).stderr


@pytest.mark.parametrize("pack", [
    gzip.compress, zlib.compress, lzma.compress, tracefiles.zstd, tarred,
    lambda data: zipped({"é/": b"", "é/trace": data, "__MACOSX/._trace": b"\0\5\26\7"}),
    lambda data: gzip.compress(data[:20]) + gzip.compress(data[20:]),
    lambda data: lzma.compress(data[:20]) + lzma.compress(data[20:]),
    lambda data: zipped({"trace.gz": gzip.compress(data)})])
def test_a_packed_file_reads_as_the_plain_one(pack):
    for data in (COUNTS, TRACE, RECORDING):
        assert read(pack(data)) == read(data)


def test_members_add_up_and_strangers_are_named():
    document = read(zipped({"one": COUNTS, "two": COUNTS, "README": b"Two runs.\n"}))
    assert document["meta"]["files"] == 2 and document["tables"]["functions"][0]["self"] == 140
    assert "README" in findings(document)["unread_members"]["message"]
    assert "holds no recording" in refusal(zipped({"README": b"Nothing.\n"}))


@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress, lzma.compress, lambda data: zipped({"trace": data})])
def test_a_cut_archive_gives_its_start(pack):
    data = pack(tracefiles.text(tracefiles.random_events(2, 6000)))
    document = read(data[:len(data) * 3 // 4])
    assert "damaged_file" in findings(document) and 1000 < document["meta"]["trace_events"] < 6000


def test_a_wrong_checksum_is_reported():
    data = gzip.compress(TRACE)
    assert "gzip data are damaged" in findings(read(data[:-8] + bytes(4) + data[-4:]))["damaged_file"]["message"]


def test_nesting_has_a_limit():
    data = COUNTS
    for _ in range(4):
        data = gzip.compress(data)
    assert read(data) == read(COUNTS)
    assert "nested more than 4 deep" in refusal(gzip.compress(data))


def test_expansion_has_a_limit_and_nothing_is_left_behind():
    repeated_block = (2**17 << 3 | 2).to_bytes(3, "little") + b"x"
    Path("file").write_bytes(b"\x28\xb5\x2f\xfd\x00\x38" + repeated_block * 4000)
    Path("scratch").mkdir()
    result = hotlens("report", "file", status=1, env={**os.environ, "TMPDIR": "scratch"})
    assert "over 1000 times its size" in result.stderr and not os.listdir("scratch")
