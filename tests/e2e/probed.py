"""What the scenes of tests/programs/probes must give under `trace --function`, on any architecture."""

from collections import Counter

from harness import findings, report, stacks

OWN_ZONE = "[hotlens]"
SEARCH = ()  # options that lead to the binaries
ENTRIES = {f"entry_{name}": 1 for name in "loads compares jumps calls is_tiny has_loop is_loop is_shared".split()}
AREA = "shapes::Square::area"

# By scene: the functions to trace, and how often each is called.
SCENES = {
    "callers": (["leaf", "both"], {"leaf": 37, "both": 1}),
    "recursion": (["fibonacci"], {"fibonacci": 2 * 10946 - 1}),
    "tail_calls": (["p?ng"], {"ping": 501, "pong": 501}),
    "arguments": (["weigh"], {"weigh": 1}),
    "exits": (["descend"], {"descend": 3}),
    "exceptions": ([AREA, "shapes::twice<*>", "measure", "burn"],
                   {f"{AREA}(int) const": 10, f"{AREA}(double) const": 1, "int shapes::twice<int>(int)": 1,
                    "measure": 10, "burn": 1}),
    "jumps": (["descend", "burn"], {"descend": 10 * 41, "burn": 1}),
    "tasks": (["both", "descend"], {"both": 3 + 2, "descend": 3 * 31 + 1}),
    "plugins": (["plugin_step"], {"plugin_step": 8}),
    "signals": (["leaf", "on_signal", "descend"], {"leaf": 1, "on_signal": 1, "descend": 1}),
}


def options(names):
    return [f"--function={name}" for name in names]


def zones(file="hotlens.data"):
    rows = report("--table", "zones", file=file)["tables"]["zones"]
    return {row["zone"]: row for row in rows if row["zone"] != OWN_ZONE}


def paths(*names, event="calls", file="hotlens.data"):
    """The cost of each stack, with only these functions kept in it."""
    costs = Counter()
    for frames, cost in stacks(*SEARCH, "-e", event, file=file):
        costs[tuple(frame for frame in frames[1:] if frame in names)] += cost
    return costs


def check_calls(expected, file="hotlens.data"):
    """Each call is a zone that ends, and has a whole stack."""
    assert {name: row["count"] for name, row in zones(file).items()} == expected
    leaves = Counter()
    for frames, cost in stacks(*SEARCH, "-e", "calls", "--no-inline", file=file):
        leaves[frames[-1]] += cost
    assert leaves == expected
    document = report(*SEARCH, file=file)
    assert document["meta"]["complete_stacks"] == 1
    assert not {name for name in findings(document) if "function" in name or "calls" in name or "unmatched" in name}
