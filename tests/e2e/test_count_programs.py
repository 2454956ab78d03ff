"""Programs behave under `hotlens count` as they do natively, and are counted exactly all the same."""

import os
import signal
from collections import Counter
from pathlib import Path

import pytest

from counts import SIMULATE, Counts, build_bare, count, files_of, needs_engine, program_fixture, spun
from harness import build, hotlens, run, table

pytestmark = needs_engine
signals = program_fixture("signals.c", "-lm")
tasks = program_fixture("tasks.c")
code = program_fixture("code.c")
both_ways = pytest.mark.parametrize("options", [(), SIMULATE], ids=["plain", "simulated"])


@both_ways
def test_signals_at_any_instruction_change_no_count(signals, options):
    counts = count(signals, "storm", options=options)
    rounds = int(counts.result.stdout)
    own = {"mixed_rounds": 15 * rounds + rounds // 10000, "relay": 6 * rounds, "leaf": 4 * rounds}
    assert {name: counts.own[name] for name in own} == own
    assert (counts.times_called("leaf"), counts.times_called("relay")) == (2 * rounds, rounds)
    # The handler's cost is its own.
    assert counts.inclusive("mixed_rounds") == sum(own.values())
    assert counts.inclusive("relay") == 8 * rounds
    assert counts.own["spin"] == counts.calls["on_tick", "spin"] * spun(10) >= 200 * spun(10)
    if options:
        assert (counts.events["mixed_rounds"]["Dw"], counts.events["leaf"]["Dr"]) == (5 * rounds, 2 * rounds)
        assert counts.call_events["mixed_rounds"]["Dw"] == 5 * rounds


@both_ways
def test_a_handler_sees_a_fault_precisely_and_can_resume(signals, options):
    run(signals, "faults")
    counts = count(signals, "faults", options=options)
    assert counts.own["store_42"] == counts.inclusive("store_42") == 10 * 6 + 10 * 5


@both_ways
@pytest.mark.parametrize("scene", ["odd_faults", "waits", "queued"])
def test_signal_scenes(signals, scene, options):
    run(signals, scene)
    count(signals, scene, options=options)


def test_stack_overflow_is_caught_on_an_alternate_stack(signals):
    counts = count("sh", "-c", f"ulimit -s 512; exec {signals} altstack")
    assert counts.inclusive("spin") == spun(1000, 1000)
    assert counts.inclusive("descend") == counts.own["descend"]
    assert counts.inclusive("overflow_twice") >= counts.inclusive("descend") + spun(1000, 1000)


@both_ways
def test_parallel_threads_lose_no_count(tasks, options):
    counts = count(tasks, "threads", options=options)
    assert counts.own["spin"] == counts.inclusive("spin") == 2 * spun(100000, 200000, 300000, 400000)
    assert len(counts.headers) == 1


def test_threads_can_be_kept_apart(tasks):
    count(tasks, "threads", options=["--separate-threads=yes"])
    by_thread = {int(counts.headers[0]["thread"]): counts.own["spin"] for counts in map(Counts, files_of())}
    assert by_thread == dict(enumerate([0, *2 * [spun(100000 * i) for i in range(1, 5)]], start=1))


def test_children_are_followed_and_no_cost_is_in_two_files(tasks):
    count(tasks, "children")
    assert Counter(Counts(file).own["spin"] for file in files_of()) == {spun(1000): 1, spun(50): 1, spun(7): 3}
    forked = next(counts for counts in map(Counts, files_of()) if counts.own["spin"] == spun(50))
    assert forked.inclusive("main") == forked.total


def test_clone3(tasks):
    if run(tasks, "clones", status=None).returncode:
        pytest.skip("clone3 is denied here")
    assert count(tasks, "clones").own["spin"] == spun(50)


def test_exec_need_not_be_followed(tasks):
    assert count(tasks, "children", options=["--trace-children=no"]).own["spin"] == spun(1000, 50)


def test_a_thread_may_fork_and_outlive_the_first(tasks):
    assert count(tasks, "fork_in_thread").own["spin"] == 2 * spun(100000, 200000, 300000, 400000)


def test_a_program_sees_its_own_name_environment_and_descriptors(tasks):
    counts = count(tasks, "identity")
    assert counts.result.stdout == run(tasks, "identity").stdout
    assert counts.objects["[vdso]"] > 0


def test_closing_every_descriptor_does_not_end_the_count(tasks):
    assert count(tasks, "closes_everything").own["spin"] == spun(7)


def test_scripts_get_the_arguments_that_the_kernel_gives():
    for name, text in ("inner", "#!  /bin/echo  one  argument \n"), ("outer", "#!./inner\n"), ("bare", "./outer $0\n"):
        Path(name).write_text(text)
        Path(name).chmod(0o755)
    assert count("./outer", "a b").result.stdout == run("./outer", "a b").stdout
    assert count("./bare").result.stdout == run("env", "./bare").stdout


@pytest.mark.parametrize("scene, number", [("aborts", signal.SIGABRT), ("is_killed", signal.SIGKILL)])
def test_a_program_that_dies_leaves_its_counts(tasks, scene, number):
    counts = count(tasks, scene, status=128 + number)
    assert counts.own["spin"] == spun(1000)
    assert counts.inclusive("main") == counts.own_and_calls("main") > spun(1000)


@pytest.mark.parametrize("thing, number", [("mov [rcx], eax", signal.SIGSEGV), ("div ecx", signal.SIGFPE),
                                           ("ud2", signal.SIGILL), ("call [rcx]", signal.SIGSEGV)])
def test_a_crash_counts_up_to_the_fault(thing, number):
    assert count(build_bare("one_thing.S", f"-DTHING={thing}"), status=128 + number).total == 2


@both_ways
def test_rewritten_code_runs_as_it_now_is(code, options):
    assert count(code, "rewritten", options=options).objects["???"] == 4 * 1000 * 2


@both_ways
@pytest.mark.parametrize("scene", ["rewrites_itself", "patches_own_text", "patches_through_proc", "far_operands"])
def test_code_scenes(code, scene, options):
    run(code, scene)
    count(code, scene, options=options)


@both_ways
def test_threads_signals_rewriting_and_forks_at_once(code, options):
    counts = count(code, "all_at_once", options=options)
    assert counts.own["spin"] == counts.inclusive("spin") == 4 * 300 * spun(10000)


def test_libraries_that_share_an_address_are_told_apart(code):
    build("count/plugin.c", "-shared", "-fPIC", output="first.so")
    build("count/plugin.c", "-shared", "-fPIC", "-DROUNDS=200", output="second.so")
    counts = count(code, "plugins")
    assert counts.objects["second.so"] - counts.objects["first.so"] == 3 * (spun(200) - spun(100))
    assert {row["module"]: row["inclusive"] - row["self"] for row in table("functions")
            if row["function"] == "plugin_run"} == {"first.so": 3 * spun(100), "second.so": 3 * spun(200)}


@both_ways
@pytest.mark.parametrize("scene", ["coroutine_below", "coroutine_above"])
def test_a_coroutine_keeps_its_calls_between_turns(code, scene, options):
    counts = count(code, scene, options=options)
    assert counts.inclusive("produce") >= counts.own["produce"] + 100 * spun(10)
    assert counts.inclusive("consume") >= counts.own["consume"] + 101 * spun(1000)
    assert (counts.times_called("produce"), counts.times_called("consume")) == (1, 101)
    assert counts.own["spin"] == counts.inclusive("spin") == 100 * spun(10) + 101 * spun(1000)
    assert counts.inclusive("main") < counts.total


@both_ways
def test_a_loop_of_tail_calls(code, options):
    counts = count(code, "endless_tail_calls", options=options)
    assert counts.own["ping"] + counts.own["pong"] == counts.inclusive("ping") == 3 * 1000000 + 3
    assert (counts.times_called("ping"), counts.times_called("pong")) == (500001, 500000)


@pytest.mark.parametrize("command", [
    ["/usr/bin/python3", "-S", "-c", "import os; print(sum(range(1000)), os.getcwd()); raise SystemExit(3)"],
    ["sqlite3", ":memory:", "select count(*), sum(value) from generate_series(1, 1000)"],
    ["bash", "-c", "trap 'echo caught' USR1; kill -USR1 $$; echo $(echo a) b | xz -0 | xz -d; exit 4"],
], ids=lambda command: os.path.basename(command[0]))
def test_real_programs_give_their_native_output_and_status(command):
    native = run(*command, status=None)
    counted = hotlens("count", "-q", "--", *command, status=native.returncode)
    assert (counted.stdout, counted.stderr) == (native.stdout, native.stderr)
