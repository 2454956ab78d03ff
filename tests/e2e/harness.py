"""Builds test programs and runs hotlens as a user would."""

import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
CORPUS = ROOT.parent / "shared" / "corpus"
HOTLENS = str(Path(os.environ.get("HOTLENS", ROOT / "build" / "hotlens")).resolve())
# perf 7, from scripts/get-peers; None where it is not installed.
PERF_NEW = shutil.which(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hotlens-peers/bin/perf-new")


def run(*command, status=0, **options):
    """Runs a command and checks its exit status, unless `status` is None."""
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 120, **options}
    result = subprocess.run([str(word) for word in command], **options)
    assert status is None or result.returncode == status, f"{command}: {result.returncode}\n{result.stderr}"
    return result


def hotlens(*arguments, **options):
    return run(HOTLENS, *arguments, **options)


def build(source, *flags, output=None, compiler=None):
    """Compiles tests/programs/SOURCE into the current folder: optimised, with no frame pointers."""
    source = PROGRAMS / source
    output = Path(output or source.stem).resolve()
    compiler = compiler or ("g++" if source.suffix == ".cpp" else "gcc")
    run(compiler, "-O2", "-g", "-fomit-frame-pointer", "-pthread", source, *flags, "-o", output)
    return output


def record(*command, options=(), **run_options):
    hotlens("record", *options, "--", *command, **run_options)


def report(*arguments, file="hotlens.data", **options):
    return json.loads(hotlens("report", file, "--format", "json", *arguments, **options).stdout)


def table(name, *arguments, **options):
    return report("--table", name, *arguments, **options)["tables"][name]


def functions(*arguments, **options):
    """Rows of the functions table by name; the costlier one where two share a name."""
    return {row["function"]: row for row in reversed(table("functions", *arguments, **options))}


def findings(document):
    return {finding["id"]: finding for finding in document["findings"]}


def stacks(*arguments, file="hotlens.data", **options):
    """(frames, cost) pairs; the frames start with the thread's name and go on from the root to the leaf."""
    lines = hotlens("export", file, "--to", "folded", *arguments, **options).stdout.splitlines()
    return [(frames.split(";"), int(cost)) for frames, cost in (line.rsplit(" ", 1) for line in lines)]


def share(pairs, predicate):
    """The part of the cost in the stacks whose frames satisfy `predicate`."""
    return sum(cost for frames, cost in pairs if predicate(frames)) / sum(cost for _, cost in pairs)
