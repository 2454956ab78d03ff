"""The numbers of `hotlens count`, against arithmetic and against Callgrind."""

import re
from pathlib import Path

import pytest

from counts import SIMULATE, build_bare, callgrind, count, needs_engine, program_fixture
from harness import build, run

pytestmark = needs_engine
ordinary = program_fixture("ordinary.cpp", "-Wl,-z,now")

BY_HAND = {"_start": 17, "thousand_rounds": 3002, "fills": 106, "compares": 25, "counts_down": 23, "first_of_chain": 2,
           "second_of_chain": 2, "last_of_chain": 3, "even": 13, "odd": 6, "keeps_flags": 13, "passes": 3,
           "fail_unless_equal": 6, "pops_argument": 1, "switches": 12, "escapes": 4, "descends": 1, "jumps_out": 2,
           "finds_itself": 5, "returns_elsewhere": 2, "skips_a_trap": 2}


def cpu_has(flag):
    return flag in Path("/proc/cpuinfo").read_text().split()


def only(counter, first):
    return {key: cost for key, cost in counter.items() if key[0] == first and cost}


@pytest.mark.parametrize("options", [(), SIMULATE])
def test_hand_counted_assembly_is_exact(options):
    counts = count(build_bare("by_hand.S"), options=options)
    assert counts.own == BY_HAND
    assert counts.own_and_calls("_start") == sum(BY_HAND.values())
    assert [counts.inclusive(f"{which}_of_chain") for which in ("first", "second", "last")] == [7, 5, 3]
    assert [counts.inclusive(name) for name in ("escapes", "descends", "jumps_out")] == [7, 3, 2]
    # The outer call holds the cost of a recursion, once.
    assert (counts.times_called("even"), counts.inclusive("even")) == (3, 13 + 6)
    assert (counts.times_called("odd"), counts.inclusive("odd")) == (2, 13 + 6 - 5)


@pytest.mark.skipif(not cpu_has("avx512f"), reason="the processor has no AVX-512")
def test_avx512_runs():
    thing = "kxnorw k1, k1, k1; vmovups zmm17{k1}, [rip + _start]; vpternlogd zmm0, zmm17, [rsp]{1to16}, 1"
    counts = count(build_bare("one_thing.S", f"-DTHING={thing}"), options=SIMULATE)
    assert (counts.total, counts.events["_start"]["Dr"]) == (2 + 3 + 3, 2)


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-static",), ("-static-pie",)])
def test_each_function_line_and_instruction_equals_callgrinds(flags):
    program = build("count/loops.c", "-O0", *flags)
    ours, theirs = count(program), callgrind(program)
    assert ours.result.stdout == "4950\n49995000\n"
    assert (ours.own["many"] - ours.own["few"]) % (10000 - 100) == 0
    for name in ("few", "many", "main"):
        assert ours.own[name] == theirs.own[name] > 0
        assert ours.times_called(name) == theirs.times_called(name) == 1
    assert only(ours.lines, "loops.c") == only(theirs.lines, "loops.c")
    symbols = dict(re.findall(r"^(\w+) t (few|many)$", run("nm", program).stdout, re.M))
    assert [ours.instructions["loops", int(address, 16)] for address in symbols] == [1, 1]


def test_optimised_code_equals_callgrinds_at_every_instruction(ordinary):
    options = ("--cache-sim=yes", "--branch-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64")
    theirs = callgrind(ordinary, options=options)
    for ours in count(ordinary), count(ordinary, options=options):
        assert ours.result.stdout == run(ordinary).stdout
        # Callgrind knows neither the object of .init and .fini nor the stubs of .plt.got.
        named = [name for name, module in ours.object_of.items() if module == "ordinary" and "(" in name]
        assert len(named) > 8
        shared = only(theirs.instructions, "ordinary")
        assert len(shared) > 1000
        assert sum(ours.instructions[key] != cost for key, cost in shared.items()) <= 1
        for name in "sort_words", "catch_failures":
            name = f"(anonymous namespace)::{name}()"
            assert ours.inclusive(name) > ours.own[name] > 0
        assert ours.own_and_calls("main") == ours.inclusive("main")
    name = "(anonymous namespace)::sort_words()"
    for event in "Ir", "Dr", "Dw", "Bc", "Bi":
        assert ours.events[name][event] == theirs.events[name][event], event
    assert ours.events[name]["Bcm"] == pytest.approx(theirs.events[name]["Bcm"], rel=0.2)


def test_a_plt_stub_counts_at_the_call_and_lazy_binding_is_a_call_of_its_own():
    program = build("count/loops.c", "-O0", "-Wl,-z,lazy")
    for options in (), SIMULATE:
        counts = count(program, options=options)
        assert counts.calls["main", "printf"] == 2
        assert [calls for (caller, callee), calls in counts.calls.items()
                if caller == "main" and callee not in ("printf", "few", "many")] == [1]
        assert not [name for name in counts.own if "@plt" in name]
        assert counts.own_and_calls("main") == counts.inclusive("main")


def test_the_same_numbers_come_every_time(ordinary):
    first, second = count(ordinary, options=SIMULATE), count(ordinary, options=SIMULATE)
    if "randomisation" in first.result.stderr:
        pytest.skip(first.result.stderr)
    assert first.events == second.events and first.call_events == second.call_events


@pytest.mark.parametrize("geometry, misses", [("32768,8,64", 256), ("8192,2,64", 512), ("128,2,64", 512)])
def test_misses_follow_from_the_geometry(geometry, misses):
    counts = count(build_bare("caches.S"), options=(*SIMULATE, f"--D1={geometry}"))
    assert counts.headers[0]["events"] == "Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw Bc Bcm Bi Bim"
    reads, writes = counts.events["reads_twice"], counts.events["writes_across_lines"]
    # A small cache has also lost the return address.
    assert (reads["Dr"], reads["D1mr"], reads["DLmr"]) == (512 + 1, misses + (misses == 512), 256)
    assert (reads["Bc"], writes["Bc"]) == (512 + 2, 10 + 33)
    assert (writes["Dr"], writes["Dw"], writes["D1mw"], writes["DLmw"]) == (1, 20 + 32, 10 + 4, 10 + 4)
    assert (counts.events["alternates"]["Bi"], counts.events["alternates"]["Bim"]) == (100, 100)
    assert counts.events["alternates"]["Bcm"] < 20
    assert sum(events["I1mr"] for events in counts.events.values()) == len({address // 64 for _, address
                                                                            in counts.instructions})
    for name in "reads_twice", "writes_across_lines", "alternates":
        assert +counts.call_events[name] == +counts.events[name]


@pytest.mark.parametrize("first_level", ["32768,8,64", "262144,2,32", "4096,1,64"])
def test_misses_and_mispredictions_equal_callgrinds(first_level):
    program = build_bare("scatter.c")
    options = (*SIMULATE, f"--I1={first_level}", f"--D1={first_level}", "--LL=1048576,4,64")
    ours, = count(program, options=options).events.values()
    theirs, = callgrind(program, options=options).events.values()
    for event in "Dr Dw D1mr D1mw DLmr DLmw Bc Bcm".split():
        assert ours[event] == theirs[event] > 1000, event


def test_each_simulator_has_its_own_events():
    program = build_bare("caches.S")
    assert count(program, options=SIMULATE[:1]).headers[0]["events"] == "Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw"
    branches = count(program, options=SIMULATE[1:])
    assert branches.headers[0]["events"] == "Ir Bc Bcm Bi Bim"
    assert branches.events["reads_twice"]["Bc"] == 514


@pytest.mark.parametrize("level, needs, features, routine", [
    ("x86-64", "sse2", "0 0 0", "sse2"), ("x86-64-v2", "sse4_2", "1 0 0", "sse2"),
    ("x86-64-v3", "avx2", "1 1 0", "avx2"), ("x86-64-v4", "avx512vl", "1 1 1", "evex")])
def test_cpu_level_chooses_the_routines(level, needs, features, routine):
    if not cpu_has(needs):
        pytest.skip(f"the processor has no {needs}")
    counts = count(build("count/features.c", "-static"), options=("--cpu-level", level))
    assert counts.result.stdout == f"{features}\n"
    assert counts.calls["main", f"__strlen_{routine}"] == 1


def test_the_hosts_features_show_but_for_those_that_cannot_be_decoded():
    program = build("count/cpuid.c", "-static")
    older, newer = run(program).stdout.splitlines()
    assert count(program).result.stdout.splitlines() == [older, f"{int(newer.split()[0]) & 0x1C30} 0 0 0"]


def test_callgrind_annotate_reads_the_file():
    counts = count(build("count/loops.c", "-O0"))
    result = run("callgrind_annotate", "--inclusive=yes", "--threshold=100", "hotlens.data")
    assert result.stderr == ""
    for name, cost in ("PROGRAM TOTALS", counts.total), ("loops.c:main", counts.inclusive("main")):
        assert re.search(rf"^ *{cost:,} .*{name}", result.stdout, re.M)
