"""What calls cost in annotate, from stacks that are put at known instructions."""

import platform
import random
from pathlib import Path

import pytest

import perfdata
from codedata import Code, Recording, annotate
from harness import PROGRAMS, build, hotlens
from test_annotate import line_of

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 with the host's tools")


class Program:
    def __init__(self):
        self.code = code = Code(build("annotate/calls.c"))
        self.recording = Recording(code)
        self.recording.type |= perfdata.CALLCHAIN
        self.returns = {}
        for function, names in ("walk", ["direct", "wrapped", "indirect", "again"]), ("main", ["first"]):
            listing = code.instructions(function)
            pairs = [(at, after) for (at, text), (after, _) in zip(listing, listing[1:]) if text.startswith("call")]
            self.returns.update(zip(names, pairs, strict=True))

    def add(self, cost, *calls, leaf):
        callers = [self.returns[call][1] for call in ("first", *calls)]
        addresses = [*callers, self.code.instructions(leaf)[0][0]]
        self.recording.sample(1, [self.code.at(address) for address in addresses], cost)


@pytest.fixture
def program():
    """walk has 10 cycles of its own and 190 in calls, and the run has 400."""
    program = Program()
    program.add(100, "direct", leaf="heavy")
    program.add(20, "again", "again", "direct", leaf="heavy")
    program.add(40, "wrapped", leaf="light")
    program.add(20, "indirect", leaf="light")
    program.add(10, "indirect", leaf="heavy")
    program.add(10, "again", leaf="walk")
    program.recording.sample(1, [program.code.at(program.code.instructions("light")[0][0])], 200)
    program.recording.save()
    return program


def notes(subject, table, *options):
    """Each note's place, text and share."""
    found, place = [], None
    for row in annotate(subject, "--table", table, *options)["tables"][table]:
        if row["kind"] == "note":
            found.append((place, row["text"], pytest.approx(row["cycles"], abs=1e-4)))
        else:
            place = row["place"]
    return found


def line(marker):
    return line_of(marker, "calls.c")


def test_a_line_has_what_its_calls_cost(program):
    assert notes("walk", "source") == [
        (line("wrapped call"), "calls to light", 0.2), (line("direct call"), "calls to heavy", 0.6),
        (line("wrapper"), "inlined wrapper", 0.2),
        (line("indirect call"), "calls to light", 0.1), (line("indirect call"), "calls to heavy", 0.05)]
    text = hotlens("annotate", "walk").stdout
    assert "2.5% of cycles, in 1 sample, without its calls; 50.0% with them" in text
    assert "Instructions, in shares of the function with its calls" in text


def test_a_call_instruction_has_what_it_costs(program):
    direct, wrapped, indirect = (hex(program.returns[call][0]) for call in ("direct", "wrapped", "indirect"))
    assert notes("walk", "disassembly") == [(direct, "calls to heavy", 0.6), (wrapped, "calls to light", 0.2),
                                            (indirect, "calls to light", 0.1), (indirect, "calls to heavy", 0.05)]


def test_a_function_without_samples_of_its_own_is_listed(program):
    assert notes("main", "source") == [(line("first call"), "calls to walk", 1)]
    assert notes("main", "disassembly") == [(hex(program.returns["first"][0]), "calls to walk", 1)]


def test_a_file_has_the_calls_of_each_function_in_shares_of_the_run(program):
    found = notes("calls.c", "source")
    assert (line("first call"), "calls to walk", 0.5) in found and (line("direct call"), "calls to heavy", 0.3) in found
    assert line("recursion") not in [place for place, _, _ in found]


def test_a_call_that_only_samples_have_gets_no_count_beside_exact_ones(program):
    Path("counts").write_text(f"events: Ir\nob={program.code.path}\nfl={PROGRAMS}/annotate/calls.c\nfn=walk\n"
                              f"{line('direct call')} 5\ncfn=heavy\ncalls=3 1\n* 9\nfn=heavy\n1 9\n")
    rows = annotate("counts", "hotlens.data", "calls.c", "--table", "source")["tables"]["source"]
    assert {(row["text"], row["calls"]) for row in rows if row["callee"]} == {
        ("3 calls to heavy", 3), ("calls to heavy", None), ("calls to light", None), ("calls to walk", None)}


def test_calls_can_be_left_out(program):
    assert notes("walk", "source", "--no-children") == []


def test_stacks_without_code_have_their_calls():
    Path("stacks.txt").write_text("main;f;g 3\nmain;f 1\n")
    assert "(75.0%)" in hotlens("annotate", "stacks.txt", "f").stdout


def test_each_sample_counts_once_at_the_innermost_frame():
    program, chance = Program(), random.Random(3)
    expected, total = dict.fromkeys(["direct", "indirect", "again"], 0), 0
    for _ in range(60):
        calls = chance.choices(list(expected), k=chance.randrange(6))
        leaf, cost = chance.choice(["heavy", "walk"]) if calls else "walk", chance.randrange(1, 100)
        program.add(cost, *calls, leaf=leaf)
        total += cost
        if leaf == "heavy":
            expected[calls[-1]] += cost
    program.recording.save()
    assert notes("walk", "disassembly") == [(hex(program.returns[call][0]), "calls to heavy", cost / total)
                                            for call, cost in expected.items()]
