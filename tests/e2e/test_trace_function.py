"""`hotlens trace --function`."""

import os
import random
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness import HOTLENS, ROOT, build, findings, hotlens, report, run, share, stacks
from probed import ENTRIES, SCENES, check_calls, options, paths, zones
from unprivileged import AS_USER


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    build("probes/calls.cpp", output=folder / "calls")
    build("probes/plugin.c", "-shared", "-fPIC", output=folder / "first.so")
    build("probes/plugin.c", "-shared", "-fPIC", "-DVALUE=2", output=folder / "second.so")
    return folder


def trace(folder, scene, *names, more=(), **run_options):
    return hotlens("trace", "-q", "-o", Path("hotlens.data").resolve(), *more, *options(names), "--", folder / "calls",
                   scene, cwd=folder, **run_options)


@pytest.mark.parametrize("scene", SCENES)
def test_every_call_is_a_zone_with_a_whole_stack(folder, scene):
    names, expected = SCENES[scene]
    trace(folder, scene, *names)
    check_calls(expected)


@pytest.mark.parametrize("names", [["leaf"], ["leaf", "both"], ["*@calls"]], ids=" ".join)
def test_stacks_are_the_same_whatever_else_is_traced(folder, names):
    trace(folder, "callers", *names)
    costs = paths("main", "both", "left", "right", "leaf")
    assert {path: cost for path, cost in costs.items() if "leaf" in path} == {
        ("main", "both", "left", "leaf"): 30, ("main", "both", "right", "leaf"): 7}


@pytest.mark.parametrize("clock", ["", "system"])
def test_a_duration_is_the_programs_own_and_weighs_its_stack(folder, clock):
    outside_ns = int(trace(folder, "timed", "burn", "timed", env={**os.environ, "HOTLENS_CLOCK": clock}).stdout)
    times = {name: row["total_ns"] for name, row in zones().items()}
    assert 0.99e8 <= times["burn"] <= 1.01 * outside_ns and times["burn"] <= times["timed"]
    assert 0.99e8 <= paths("timed", "burn", event="call-time")["timed", "burn"] <= 1.01 * outside_ns


@pytest.mark.parametrize("scene, name", [("exceptions", "measure"), ("jumps", "descend")])
def test_a_call_ends_when_it_is_thrown_or_jumped_out_of(folder, scene, name):
    trace(folder, scene, name, "burn")
    assert paths(name, "burn")["burn", ] == 1
    assert "calls_left" not in findings(report())


def test_a_jump_keeps_its_caller_and_a_handler_what_it_interrupted(folder):
    trace(folder, "tail_calls", "ping", "pong")
    assert paths("main", "ping", "pong") == {("main", "ping"): 501, ("main", "ping", "pong"): 501}
    trace(folder, "signals", "leaf")
    assert paths("main", "descend", "on_signal", "leaf") == {("main", "descend", "on_signal", "leaf"): 1}


def test_deep_levels_of_a_recursion_share_a_stack(folder):
    trace(folder, "jumps", "descend")
    assert paths("descend") == {("descend",) * depth: 10 if depth < 8 else 10 * (41 - 7) for depth in range(1, 9)}


def test_an_ordinary_user_can_trace(folder):
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o777)
        for file in HOTLENS, Path(HOTLENS).with_name("libhotlens-probes.so"), folder / "calls":
            shutil.copy(file, public)
        run("./hotlens", "trace", "-q", "--function", "leaf", "./calls", "callers", cwd=public,
            env={**os.environ, "XDG_CACHE_HOME": public}, **AS_USER)
        assert zones(f"{public}/hotlens.data")["leaf"]["count"] == 37


def test_under_signals_each_call_is_recorded_or_counted_as_dropped(folder):
    calls = int(trace(folder, "storm", "leaf").stdout)
    assert zones()["leaf"]["count"] + report()["meta"]["dropped_events"] // 2 == calls


def test_libraries_at_one_address_are_told_apart_and_can_be_chosen(folder):
    trace(folder, "plugins", "plugin_step@second")
    assert paths("plugin_start", "plugin_run") == {("plugin_start",): 2, ("plugin_run",): 2}
    trace(folder, "plugins", "plugin_step")
    rows = report("--table", "functions", "-e", "calls")["tables"]["functions"]
    assert {row["module"]: row["self"] for row in rows if row["function"] == "plugin_step"} == {
        "first.so": 4, "second.so": 4}


def test_a_call_that_a_coroutine_leaves_is_said_to_be_cut(folder):
    trace(folder, "coroutines", "descend", "leaf")
    assert "calls_left" in findings(report())


@pytest.mark.parametrize("flags", [(), ("-no-pie",)], ids=["pie", "fixed"])
def test_awkward_entries(flags):
    hotlens("trace", "-q", "--function", "entry_*", "--", build("probes/entries.c", *flags))
    check_calls({**ENTRIES, "entry_branches": 2})


@pytest.mark.parametrize("seed", range(3))
def test_a_random_call_graph_has_the_stacks_that_its_text_implies(seed):
    rng = random.Random(seed)
    count = 12
    callees = [[rng.randrange(i + 1, count) for _ in range(rng.randint(1, 3))] if i + 1 < count else []
               for i in range(count)]
    Path("graph.c").write_text("".join(
        f"__attribute__((noinline, noclone)) void f{i}(void) {{ volatile char room[{rng.randint(1, 3000)}];"
        f"room[0] = 0;{''.join(f'f{j}();' for j in callees[i])} room[0]++; }}\n" for i in reversed(range(count)))
        + "int main(void) { f0(); }\n")
    run("gcc", ["-O0", "-O2", "-Os"][seed], "graph.c", "-o", "graph")
    traced = {0, *rng.sample(range(count), 5)}
    hotlens("trace", "-q", *options(f"f{i}" for i in traced), "--", "./graph")

    def calls_from(path):
        if path[-1] in traced:
            yield tuple(f"f{i}" for i in path)
        for callee in callees[path[-1]]:
            yield from calls_from([*path, callee])

    assert paths(*(f"f{i}" for i in range(count))) == Counter(calls_from([0]))


def test_samples_keep_their_stacks_through_a_traced_call(folder):
    trace(folder, "timed", "burn", "timed", more=["-F", "5000"])
    event = next(row["event"] for row in report("--table", "events")["tables"]["events"] if "call" not in row["event"])
    burning = [(frames, cost) for frames, cost in stacks("-e", event, "--no-inline") if "burn" in frames]
    assert share(burning, lambda frames: frames[frames.index("burn") - 2:][:2] == ["main", "timed"]) > 0.95
    assert paths("timed", "burn")["timed", "burn"] == 1


def test_calls_nest_with_the_programs_own_zones():
    Path("zoned.c").write_text('#include <hotlens.h>\n'
                               '__attribute__((noinline)) void work(void) { HL_ZONE("inner"); }\n'
                               'int main(void) { HL_ZONE("outer"); work(); work(); }\n')
    run("gcc", "-O2", f"-I{ROOT}/include", "zoned.c", Path(HOTLENS).with_name("libhotlens.a"), "-o", "zoned")
    hotlens("trace", "-q", "--function", "work", "--", "./zoned")
    outer, work, inner = map(zones().get, ("outer", "work", "inner"))
    assert (outer["count"], work["count"], inner["count"]) == (1, 2, 2)
    assert work["self_ns"] == work["total_ns"] - inner["total_ns"]
    assert outer["self_ns"] == outer["total_ns"] - work["total_ns"]


def test_exceptions_work_with_the_unwinder_itself_asked_for():
    hotlens("trace", "-q", "--function", "*", "--", build("probes/calls.cpp", "-static-libgcc", "-static-libstdc++"),
            "exceptions")
    assert zones()["__cxa_throw"]["count"] == 5


def test_a_shell_runs_with_all_its_functions_and_libcs_traced():
    command = ["bash", "-c", "trap 'echo caught' USR1; kill -USR1 $$; echo $(echo a | cat) b; exit 4"]
    assert hotlens("trace", "-q", "--function", "*", "--", *command, status=4).stdout == "caught\na b\n"
    assert zones()["kill"]["count"] == 1


def test_a_function_that_the_loader_chooses_is_traced_in_the_version_that_runs():
    Path("lengths.c").write_text("#include <string.h>\nint main(int n, char **words) {"
                                 "for (int i = 0; i < 50; i++) n += strlen(*words); return !n; }")
    run("gcc", "-O0", "-fno-builtin", "lengths.c", "-o", "lengths")
    hotlens("trace", "-q", "--function", "strlen", "--", "./lengths")
    assert zones()["strlen"]["count"] >= 50 == paths("main")["main", ]


def test_what_cannot_be_traced_is_said(folder):
    trace(folder, "plugins", "no_such", "dlopen")
    notes = findings(report())
    assert "no_such" in notes["no_such_function"]["message"] and "dlopen" in notes["function_not_traced"]["message"]
    trace(folder, "callers", "burn")
    assert "never_called" in findings(report())
    static = build("probes/entries.c", "-static")
    assert "is static" in hotlens("trace", "--function", "main", "--", static, status=125).stderr


def test_killing_hotlens_leaves_the_program_running_and_unpatched(folder):
    native = run(folder / "calls", "serves", input="\n").stdout
    with subprocess.Popen([HOTLENS, "trace", "-q", "--function", "left", "--", folder / "calls", "serves"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() != native
        process.kill()
        process.wait()
        process.stdin.write("\n")
        process.stdin.close()
        assert process.stdout.read() == native


def test_return_addresses_into_v8_are_left_alone():
    program = build("probes/builtins.c", "-O0")
    hotlens("trace", "-q", *options(["callback", "Builtins_*"]), "--", program)
    notes = findings(report())
    assert "V8" in str(notes["function_not_traced"]) and "left out: 1" in notes["calls_from_generated_code"]["message"]
    assert {name: row["count"] for name, row in zones().items()} == {"callback": 2}


def test_a_start_function_ends_at_pthread_exit():
    Path("exits.c").write_text("""#include <pthread.h>
        static void *start(void *result) { pthread_exit(result); }
        int main(void) { pthread_t thread; pthread_create(&thread, 0, start, 0); return pthread_join(thread, 0); }""")
    run("gcc", "exits.c", "-o", "exits")
    hotlens("trace", "-q", "--function", "start@exits", "--", "./exits")
    row, = (row for row in report()["tables"]["zones"] if row["zone"] != "[hotlens]")
    assert (row["zone"], row["count"], row["unmatched_begins"]) == ("start", 1, 0)
