"""Stacks are complete by default without frame pointers; those that are not say why, and hold no wrong frame."""

import os
import platform
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, build, record, report, run, share, stacks

# Taken before a test moves XDG_CACHE_HOME, so that Go's runtime is compiled once.
GO_ENVIRONMENT = {**os.environ, "GOFLAGS": "-buildvcs=false"}
FAST = ("-F", "4000")


def complete(file="hotlens.data"):
    return report(file=file)["meta"]["complete_stacks"]


def is_cut(frames):
    return frames[1].startswith("[cut")


def has_calls(frames, *calls):
    """Whether each of `calls` directly calls the next."""
    return any(tuple(frames[i:i + len(calls)]) == calls for i in range(len(frames)))


def stacks_with(function, **options):
    found = [(frames, cost) for frames, cost in stacks(**options) if function in frames]
    assert found, f"no sample in {function}"
    return found


def assert_split_under(depth, function, **options):
    """deep.c: three quarters under heavy(), and every frame in between there once."""
    pairs = stacks_with("spin", **options)
    for frames, _ in pairs:
        caller = "heavy" if "heavy" in frames else "light"
        assert not is_cut(frames) and has_calls(frames, "main", caller, *[function] * depth, "spin"), frames
    assert share(pairs, lambda frames: "heavy" in frames) == pytest.approx(0.75, abs=0.07)


def assert_signal_stacks(**options):
    for frames, _ in stacks_with("spin", **options):
        assert not is_cut(frames) and has_calls(frames, "main", "in_signal") and has_calls(frames, "handler", "spin")


def assert_thread_stacks(**options):
    for frames, _ in stacks_with("spin", **options):
        assert not is_cut(frames) and has_calls(frames, "thread_body", "spin") and "main" not in frames


def assert_goroutine_stacks(leaf, **options):
    pairs = stacks_with(leaf, **options)
    for frames, _ in pairs:
        assert is_cut(frames) or (frames[1].startswith("runtime.goexit") and
                                  has_calls(frames, "main.main.func1", *["main.descend"] * 40, leaf)), frames
    assert share(pairs, is_cut) < 0.1  # the handler of the preemption signal runs on a stack of its own


def build_go(*flags, output="goroutines", **environment):
    run("go", "build", *flags, "-o", output, PROGRAMS / "stacks" / "goroutines.go",
        env={**GO_ENVIRONMENT, **environment})
    return Path(output).resolve()


@pytest.fixture(scope="module")
def situations(tmp_path_factory):
    return build("stacks/situations.c", output=tmp_path_factory.mktemp("stacks") / "situations")


@pytest.mark.parametrize("command", [
    ["/usr/bin/python3", "-c", "import json\nfor _ in range(60): json.loads(json.dumps([{'a': 1}] * 30000))"],
    ["g++", "-O1", "-S", "-o", "/dev/null", PROGRAMS / "stacks" / "templates.cpp"],
    ["sqlite3", ":memory:", "create table t as with recursive c(x) as (select 1 union all select x + 1 from c "
     "limit 700000) select hex(randomblob(8)) h from c; create index i on t(h)"],
], ids=["python3", "g++", "sqlite3"])
def test_debian_programs(command):
    record(*command)
    assert complete() >= 0.99


def share_under_dgemm(core, feature, size):
    if feature not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU lacks {feature}")
    program = build("stacks/dgemm.c", "-lopenblas")
    record(program, size, 1500, env={**os.environ, "OPENBLAS_CORETYPE": core, "OPENBLAS_NUM_THREADS": "1"})
    return share(stacks(), lambda frames: has_calls(frames, "main", "cblas_dgemm"))


@pytest.mark.parametrize("core, feature", [("Haswell", "avx2"), ("Zen", "avx2"), ("SkylakeX", "avx512vl"),
                                           ("ARMV8", "asimd")])
def test_openblas_kernels_without_call_frame_information(core, feature):
    assert share_under_dgemm(core, feature, 600) >= 0.9


def test_untouched_pages_do_not_keep_cutting_stacks():
    """Small matrices leave most of the kernel's 25 KB buffer unused. Stacks are cut until the recorder notices."""
    assert share_under_dgemm("Haswell", "avx2", 64) >= 0.6


def test_split_under_150_frames():
    record(build("stacks/deep.c"), 150, 0, 6000, options=FAST)
    assert_split_under(150, "descend_plainly")


def test_perfs_own_copies_give_the_same_stacks():
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    command = "perf", "record", "-N", "-e", "cpu-clock:u", "-F", "4000", "--call-graph", "dwarf", "-o", "perf.data"
    if run(*command, build("stacks/deep.c"), 150, 0, 6000, status=None).returncode:
        pytest.skip("perf may not record here")
    assert_split_under(150, "descend_plainly", file="perf.data")


def uses_kernel_walk():
    """The ptrace sampler, which stands in where perf events are denied, copies the stack itself."""
    return shutil.which("perf") and not run("perf", "stat", "-e", "cpu-clock:u", "true", status=None).returncode


@pytest.mark.parametrize("mode", ["auto", "fp"])
def test_frame_pointers_go_on_past_the_copy(mode):
    if not uses_kernel_walk():
        pytest.skip("perf events are denied")
    record(build("stacks/deep.c", "-fno-omit-frame-pointer"), 60, 2000, 4000, options=("--call-graph", mode))
    assert share(stacks_with("spin"), is_cut) == 0
    for frames, _ in stacks_with("spin"):
        assert has_calls(frames, "heavy" if "heavy" in frames else "light", *["descend"] * 60, "spin")


@pytest.mark.parametrize("mode, reason", [("fp", "no frame pointer"), ("dwarf,1024", "stack deeper than the copy")])
def test_no_caller_is_made_up_past_the_copy(mode, reason):
    if not uses_kernel_walk():
        pytest.skip("perf events are denied")
    record(build("stacks/deep.c"), 300, 0, 2000, options=("--call-graph", mode))
    for frames, _ in stacks_with("spin"):
        assert frames[1] == f"[cut: {reason}]" and set(frames[2:frames.index("spin")]) == {"descend_plainly"}


def test_signal_handler(situations):
    record(situations, "in_signal", 100)
    assert_signal_stacks()


def test_alternate_signal_stack_is_cut_at_the_interrupted_function(situations):
    record(situations, "on_alternate_stack", 100)
    for frames, _ in stacks_with("spin"):
        assert has_calls(frames, "handler", "spin")
        assert frames[1] == "[cut: callers on another stack]" or has_calls(frames, "main", "on_alternate_stack")


def test_vdso(situations):
    record(situations, "in_vdso", 150)
    assert share(stacks(), lambda frames: has_calls(frames, "main", "in_vdso") and frames[-1] != "in_vdso") > 0.9


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_plt(linker):
    record(build("stacks/situations.c", f"-fuse-ld={linker}"), "in_plt", 300, options=FAST)
    for frames, _ in stacks_with("pthread_getspecific@plt"):
        assert has_calls(frames, "main", "in_plt", "pthread_getspecific@plt")


def test_threads(situations):
    record(situations, "in_threads", 200, options=FAST)
    assert_thread_stacks()


def test_thread_that_has_yet_to_leave_clone(situations):
    if not uses_kernel_walk():
        pytest.skip("perf events are denied")
    options = "-e", "cpu-clock", "-c", "10000", "--call-graph", "dwarf,4096"
    record(situations, "starting_threads", 100, options=options)
    assert share(stacks(), lambda frames: frames[1] in ("[cut: invalid frame]", "[cut: no unwind information]")) == 0


def test_coroutine_ends_at_its_own_entry(situations):
    record(situations, "in_coroutine", 100)
    for frames, _ in stacks_with("spin"):
        assert not is_cut(frames) and frames[2:4] == ["coroutine_body", "spin"]


def test_libraries_that_take_turns_at_one_address(situations):
    for name, size in ("first", 16), ("second", 1024):
        build("stacks/plugin.c", "-shared", "-fPIC", f"-DNAME={name}_work", f"-DSIZE={size}", output=f"{name}.so")
    assert len(set(run(situations, "in_plugins", 20).stdout.split())) == 1
    record(situations, "in_plugins", 300)
    for name in "first", "second":
        for frames, _ in stacks_with(f"{name}_work"):
            assert has_calls(frames, "main", "in_plugins", f"use_{name}", "use_plugin", "plugin_run", f"{name}_work")


def test_exec_gives_the_new_program_its_own_stacks(situations):
    record("sh", "-c", f"i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; exec {situations} in_signal 100")
    assert_signal_stacks()
    assert complete() > 0.95


def test_samples_during_exec_are_true_or_cut(situations):
    record(situations, "executing", 200, options=FAST)
    for frames, _ in stacks_with("executing"):
        assert has_calls(frames, "main", "executing")
    assert all(is_cut(frames) or "executing" in frames for frames, _ in stacks() if "execve" in frames)


def test_generated_code_with_a_frame_pointer(situations):
    record(situations, "in_framed_generated_code", 100)
    for frames, _ in stacks_with("spin"):
        assert has_calls(frames, "main", "in_framed_generated_code", "call_generated")
        assert frames.index("spin") == frames.index("call_generated") + 2


def test_generated_code_without_one_is_not_hung_under_an_outer_frame():
    record(build("stacks/situations.c", "-fno-omit-frame-pointer"), "in_frameless_generated_code", 100)
    for frames, _ in stacks_with("spin"):
        assert frames[1] == "[cut: generated code]" and frames[3] == "spin"


@pytest.mark.parametrize("flags, work, options", [
    ((), "spin", ()),
    ((), "spin", ("--call-graph", "fp")),
    (("-ldflags=-s -w",), "clock", ()),
    (("-buildmode=pie", "-ldflags=-s -w -linkmode=external"), "spin", ()),
], ids=["plain", "fp", "stripped", "pie"])
def test_go(flags, work, options):
    if (options or work == "clock") and not uses_kernel_walk():
        pytest.skip("perf events are denied")
    record(build_go(*flags), work, 300, options=options)
    assert_goroutine_stacks(f"main.{work}")


def test_go_system_stack_is_never_hung_under_a_wrong_caller():
    record(build_go(), "allocate", 400, options=FAST)
    pairs = [(frames, cost) for frames, cost in stacks() if any("runtime.systemstack" in name for name in frames)]
    assert pairs
    for frames, _ in pairs:
        caller = frames[next(i for i, name in enumerate(frames) if "runtime.systemstack" in name) - 1]
        assert caller.startswith(("[cut: ", "runtime."))
        assert not caller.startswith("runtime.goexit")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")
def test_32_bit_program_is_sampled_without_callers():
    Path("loop.s").write_text(".globl _start\n_start: mov $300000000, %ecx\n1: dec %ecx\njnz 1b\n"
                              "mov $1, %eax\nxor %ebx, %ebx\nint $0x80\n")
    run("gcc", "-m32", "-nostdlib", "-static", "loop.s", "-o", "loop")
    if run("sh", "-c", "./loop", status=None).returncode:
        pytest.skip("this kernel runs no 32-bit programs")
    record("./loop")
    assert share(stacks(), lambda frames: frames[-1] == "_start" and len(frames) <= 3) > 0.9
