"""Builds programs on libhotlens, and reads their traces."""

from pathlib import Path

import harness

LIBRARIES = Path(harness.HOTLENS).parent
SHARED = (f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lhotlens")
STATIC = (LIBRARIES / "libhotlens.a",)


def trace(*command, options=(), **run_options):
    """Returns the numbers that the command printed."""
    result = harness.hotlens("trace", "-q", *options, "--", *command, **run_options)
    return [int(word) for word in result.stdout.split()]


def zones(file="hotlens.data"):
    return {row["zone"]: row for row in harness.table("zones", file=file)}


def counts(file="hotlens.data"):
    return {name: row["count"] for name, row in zones(file).items() if row["count"]}


def paths(file="hotlens.data"):
    """How often each path of zones, such as "outer;inner", was taken."""
    found, path = {}, []
    for row in harness.table("zone_tree", file=file):
        path[row["depth"]:] = [row["zone"]]
        if row["depth"]:
            found[";".join(path[1:])] = found.get(";".join(path[1:]), 0) + row["count"]
    return found


def zone_sums(*options, file):
    rows = harness.table("zones", *options, file=file)
    return {row["zone"]: (row["count"], row["total_ns"], row["self_ns"]) for row in rows if row["count"]}
