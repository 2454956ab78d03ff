"""Small files that claim or unpack to far too much, and paths in files that lead where they should not."""

import io
import json
import os
import resource
import struct
import tarfile
from pathlib import Path

import perfdata
import pytest
import test_archives
import test_other_tools
from harness import HOTLENS, build, functions, hotlens, run
from tracefiles import message, varint

IS_SANITIZED = b"__asan_init" in Path(HOTLENS).read_bytes()
CHAIN = 15_000


def cap_memory():
    """ASan's own reservations would not fit."""
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))


def samples(**second):
    recording = perfdata.Recording(perfdata.CPU_CLOCK)
    recording.sample(1, [5, 6])
    recording.sample(1, [5, 7], **second)
    return recording


def test_costs_that_add_up_to_too_much_are_refused():
    samples(period=2**64 - 2).save()
    assert sum(row["self"] for row in functions().values()) == 2**64 - 1
    samples(period=2**64 - 1).save()
    Path("counts").write_text(f"events: Ir\nfn=a\n1 {2**63}\nfn=b\n1 {2**63}\n")
    Path("calls").write_text("events: Ir\nfn=a\n1 1\n" + f"cfn=b\ncalls=1 1\n1 {2**63}\n" * 2 + "fn=b\n1 5\n")
    for path in "hotlens.data", "counts", "calls":
        assert "add up to 2^64 or more" in hotlens("report", path, status=1).stderr
    for name in "abcd":
        Path(name).write_text(f"main;{name} {2**62}\n")
    for workers in 1, 2, 4:
        assert "add up to 2^64 or more" in hotlens("merge", "-j", workers, *"abcd", "-o", "all", status=1).stderr


def zstd_of_zeros(start, blocks):
    """Each block is 128 KiB."""
    return (b"\x28\xb5\x2f\xfd\xc0\x58" + struct.pack("<Q", len(start) + (blocks << 17))
            + (len(start) << 3).to_bytes(3, "little") + start
            + b"".join((1 << 20 | 2 | (i == blocks - 1)).to_bytes(4, "little") for i in range(blocks)))


def endless_names():
    test_other_tools.save(samples(), {241: struct.pack("<I", 1) + zstd_of_zeros(varint(2**40), 8000)})
    return Path("hotlens.data").read_bytes()


def endless_records():
    """Pieces of a hardware trace, 4 MiB each and 32 GiB in all."""
    recording = samples()
    head = perfdata.record(71, struct.pack("<Q", 32 << 17) + bytes(32))
    recording.records += [perfdata.record(81, zstd_of_zeros(head, 32))] * 8192
    return recording.bytes()


def pprof(inlined, depth):
    return message((1, message((1, 1), (2, 2))), (2, message((1, b"\1" * depth), (2, 5))),
                   (4, message((1, 1), *[(4, message((1, 1)))] * inlined)), (5, message((1, 1), (2, 3))),
                   *[(6, text) for text in ("", "samples", "count", "f")])


def chain_of_calls():
    return "events: Ir\n" + "".join(f"fn=f{i}\n1 1\ncfn=f{i + 1}\ncalls=1 1\n1 {CHAIN - i}\n" for i in range(CHAIN))


# The exit status, and what the output says.
CLAIMS = {
    "names": (endless_names, 0, "function names is damaged"),
    "compressed records": (endless_records, 1, "over 1000 times their size"),
    "CPU": (lambda: samples(cpu=2**31 - 2).bytes(), 0, "2 samples"),
    "time": (lambda: samples(time=2**63 - 9).bytes(), 0, "2 samples"),
    "stat's CPU": (lambda: "CPU2000000000,5,,cycles,1,100.00,,\nCPU0,6,,cycles,1,100.00,,\n", 0, "11"),
    "name's number": (lambda: "events: Ir\nfn=(4000000000) work\n4000000000 5\n", 0, "work"),
    "chain of calls": (chain_of_calls, 0, "f0"),
    "events": (lambda: "".join(f"a 1 1.0: 1 e{i}:\n\t{i:x} f{i} (m)\n\n" for i in range(5000)), 1, "with -e"),
    "folded depth": (lambda: "a;b 1\n" * 40 + "a;" * 1_100_000 + "b 1\n", 1, "over 1000000 frames"),
    "pprof depth": (lambda: pprof(1, 1_100_000), 1, "over 1000000 frames"),
    "pprof inlining": (lambda: pprof(10_000, 10_000), 1, "over 32 frames for each"),
    "JSON nesting": (lambda: '{"traceEvents":[{"ph":"X","name":"a","ts":1,"args":' + "[" * 10**6, 1, "too deeply"),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_huge_claim_fits_2_gb(name):
    make, status, words = CLAIMS[name]
    data = make()
    Path("input").write_bytes(data if isinstance(data, bytes) else data.encode())
    result = hotlens("report", "input", "--table", "all", status=status, preexec_fn=cap_memory)
    assert words in result.stdout + result.stderr


def test_a_formula_nests_only_so_deep():
    Path("counts").write_text("5,,cycles,1,100.00,,\n")
    Path("limits").write_text(f"# mine\r\nonly | ipc | {'(-' * 500_000} | 1\n")
    assert "line 2: its formula" in hotlens("report", "counts", "--thresholds", "limits", status=2).stderr


@pytest.mark.parametrize("place", ["pipe", "/dev/zero"])
def test_a_path_in_a_file_is_not_waited_on(place):
    os.mkfifo("pipe")
    path = os.path.abspath(place)
    recording = perfdata.Recording(perfdata.CPU_CLOCK)
    for start, name in enumerate([path, f"{Path.cwd()}/jit-7.dump"], 1):
        test_other_tools.add_map(recording, name, start << 12, 0)
        recording.sample(7, [start << 12])
    os.symlink(path, "jit-7.dump")
    os.makedirs("root/tmp")
    os.symlink(path, "root/tmp/perf-7.map")
    test_other_tools.add_map(recording, "//anon", 1 << 16, 0)
    recording.sample(7, [1 << 16])
    recording.save("samples")
    Path("counts").write_text(f"positions: instr line\nevents: Ir\nob={path}\nfl={path}\nfn=work\n0x10 3 5\n")
    Path("pprof").write_bytes(message(
        (1, message((1, 1), (2, 2))), (2, message((1, 1), (2, 5))),
        (3, message((1, 1), (2, 16), (3, 99), (5, 3), (6, 4))),
        (4, message((1, 1), (2, 1), (3, 32))), *[(6, text) for text in ("", "samples", "count", path, "../../x")]))
    for file in ("samples", "counts", "pprof"):
        assert "</html>" in hotlens("report", file, "--format", "html", "--symfs", "root", timeout=60).stdout
    assert "work" in hotlens("annotate", "counts", timeout=60).stdout


@pytest.mark.parametrize("kind", ["split", "link"])
def test_a_binarys_debug_file_is_not_waited_on(kind):
    program = build("known_work.c", "-gsplit-dwarf" if kind == "split" else "-g", "-Wl,--build-id=0x" + "ab" * 20)
    if kind == "link":
        run("objcopy", "--only-keep-debug", program, "work.dwo")
        run("objcopy", "--strip-debug", "--add-gnu-debuglink=work.dwo", program)
    debug_file, = Path().glob("*.dwo")
    debug_file.unlink()
    os.mkfifo(debug_file)
    library = type("Program", (), {"path": program, "build_id": b"\xab" * 20})
    address = next(line for line in run("nm", program).stdout.splitlines() if line.endswith(" main")).split()[0]
    recording = perfdata.Recording(perfdata.CPU_CLOCK)
    recording.start(7, "work", library)
    recording.sample(7, [perfdata.BASE + int(address, 16)])
    assert list(functions(file=recording.save(), timeout=60)) == ["main"]


def test_an_archives_members_are_never_made():
    os.makedirs("inner/here")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, kind in [("../up", tarfile.REGTYPE), (os.path.abspath("absolute"), tarfile.REGTYPE),
                           ("pipe", tarfile.FIFOTYPE), ("link", tarfile.SYMTYPE), ("empty", tarfile.CONTTYPE)]:
            member = tarfile.TarInfo(name)
            member.type, member.size = kind, len(test_archives.COUNTS) * (kind == tarfile.REGTYPE)
            archive.addfile(member, io.BytesIO(test_archives.COUNTS))
    Path("inner/here/input").write_bytes(packed.getvalue())
    output = hotlens("report", "input", "--format", "json", cwd="inner/here", env={**os.environ, "TMPDIR": "."}).stdout
    assert [row["self"] for row in json.loads(output)["tables"]["functions"]] == [140, 60]
    assert [path.name for path in Path().rglob("*") if not path.is_dir()] == ["input"]
