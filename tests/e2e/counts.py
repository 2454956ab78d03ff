"""Runs `hotlens count`, and reads Callgrind files without hotlens's help."""

import platform
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness import build, hotlens, run

needs_engine = pytest.mark.skipif(platform.machine() != "x86_64", reason="the engine is for x86-64")
SIMULATE = ("--cache-sim=yes", "--branch-sim=yes")


class Counts:
    """The sum of some files. Costs are of Ir, except in `events`; Callgrind's f'2 counts as f."""

    def __init__(self, *paths):
        self.headers = []
        self.own, self.lines, self.instructions, self.objects = Counter(), Counter(), Counter(), Counter()
        self.calls, self.call_costs = Counter(), Counter()  # by (caller, callee)
        self.events = defaultdict(Counter)  # by function
        self.call_events = defaultdict(Counter)  # by callee
        self.object_of = {}
        for path in paths:
            self.read(Path(path).read_text(errors="replace"))
        self.total = sum(self.own.values())

    def read(self, text):
        header = dict(re.findall(r"^(\w+): *(.*)$", text, re.M))
        self.headers.append(header)
        events = header["events"].split()
        names, now, position, calls, total = {}, {}, [0, 0], None, 0
        for line in text.splitlines():
            if line[:1] in tuple("0123456789+-*"):
                words = line.split()
                position = [last if word == "*" else last + int(word) if word[0] in "+-" else int(word, 0)
                            for word, last in zip(words, position)]
                costs = dict(zip(events, map(int, words[2:] or [0])))
                total += costs["Ir"] if calls is None else 0
                self.add(now, position, calls, costs)
                calls = None
            elif line.startswith("calls="):
                calls = int(line[6:].split()[0])
            elif match := re.match(r"(c?(?:ob|f[lien]))=\((\d+)\) ?(.*)", line):
                key, number, name = match.groups()
                name = names.setdefault((key[-1] if key[-1] in "bn" else "file", number), name)
                now["fl" if key in ("fi", "fe") else key] = re.sub(r"'\d+$", "", name)
        assert total == int(header["totals"].split()[0])

    def add(self, now, position, calls, costs):
        function, module = now["fn"], Path(now["ob"]).name
        if calls is not None:
            self.calls[function, now["cfn"]] += calls
            self.call_costs[function, now["cfn"]] += costs["Ir"]
            self.call_events[now["cfn"]].update(costs)
            return
        self.object_of[function] = module
        self.own[function] += costs["Ir"]
        self.objects[module] += costs["Ir"]
        self.lines[Path(now["fl"]).name, position[1]] += costs["Ir"]
        self.instructions[module, position[0]] += costs["Ir"]
        self.events[function].update(costs)

    def times_called(self, function):
        return sum(calls for (_, callee), calls in self.calls.items() if callee == function)

    def inclusive(self, function):
        return sum(cost for (_, callee), cost in self.call_costs.items() if callee == function)

    def own_and_calls(self, function):
        return self.own[function] + sum(cost for (caller, _), cost in self.call_costs.items() if caller == function)


def files_of(path="hotlens.data"):
    return sorted(Path(path).iterdir()) if Path(path).is_dir() else [Path(path)]


def count(*command, options=(), **run_options):
    """The counts of all the run's files, with the finished process as `result`."""
    result = hotlens("count", "-q", *options, "--", *command, **run_options)
    counts = Counts(*files_of())
    counts.result = result
    return counts


def callgrind(*command, options=()):
    run("valgrind", "--tool=callgrind", "--dump-instr=yes", "--callgrind-out-file=oracle", *options, *command)
    return Counts("oracle")


def spun(*rounds):
    """The instructions of spin() in check.h, for one call with each number of rounds."""
    return sum(3 * each + 1 for each in rounds)


def build_bare(source, *flags):
    return build(f"count/{source}", "-nostdlib", "-static", *flags)


def program_fixture(source, *flags):
    """A fixture that builds a program once for a whole test file."""
    @pytest.fixture(scope="module")
    def program(tmp_path_factory):
        return build(f"count/{source}", *flags, output=tmp_path_factory.mktemp("count") / Path(source).stem)
    return program
