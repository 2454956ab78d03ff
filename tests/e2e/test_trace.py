"""libhotlens and hotlens trace: every zone that a program records is in the file, or counted as dropped."""

import csv
import os
import select
import signal
import subprocess
import tempfile
import zlib
from pathlib import Path

import pytest
from harness import HOTLENS, ROOT, build, findings, hotlens, report, run, table
from unprivileged import wait_until
from zoned import LIBRARIES, SHARED, STATIC, counts, paths, trace, zones

KINDS = {"kinds": 5, "made 0": 3, "made 1": 2, "mark 2": 5, "mark 70000": 5, "job": 5, "on gpu": 5}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return build("zone_cases.c", *SHARED, output=tmp_path_factory.mktemp("zones") / "cases")


def alone(*command, file="hotlens.data", status=0, **variables):
    return run(*command, env={**os.environ, "HOTLENS_TRACE": file, **variables}, status=status)


def dropped():
    return report()["meta"]["dropped_events"]


def check_kinds(file="hotlens.data"):
    assert counts(file) == KINDS
    assert zones(file)["on gpu"]["total_ns"] == 5 * 1234
    assert paths(file)["kinds;made 1;mark 2;mark 70000"] == 2
    document = report(file=file)
    tables = document["tables"]
    assert {row["value"]: row["total"] for row in tables["zone_values"]} == {"bytes": 4 * 2**40 - 1000, "mark 151": 50}
    assert [(row["gauge"], row["min"], row["max"]) for row in tables["gauges"]] == [("level", -2.5, 7)]
    assert document["meta"]["frames"] == 5
    assert not [finding for finding in document["findings"] if finding["severity"] != "info"]


def test_every_kind_of_event_arrives(cases):
    result = hotlens("trace", "--", cases, "kinds")
    assert "made 0" in result.stderr and result.stdout == ""
    check_kinds()
    assert Path("hotlens.data").stat().st_mode & 0o777 == 0o600


def test_the_stored_sample_of_version_1_opens():
    check_kinds(ROOT / "tests" / "data" / "zones-1.data")


def test_a_later_version_is_refused():
    sample = (ROOT / "tests" / "data" / "zones-1.data").read_bytes()
    Path("later").write_bytes(sample[:8] + b"\2" + sample[9:])
    assert "version 2" in hotlens("report", "later", status=1).stderr


def test_marks_take_names_from_a_header(cases):
    Path("names.h").write_text("#define DRAW_BEGIN 2\n#define DRAW_END 3\n#define UPLOAD 151\n")
    trace(cases, "kinds")
    assert "DRAW" in [row["zone"] for row in table("zones", "--names", "names.h")]
    hotlens("trace", "--names", "missing.h", "--", cases, "kinds", status=125)
    trace(cases, "kinds", options=["--names", "names.h"])
    Path("names.h").unlink()
    assert counts()["DRAW"] == 5
    assert "UPLOAD" in [row["value"] for row in table("zone_values")]


@pytest.mark.parametrize("clock", ["", "system"])
def test_durations_agree_with_the_system_clock(cases, clock):
    inside, outside = trace(cases, "timed", env={**os.environ, "HOTLENS_CLOCK": clock})
    assert inside * 0.999 <= zones()["timed"]["total_ns"] <= outside * 1.001


def test_threads_come_and_go(cases):
    trace(cases, "threads", 400, 5000)
    assert paths() == {"worker": 400, "worker;leaf": 400 * 5000}


@pytest.mark.parametrize("launch", [trace, alone])
def test_forked_and_execed_children_join(cases, launch):
    launch(cases, "family")
    assert counts() == {"parent": 1, "outer": 2, "leaf": 5 * 20000 + 2 * 1000}
    assert paths()["outer;leaf"] == 2000  # not under the zone that the exec left open
    assert sorted(Path().glob("hotlens.data*")) == [Path("hotlens.data")]


@pytest.mark.parametrize("clock", ["", "system"])
def test_signal_handlers_record_too(cases, clock):
    leaves, signals = trace(cases, "signals", 1000, 100_000, env={**os.environ, "HOTLENS_CLOCK": clock})
    assert counts() == {"leaf": leaves, "handler": signals}
    assert {row["value"]: row["total"] for row in table("zone_values")} == {"rounds": leaves / 10, "signals": signals}


def test_a_handler_that_jumps_away_loses_only_the_event_that_it_cut(cases):
    signals, = trace(cases, "jumps", 500, 100_000)
    assert counts() == {"handler": signals, "outer": 1, "leaf": 500}
    assert dropped() <= signals


@pytest.mark.parametrize("cause", [signal.SIGSEGV, signal.SIGKILL])
def test_zones_closed_before_a_crash_are_kept(cases, cause):
    trace(cases, "crash", 100_001, int(cause), status=128 + cause)
    assert counts() == {"leaf": 100_001}
    alone(cases, "crash", 100_001, int(cause), file="alone.data", status=-cause)
    wait_until(lambda: "unfinished_recording" not in findings(report(file="alone.data")))
    assert counts("alone.data") == {"leaf": 100_001}


def test_what_does_not_fit_is_counted(cases):
    trace(cases, "flood", 500_000, options=["--buffer-size", "1M"])
    assert counts()["leaf"] <= 2**20 / 16
    assert 2 * counts()["leaf"] + dropped() == 2 * 500_000
    assert "--buffer-size" in hotlens("report").stdout


def test_a_flight_recorder_keeps_the_end(cases):
    trace(cases, "phases", 2_000_000, options=["--last", 1])
    assert 2**19 < Path("hotlens.data").stat().st_size < 2**20 + 10_000
    kept = counts()
    assert kept["late"] == 1 and "early" not in kept
    assert "flight_recorder" in findings(report())
    alone(cases, "phases", 500_000, HOTLENS_LAST_MB="1")
    assert Path("hotlens.data").stat().st_size < 2**20 + 10_000 and counts()["late"] == 1


def test_names_past_the_limit_share_one(cases):
    trace(cases, "names", 200_050)
    rows = csv.DictReader(hotlens("report", "--table", "zones", "--format", "csv").stdout.splitlines())
    found = {row["zone"]: int(row["count"]) for row in rows}
    assert found == {**{f"name {number}": 1 for number in range(200_000)}, "[too many names]": 50}


@pytest.mark.parametrize("launch", [trace, alone])
def test_copies_in_libraries_that_come_and_go_give_one_tree(launch):
    Path("exports").write_text("{ global: run_plugin; local: *; };")
    host = build("zone_cases.c", *STATIC)
    plugins = [build("zone_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", *library, "-Wl,--version-script=exports",
                     output=f"{name}.so") for name, library in (("alpha", STATIC), ("beta", STATIC), ("gamma", SHARED))]
    launch(host, "plugins", *plugins)
    assert paths() == {"host": 1, **{f"host;{name}{inner}": 20 for name in ("alpha", "beta", "gamma")
                                     for inner in ("", ";called back")}}


def test_a_program_without_the_library_can_load_and_unload_it():
    host = build("zone_cases.c", "-DHOTLENS_DISABLE", "-Wall", "-Wextra", "-Werror")
    assert "hl_" not in run("nm", host).stdout
    plugin = build("zone_plugin.c", "-shared", "-fPIC", *STATIC)
    assert alone(host, "plugins", plugin).stdout == "1\n"  # one mapping, however often it is loaded
    assert counts() == {"plugin": 20}


def test_the_library_needs_only_libc_and_exports_only_its_calls():
    assert run("readelf", "-d", LIBRARIES / "libhotlens.so").stdout.count("(NEEDED)") == 1
    for library in (["-D", LIBRARIES / "libhotlens.so"], STATIC):
        names = run("nm", "-g", "--defined-only", "-j", *library).stdout.split()
        assert "hl_mark" in names and all(name.startswith("hl_") for name in names)


def test_thread_sanitizer_is_clean():
    # It cannot cope with the randomness that newer kernels give to addresses.
    program = ["setarch", "-R", build("zone_cases.c", "-fsanitize=thread", *SHARED)]
    if run(*program[:2], "true", status=None).returncode:
        del program[:2]
    for case in (["threads", 40, 10000], ["kinds"]):
        assert hotlens("trace", "-q", "--", *program, *case).stderr == ""
        assert alone(*program, *case, file="alone.data").stderr == ""
        assert counts() == counts("alone.data") != {}


def test_instrumented_functions_are_named_afterwards():
    program = build("zone_calls.cpp", "-finstrument-functions", "-DHOTLENS_DISABLE")
    calls = {"main": 1, "maths::fibonacci(int)": 2 * 987 - 1, "void thrower<int>(int)": 3}
    alone(program, file="alone.data", LD_PRELOAD=str(LIBRARIES / "libhotlens-functions.so"))
    assert counts("alone.data") == calls
    trace(program)
    program.unlink()
    assert counts() == calls
    assert all(name.startswith("zone_calls+0x") for name in counts("alone.data"))


def test_instrumented_functions_and_zones_nest_through_exceptions():
    trace(build("zone_calls.cpp", "-finstrument-functions", *SHARED))
    assert paths()["main;void thrower<int>(int);thrown through"] == 3


def test_an_address_that_another_library_takes_over_gets_its_name(cases):
    plugins = [build("zone_plugin.c", "-shared", "-fPIC", "-finstrument-functions", "-DHOTLENS_DISABLE",
                     f"-DNAME={name}", output=f"{name}.so") for name in ("alpha", "omega")]
    trace(cases, "plugins", *plugins, options=["--instrumented"])
    assert counts() == {"host": 1, "run_plugin": 40, "alpha": 20, "omega": 20, "called back": 40}


def test_a_daemon_is_let_go_and_keeps_no_buffer(cases):
    with subprocess.Popen([HOTLENS, "trace", "-q", "--", cases, "daemon"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as launcher:
        assert launcher.wait(timeout=60) == 0
        assert launcher.communicate(timeout=60)[0] == b"0\n"
    assert counts() == {"leaf": 1}


@pytest.mark.parametrize("launcher", [[HOTLENS, "trace", "-q", "--"], []])
def test_a_program_is_let_go_when_its_collector_is_killed(cases, launcher):
    with subprocess.Popen([*launcher, cases, "outlive"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          env={**os.environ, "HOTLENS_TRACE": "hotlens.data"}) as started:
        collector = os.pidfd_open(int(started.stdout.readline()[1:].split(":")[0]))
        wait_until(lambda: counts() == {"by id": 1})
        signal.pidfd_send_signal(collector, signal.SIGKILL)
        select.select([collector], [], [])
        os.close(collector)
        started.stdin.close()
        assert started.stdout.read() == "0\n"
    assert "unfinished_recording" in findings(report())


def test_frames_know_their_cpu_time_without_samples(cases):
    cpu_ns, = trace(cases, "frames", 1_000_000, 8000)
    frames, = table("frames")
    assert 10_000_000 * 0.99 < frames["cpu_share"] * frames["mean_ns"] * 10 < cpu_ns * 1.01
    assert frames["bound"] == "waiting"
    assert zones()["frame"]["frame_ns"] == pytest.approx(frames["mean_ns"], rel=0.2)


def test_without_the_launcher_a_daemon_is_followed(cases):
    with subprocess.Popen([cases, "daemon"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, "HOTLENS_TRACE": "hotlens.data"}) as program:
        assert program.wait(timeout=60) == 0
        assert counts() == {"leaf": 1}
        assert program.communicate(timeout=60)[0] == b"1\n"
    wait_until(lambda: counts() == {"leaf": 100_001})


def test_without_the_launcher_files_are_private_and_the_last_is_kept(cases):
    for count in (1, 2):
        alone(cases, "many", count)
    assert (counts("hotlens.data.old")["leaf"], counts()["leaf"]) == (1, 2)
    assert Path("hotlens.data").stat().st_mode & 0o777 == 0o600
    assert "exit status" not in hotlens("report").stdout, "only the launcher knows it"
    assert "cannot trace to missing/file: No such file" in alone(cases, "many", 1, file="missing/file").stderr


def test_a_full_disk_is_told_and_does_not_end_the_program(cases):
    Path("small").mkdir()
    on_small = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=100k none small && exec "$@"', "sh"]
    if run(*on_small, "true", status=None).returncode:
        pytest.skip("cannot mount a small file system")
    assert "No space left" in run(*on_small, "env", "HOTLENS_TRACE=small/t", cases, "phases", 300_000).stderr
    assert "No space left" in run(*on_small, HOTLENS, "trace", "-o", "small/t", "--", cases, "phases", 300_000,
                                  status=125).stderr


def test_a_trace_cut_before_its_events_does_not_blame_the_program():
    Path("cut").write_bytes((ROOT / "tests" / "data" / "zones-1.data").read_bytes()[:20])
    assert set(findings(report(file="cut"))) == {"unfinished_recording"}


def test_a_limit_on_file_sizes_does_not_end_the_program(cases):
    limited = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh"]
    assert "File too large" in alone(*limited, cases, "many", 1).stderr
    assert "--buffer-size" in run(*limited, HOTLENS, "trace", "--", cases, "many", 1, status=125).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_child_of_another_user_joins():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        trace("setpriv", "--reuid=65534", build("zone_cases.c", *STATIC, output=f"{folder}/cases"), "many", 5)
    assert counts() == {"outer": 1, "leaf": 5}


def test_the_command_is_left_alone():
    script = "env | sort; cat; exit 7"
    plain = run("sh", "-c", script, input="typed\n", status=7).stdout.splitlines()
    traced = hotlens("trace", "--", "sh", "-c", script, input="typed\n", status=7)
    assert [line.split("=")[0] for line in set(traced.stdout.splitlines()) ^ set(plain)] == ["HOTLENS_TRACE"]
    assert "No program recorded any zones" in traced.stderr


@pytest.mark.parametrize("options", [[], ["--sample", "--sched"]])
def test_a_command_that_cannot_run_leaves_the_last_trace(cases, options):
    trace(cases, "many", 3)
    hotlens("trace", *options, "--", "./missing", status=127)
    assert counts()["leaf"] == 3 and not Path("hotlens.data.old").exists()


def test_samples_and_switches_share_the_clock(cases):
    for _ in range(2):  # a folder of ours is put aside like a file
        result = hotlens("trace", "-q", "--sample", "--sched", "--", cases, "busy_and_idle", status=None)
        if result.returncode == 125:
            pytest.skip(result.stderr)
    assert sorted(os.listdir("hotlens.data")) == ["perf.data", "sched.data", "trace.zones"]
    assert Path("hotlens.data").stat().st_mode & 0o777 == 0o700
    assert counts("hotlens.data.old") == counts() == {"busy": 1, "idle": 1}
    assert {row["zone"] for row in table("zone_functions") if row["function"].startswith("spin")} == {"busy"}
    assert zones()["idle"]["blocked_ns"] > 90e6 > zones()["busy"]["blocked_ns"]


@pytest.mark.parametrize("options", [["--sched"], ["--sample", "--sched"]])
def test_the_overview_of_a_folder_is_about_the_traced_command(cases, options):
    result = hotlens("trace", *options, "--", cases, "frames", 2_000_000, 8000, status=None)
    if result.returncode == 125:
        pytest.skip(result.stderr)
    assert "all CPUs during" not in result.stderr
    for unwanted in ("files, the first", "Thread states", "Wake-up latency", "Interrupts", "hotlens sched"):
        assert unwanted not in result.stderr
    assert all(finding["message"].startswith("cases") for finding in report()["findings"]
               if finding["id"] == "run_queue_delay")
    assert table("thread_states")

    whole = report()
    cut_ns = whole["tables"]["worst_frames"][0]["start_ns"]
    assert cut_ns < whole["meta"]["duration_ns"]
    parts = [table("zones", "--time", times) for times in (f"0,{cut_ns}ns", f"{cut_ns}ns,100s")]
    for column in ("total_ns", "blocked_ns"):
        assert sum(row[column] for part in parts for row in part) == pytest.approx(zones()["frame"][column], abs=100)


def test_bytes_and_large_rates_are_readable(cases):
    trace(cases, "kinds")
    rows = {line.split("  ")[-1]: line for line in hotlens("report", "--table", "zone_values").stdout.splitlines()}
    assert rows["bytes"].split()[:5] == ["4.40", "TB", "5", "879.61", "GB"] and "B " not in rows["mark 151"]


def test_samples_before_an_exec_reach_their_zone(cases):
    result = hotlens("trace", "-q", "--sample", "--", cases, "exec", "before", status=None)
    if result.returncode == 125:
        pytest.skip(result.stderr)
    assert {row["zone"] for row in table("zone_functions") if row["function"].startswith("spin")} == {"busy"}


def test_each_of_two_traces_keeps_its_samples(cases):
    def samples(*folders):
        return sum(row["samples"] for row in table("zone_functions", *folders[1:], file=folders[0]))

    for folder in ("first", "second"):
        result = hotlens("trace", "-q", "--sample", "-o", folder, "--", cases, "busy_and_idle", status=None)
        if result.returncode == 125:
            pytest.skip(result.stderr)
    assert samples("first", "second") == samples("first") + samples("second") > 0


def test_a_folder_of_the_users_is_refused():
    Path("mine").mkdir()
    Path("mine/perf.data").write_text("precious")
    hotlens("trace", "--sample", "-o", "mine", "--", "true", status=125)
    assert Path("mine/perf.data").read_text() == "precious"


@pytest.mark.skipif(not os.access(LIBRARIES, os.W_OK), reason="CMake notes what it installs in the build folder")
def test_installed_files_serve_meson_cmake_and_the_preload():
    run("cmake", "--install", LIBRARIES, "--prefix", "first")
    prefix = Path("first").rename("moved").resolve()
    environment = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}

    def traced(program, *arguments):
        run(prefix / "bin" / "hotlens", "trace", "-q", "--", program, *arguments)
        return paths()

    run("meson", "setup", "layers", ROOT / "examples" / "meson", env=environment)
    run("ninja", "-C", "layers")
    assert traced("layers/app") == {
        "scene": 60, "scene;tracker_draw": 480, "scene;tracker_draw;driver_upload": 480, "tracker_swap": 60,
        "tracker_swap;driver_submit": 60, "tracker_swap;driver_submit;wait for fence": 60}
    assert table("zone_values")[0]["total"] == 60 * 36 * 12_000

    Path("CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.20)
        project(user C)
        find_package(hotlens REQUIRED)
        foreach(kind hotlens static)
          add_executable(${kind} user.c)
          target_link_libraries(${kind} hotlens::${kind})
        endforeach()""")
    Path("user.c").write_text('#include <hotlens.h>\nint main(void) { HL_ZONE("user"); }\n')
    run("cmake", "-B", "user", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("ninja", "-C", "user")
    assert traced("user/hotlens") == traced("user/static") == {"user": 1}
    prefix = prefix.rename("moved again").resolve()
    assert traced(build("zone_calls.cpp", "-finstrument-functions", "-DHOTLENS_DISABLE"))["main"] == 1


def test_the_shared_memory_changes_only_with_its_number():
    """A program linked with an earlier libhotlens.a would be misread. Raise TRACE_LAYOUT, then renew the checksum."""
    code = run("gcc", "-fpreprocessed", "-dD", "-E", "-P", ROOT / "src/trace/shared.h").stdout
    assert "TRACE_LAYOUT = 1," in code and zlib.crc32("".join(code.split()).encode()) == 0x718954c3
