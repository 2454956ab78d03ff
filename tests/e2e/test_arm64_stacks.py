"""Stacks on AArch64, on a CPU that signs return addresses. One boot serves every test."""

import re

import pytest
from guest import HOTLENS_ARM64, Guest, sysroot
from harness import PROGRAMS, ROOT, run, share, stacks
from test_stacks import (assert_goroutine_stacks, assert_signal_stacks, assert_split_under, assert_thread_stacks,
                         build_go, has_calls, is_cut, stacks_with)

pytestmark = pytest.mark.guest

SIGNED = "-mbranch-protection=pac-ret"
STEPPED = {
    "shapes_lazy": [SIGNED, "-Wl,-z,lazy"],
    "shapes_framed": [SIGNED + "+b-key+leaf", "-static", "-fno-omit-frame-pointer"],
    "shapes_untabled": [SIGNED, "-static", "-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"],
}
RECORDED = {
    "deep": "-F 9000 -- deep 150 0 150",
    "deep_framed": "--call-graph fp -- deep_framed 60 2000 30",
    "signal": "-- situations in_signal 20",
    "vdso": "-- situations in_vdso 20",
    "threads": "-- situations in_threads 20",
    "coroutine": "-- situations in_coroutine 20",
    "generated": "-- situations_framed in_framed_generated_code 20",
    "dgemm": "-- dgemm 128 60",
    "go": "-- goroutines spin 40",
}


def build_stepper(guest, folder):
    """tests/unit/unwind/stepping.c, which checks the stack at every instruction of a command."""
    libraries = [HOTLENS_ARM64.with_name(f"lib{part}.a") for part in ("unwind", "symbols", "base")]
    libraries += [f"-l:{name}" for name in re.findall(r"\[(lib.+)\]", run("readelf", "-d", HOTLENS_ARM64).stdout)]
    headers = [ROOT / "src", ROOT / "tests" / "unit", sysroot() / "usr/include/glib-2.0",
               sysroot() / "usr/lib/aarch64-linux-gnu/glib-2.0/include"]
    run("aarch64-linux-gnu-gcc", f"--sysroot={sysroot()}", "-O2", "-D_GNU_SOURCE", '-DSOURCE_DIR=""',
        *(f"-I{path}" for path in headers), ROOT / "tests/unit/unwind/stepping.c", *libraries,
        "-lcmocka", "-o", folder / "stepper")
    guest.add(folder / "stepper", "usr/bin/stepper")


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm64_stacks")
    guest = Guest(folder)
    build_stepper(guest, folder)
    for name, flags in STEPPED.items():
        guest.build("stacks/shapes.c", PROGRAMS / "stacks" / "bare.S", *flags, output=name)
    guest.build("stacks/deep.c", SIGNED)
    guest.build("stacks/deep.c", SIGNED, "-fno-omit-frame-pointer", output="deep_framed")
    guest.build("stacks/situations.c", SIGNED)
    guest.build("stacks/situations.c", SIGNED, "-fno-omit-frame-pointer", output="situations_framed")
    guest.build("stacks/dgemm.c", SIGNED, "-lopenblas")
    guest.add(build_go("-ldflags=-s -w", output=folder / "goroutines", GOARCH="arm64"), "usr/bin/goroutines")
    lines = ["export OPENBLAS_NUM_THREADS=1 OPENBLAS_CORETYPE=NEOVERSEN1", "grep -q paca /proc/cpuinfo"]
    lines += [f"stepper /usr/bin/{name} >{name}.txt || true" for name in STEPPED]
    lines += [f"hotlens record -q -o {name}.data {arguments}" for name, arguments in RECORDED.items()]
    guest.run("\n".join(lines), cpu="max,pauth-impdef=on")  # QEMU's own signatures are far quicker than Arm's
    return guest


def stepped(guest, name):
    text = (guest.files / f"{name}.txt").read_text()
    counts = {key: int(value) for key, value in re.findall(r"(steps|wrong|cut|carried) (\d+)\b", text)}
    assert counts["steps"] > 1000 and counts["wrong"] == 0, text
    return counts


def test_every_instruction_of_a_lazily_bound_program(guest):
    assert stepped(guest, "shapes_lazy")["cut"] == 0


def test_every_instruction_with_frame_pointers(guest):
    counts = stepped(guest, "shapes_framed")
    assert counts["cut"] == 0 and counts["carried"] > 1000


def test_every_instruction_without_tables(guest):
    assert stepped(guest, "shapes_untabled")["cut"] < 30  # a frame whose size is loaded into a register is not followed


def test_split_under_150_frames(guest):
    assert_split_under(150, "descend_plainly", file=guest.files / "deep.data")


def test_frame_pointers_go_on_past_the_copy(guest):
    for frames, _ in stacks_with("spin", file=guest.files / "deep_framed.data"):
        assert has_calls(frames, "main", "heavy" if "heavy" in frames else "light", *["descend"] * 60, "spin")


def test_signal_handler(guest):
    assert_signal_stacks(file=guest.files / "signal.data")


def test_vdso(guest):
    pairs = stacks(file=guest.files / "vdso.data")
    assert share(pairs, lambda frames: has_calls(frames, "main", "in_vdso")) > 0.8
    assert share(pairs, lambda frames: has_calls(frames, "main", "in_vdso") and frames[-1] != "in_vdso") > 0.5


def test_threads(guest):
    assert_thread_stacks(file=guest.files / "threads.data")


def test_coroutine(guest):
    for frames, _ in stacks_with("spin", file=guest.files / "coroutine.data"):
        assert not is_cut(frames) and frames[2:4] == ["coroutine_body", "spin"]


def test_generated_code(guest):
    for frames, _ in stacks_with("spin", file=guest.files / "generated.data"):
        assert has_calls(frames, "main", "in_framed_generated_code", "call_generated")


def test_openblas(guest):
    pairs = stacks(file=guest.files / "dgemm.data")
    assert share(pairs, is_cut) < 0.05
    assert share(pairs, lambda frames: has_calls(frames, "main", "cblas_dgemm")) > 0.8


def test_go(guest):
    assert_goroutine_stacks("main.spin", file=guest.files / "go.data")
