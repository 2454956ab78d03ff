"""Calls and jumps that run often get code of their own, which must count as the first runs do."""

import random
from collections import Counter
from pathlib import Path

import pytest

from counts import SIMULATE, count, needs_engine, program_fixture, spun
from harness import build, run, table

pytestmark = needs_engine
hot = program_fixture("hot.c")
FUNCTIONS, ROUNDS, FUEL = 9, 300, 40
KEPT = ("rax", "rcx", "r10", "r11")


def function_text(index, steps):
    """R15 is fuel, which also chooses an indirect target. The carry flag must survive every transfer."""
    lines = [f".type f{index}, @function", f"f{index}: jnc fail", "dec r15", "js 1f"]
    for verb, target in steps:
        if target is None:
            lines += ["mov edx, r15d", "and edx, 7", "stc", f"{verb} [others + {8 * (index + 1)} + rdx * 8]"]
        else:
            lines += ["stc", f"{verb} f{target}"]
        lines.append("jnc fail")
    return "\n".join([*lines, "1: stc", "ret", f".size f{index}, . - f{index}\n"])


def program_text(bodies):
    start = [".intel_syntax noprefix", ".globl _start", ".type _start, @function", f"_start: mov ebx, {ROUNDS}",
             *(f"mov {name}, -{number}" for number, name in enumerate(KEPT, 7)),
             "1: mov r15d, ebx", "and r15d, 15", f"add r15d, {FUEL}", "stc", "call f0", "dec ebx", "jnz 1b",
             *(f"cmp {name}, -{number}; jne fail" for number, name in enumerate(KEPT, 7)),
             "xor edi, edi", "mov eax, 60", "syscall", "fail: ud2", ".size _start, . - _start"]
    others = ", ".join(f"f{index % FUNCTIONS}" for index in range(2 * FUNCTIONS))
    return "\n".join([*start, *map(function_text, range(FUNCTIONS), bodies), f"others: .quad {others}\n"])


class Interpreter:
    def __init__(self, bodies):
        self.bodies = bodies
        self.own, self.calls, self.costs, self.open = Counter(), Counter(), Counter(), Counter()
        for round_ in range(ROUNDS, 0, -1):
            self.fuel = FUEL + round_ % 16
            self.call("_start", 0)

    def call(self, caller, index):
        name, before = f"f{index}", self.own.total()
        self.calls[caller, name] += 1
        self.open[name] += 1
        self.run(name, index)
        self.open[name] -= 1
        self.costs[caller, name] += 0 if self.open[name] else self.own.total() - before

    def run(self, name, index):
        self.own[name] += 3
        self.fuel -= 1
        for verb, target in self.bodies[index] if self.fuel >= 0 else ():
            self.own[name] += 4 if target is None else 2
            self.call(name, (index + 1 + self.fuel % 8) % FUNCTIONS if target is None else target)
            if verb == "jmp":
                return
            self.own[name] += 1
        self.own[name] += 2


@pytest.mark.parametrize("seed", range(6))
def test_a_random_call_graph_counts_as_it_is_interpreted(seed):
    dice = random.Random(seed)

    def step(verb, index):
        return verb, dice.choice([None, (index + dice.randrange(verb == "jmp", FUNCTIONS)) % FUNCTIONS])
    bodies = [[step(verb, index) for verb in ["call"] * dice.randrange(not index, 3) + ["jmp"] * dice.randrange(2)]
              for index in range(FUNCTIONS)]
    Path("graph.s").write_text(program_text(bodies))
    run("gcc", "-nostdlib", "-static", "graph.s", "-o", "graph")
    counts, expected = count("./graph", options=SIMULATE if seed % 2 else ()), Interpreter(bodies)
    del counts.own["_start"]
    assert (counts.own, counts.calls, counts.call_costs) == (expected.own, expected.calls, expected.costs)
    assert counts.call_events["f0"] == sum((counts.events[name] for name in expected.own), Counter())


def test_handlers_that_call_the_recursion_they_interrupt(hot):
    def raises(depth):
        return depth // 3 + depth // 5 + 2
    counts = count(hot, "signals_in_recursion")
    outer = sum(map(raises, range(0, 50, 7)))
    handlers = outer * (1 + raises(3))
    assert counts.calls["on_signal", "climb"] == handlers
    assert counts.own["spin"] == (sum(range(1, 51, 7)) + 4 * handlers) * spun(10)
    assert counts.inclusive("climb") == counts.own_and_calls("climb")
    assert counts.call_costs["climb", "climb"] == 0


def test_signals_that_arrive_as_collection_is_toggled(hot):
    counts = count(hot, "tail_calls_under_timer", options=(*SIMULATE, "--toggle-collect=spin"))
    assert counts.own == {"spin": 100000 * spun(1)}


def test_a_busy_call_site_tells_apart_libraries_that_share_an_address(hot):
    build("count/plugin.c", "-shared", "-fPIC", output="first.so")
    build("count/plugin.c", "-shared", "-fPIC", "-DROUNDS=200", output="second.so")
    count(hot, "plugins")
    assert {row["module"]: row["inclusive"] - row["self"] for row in table("functions")
            if row["function"] == "plugin_run"} == {"first.so": 100 * spun(100), "second.so": 100 * spun(200)}


def test_each_thread_starts_with_empty_caches(hot):
    events = count(hot, "threads_in_turn", options=SIMULATE).events["read_lines"]
    assert (events["D1mr"], events["DLmr"]) == (50 * 100, 50 * 100)


def test_many_mappings_of_code(hot):
    count(hot, "mappings")
