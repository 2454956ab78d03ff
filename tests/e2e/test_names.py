"""Names in reports are right whatever has happened to the files, or are absent."""

import http.server
import os
import re
import shutil
import socket
import struct
import threading
from pathlib import Path

import codedata
import pytest
from harness import CORPUS, PROGRAMS, build, functions, hotlens, record, report, run, share, stacks, table
from perfdata import BASE, USER, Recording, padded

TWIN = PROGRAMS / "names" / "twin.c"
CHAIN = ["main", "outer", "middle", "innermost"]


def layers(*flags, **options):
    return build("names/layers.c", TWIN, *flags, **options)


def assert_whole_chain(*arguments, **options):
    assert share(stacks(*arguments, **options), lambda frames: frames[-4:] == CHAIN) > 0.7


def hottest(*arguments, **options):
    return max(table("functions", *arguments, **options), key=lambda row: row["self"])


def empty_the_store():
    shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)


def perf_record(program, *options):
    """A recording that carries no names, of which no store has the files."""
    command = ["perf", "record", "-N", "-e", "cpu-clock:u", "-o", "hotlens.data", *options, "--", program]
    if run(*command, status=None).returncode != 0:
        pytest.skip("this user may not run perf record")


@pytest.mark.parametrize("compiler, linker", [("gcc", "bfd"), ("gcc", "gold"), ("clang", "lld"), ("gcc", "mold")])
def test_inlined_functions_have_rows_of_their_own(compiler, linker):
    record(layers(f"-fuse-ld={linker}", compiler=compiler))
    assert_whole_chain()
    rows = functions()
    assert [rows[name]["inlined"] for name in CHAIN] == [False, False, True, True]
    assert rows["innermost"]["module"] == "layers"
    assert rows["innermost"]["file"] == str(PROGRAMS / "names" / "layers.c")


def test_cxx_names_are_demangled_unless_refused():
    record(layers(compiler="g++"))
    assert {"outer(unsigned long)", "middle(unsigned long)", "innermost(unsigned long)"} <= functions().keys()
    assert "_ZL5outerm" in functions("--no-demangle")


def test_stripped_code_has_one_row_per_function():
    record(layers("-s"))
    rows = table("functions")
    row = max(rows, key=lambda row: row["self"])
    assert re.fullmatch(r"layers\+0x[0-9a-f]+", row["function"])
    assert row["self"] > 0.7 * sum(row["self"] for row in rows)


def test_stripped_code_without_unwind_tables_is_split_at_its_functions():
    program = layers("-fno-asynchronous-unwind-tables", "-Wl,--build-id=none")
    symbols = [line.split() for line in run("nm", "--defined-only", program).stdout.splitlines()]
    starts = {name: int(address, 16) for address, _, name in symbols}
    run("strip", program)
    record(program)
    chain = [f"layers+{starts[name]:#x}" for name in ("main", "outer")]
    assert share(stacks(), lambda frames: frames[-2:] == chain) > 0.7


def test_an_exported_label_does_not_name_the_stripped_code_after_it():
    Path("label.s").write_text('.text\n.globl label\nlabel: ret\n.section .note.GNU-stack,""\n')
    run("gcc", "-O2", "-s", "-rdynamic", "-fno-asynchronous-unwind-tables", "label.s", PROGRAMS / "names" / "layers.c",
        TWIN, "-o", "layers")
    record("./layers")
    assert re.fullmatch(r"layers\+0x[0-9a-f]+", hottest()["function"])


def test_a_stripped_go_program_keeps_its_names():
    Path("main.go").write_text(
        'package main\nimport "time"\nvar sink int\n'
        "//go:noinline\nfunc spin() { for i := 0; i < 1000000; i++ { sink += i } }\n"
        "func main() { for i, start := 0, time.Now(); i < 100 || time.Since(start) < 1e8; i++ { spin() } }\n"
    )
    run("go", "build", "-ldflags=-s -w", "main.go")
    record("./main")
    assert hottest()["function"] == "main.spin"


def test_names_outlive_a_rebuild_a_deletion_and_the_store():
    program = layers()
    record(program)
    layers("-Dinnermost=renamed", "-O1")
    assert_whole_chain()
    empty_the_store()
    assert_whole_chain()
    program.unlink()
    assert_whole_chain()


def test_a_program_that_is_deleted_while_it_runs_is_named():
    program = layers()
    record("sh", "-c", f"exec 3<{program}; rm {program}; exec /proc/self/fd/3 300")
    assert_whole_chain()


def test_the_store_serves_recordings_that_carry_no_names():
    program = layers()
    record(program)
    perf_record(program)
    program.unlink()
    assert hottest()["function"] == "innermost"


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_file_never_lends_its_names(build_id):
    program = layers(f"-Wl,--build-id={build_id}")
    perf_record(program)
    assert hottest()["function"] == "innermost"
    original = Path("root") / program.relative_to("/")
    original.parent.mkdir(parents=True)
    shutil.copy(program, original)
    empty_the_store()

    layers(f"-Wl,--build-id={build_id}", "-Dinnermost=renamed")
    assert not {"renamed", "innermost", "outer"} & functions().keys()
    assert hottest("--symfs", "root")["function"] == "innermost"


def test_foreign_recordings_get_no_names_from_this_machine():
    files = sorted((CORPUS / "perf").glob("pipe-*.data")) + sorted((CORPUS / "perf").glob("x86-*-perf3.*.data"))
    if not files:
        pytest.skip("no corpus")
    for file in files:
        rows = report("--table", "functions", file=file)["tables"].get("functions", [])
        assert {row["function"] for row in rows} <= {"[unknown]"}, file


def in_container(script):
    """A command with its own mounts, pids and /tmp, in which the current folder is still the one outside."""
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "sh", "-ec"]
    if run(*unshare, "mount -t tmpfs none /tmp", status=None).returncode != 0:
        pytest.skip("this user may not make namespaces")
    return [*unshare, f"mount -t tmpfs none /tmp; {script}"]


def test_a_program_that_exists_only_in_a_container_is_named():
    layers()
    record(*in_container("cp layers /tmp/inside; exec /tmp/inside 300"))
    assert hottest()["module"] == "inside"
    assert_whole_chain()


def test_a_container_names_its_generated_code_by_its_own_pid():
    build("names/jit.c")
    record(*in_container("exec ./jit map"))
    assert hottest()["function"] == "generated_second"


def test_a_perf_map_names_generated_code_even_once_it_is_gone():
    pid = hotlens("record", "--", build("names/jit.c"), "map").stdout.strip()
    Path(f"/tmp/perf-{pid}.map").unlink()
    assert hottest()["function"] == "generated_second"


def test_a_jitdump_tells_apart_functions_at_one_address():
    record(build("names/jit.c"), "dump")
    rows = functions()
    assert 2 < rows["generated_second"]["self"] / rows["generated_first"]["self"] < 4.5


def test_the_map_of_an_earlier_process_is_ignored():
    build("names/jit.c")
    stale = "echo 1 7fffffffffffff stale > /tmp/perf-$$.map; touch -d yesterday /tmp/perf-$$.map"
    pid = hotlens("record", "--", "sh", "-c", f"{stale}; exec ./jit unnamed").stdout.strip()
    try:
        assert "stale" not in functions()
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink()


def test_a_later_program_with_the_same_pid_does_not_name_the_earlier_ones_code():
    recording = Recording()
    for name, period in ("earlier", 1), ("later", 2):
        recording.fork(1, 77)
        recording.comm(77, name, is_exec=True)
        recording.add(1, struct.pack("<iiQQQ", 77, 77, BASE, 0x1000, 0) + padded("//anon"), 77, None, USER)
        recording.sample(77, [BASE], period)
        recording.exit(77)
    recording.save()
    Path("root/tmp").mkdir(parents=True)
    Path("root/tmp/perf-77.map").write_text(f"{BASE:x} 10 of_later\n")
    assert {name: row["self"] for name, row in functions("--symfs", "root").items()} == {"[unknown]": 1, "of_later": 2}


def test_the_kernel_is_named_where_it_may_be_sampled():
    record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=60")
    kernel = [row for row in table("functions") if "kernel" in row["module"]]
    listed = Path("/proc/kallsyms").read_text()
    if not kernel or listed.startswith("0" * 16 + " T"):
        pytest.skip("the kernel is off limits to this user")
    assert f" {max(kernel, key=lambda row: row['self'])['function']}\n" in listed


@pytest.fixture
def server_at(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    return lambda port: monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")


def test_debuginfod_is_asked_only_for_hot_modules(server_at):
    whole = layers(output="whole")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", whole).stdout)[1]
    run("strip", whole, "-o", "layers")
    served = Path("buildid") / build_id / "debuginfo"
    served.parent.mkdir(parents=True)
    whole.rename(served)
    run("gcc", "-shared", "-s", "-fPIC", "-Wl,--build-id=0xc01dc01d", TWIN, "-o", "cold.so")
    record("env", "LD_PRELOAD=./cold.so", "./layers")
    assert "innermost" not in functions()

    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            server_at(server.server_port)
            assert_whole_chain()
        finally:
            server.shutdown()
    assert f"/{served}" in asked
    assert not any("c01dc01d" in path for path in asked)


def test_a_silent_debuginfod_server_is_given_up(server_at, monkeypatch):
    record(layers("-s"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server_at(silent.getsockname()[1])
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
        assert hottest()["module"] == "layers"


def test_large_dwarf_is_read_once_for_an_address():
    program = layers("-g")
    run("objcopy", "--dump-section", ".debug_info=info", program)
    padded_info = Path("info").read_bytes() + bytes(4 << 20)

    def set_info(contents):
        Path("info").write_bytes(contents)
        run("objcopy", "--update-section", ".debug_info=info", program)
    set_info(padded_info)
    perf_record(program)
    first = functions()
    assert first["innermost"]["inlined"]

    set_info(bytes(len(padded_info)))
    assert functions() == first
    empty_the_store()
    assert "innermost" not in functions()


def test_kept_answers_yield_to_symbols_that_are_installed_later():
    Path("mixed.c").write_text("""int described(void) { return 1; }
        __asm__(".type bare,%function; bare: .cfi_startproc; nop; nop; .cfi_endproc; .size bare,.-bare;"
                ".section .debug_info; .subsection 1; .zero 4 << 20; .text");""")
    run("gcc", "-g", "-shared", "-nostdlib", "-Wl,--build-id", "mixed.c", "-o", "mixed.so")
    code = codedata.Code("mixed.so")
    codedata.Recording(code).hit(code.instructions("bare")[0][0]).save()
    run("objcopy", "--only-keep-debug", "mixed.so", "symbols")
    run("strip", "--keep-section=.debug_*", "mixed.so")
    assert "bare" not in functions()
    os.renames("symbols", Path(os.environ["XDG_CACHE_HOME"], "debuginfod_client", code.build_id.hex(), "debuginfo"))
    assert "bare" in functions()
