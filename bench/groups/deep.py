"""`profile --deep`: whether it names planted problems at their lines, and leaves cures and healthy programs alone."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import workloads
from ..measure import ENVIRONMENT, HOTLENS, ROOT, Command, output_of
from ..table import Row

SHAPES = ROOT / "tests" / "programs" / "deep"
EXAMPLES = {"strided_access": "cache_misses", "unpredictable_branch": "branch_mispredictions",
            "scalar_loop": "not_vectorised", "lock_contention": "lock_contention", "sleeping_io": "sleeping",
            "page_fault_churn": "page_faults", "allocation_churn": "allocation_churn"}
OTHERS = {"shapes.c": {"chase": "cache_misses", "multiply": "cache_misses", "spin": "lock_contention",
                       "journal": "io_wait", "nap": "sleeping", "scratch": "page_faults", "dot": "not_vectorised"},
          "shapes.cpp": {"columns": "cache_misses", "filter": "branch_mispredictions", "tally": "lock_contention",
                         "doze": "sleeping", "labels": "allocation_churn", "events": "allocation_churn",
                         "alias": "not_vectorised"}}
HEALTHY = ["stream", "recur", "background", "parallel", "alone"]


@dataclass(frozen=True)
class Case:
    command: list[str]
    problem: str
    location: str


def built(source: Path) -> str:
    program = source.name.replace(".", "_")
    output_of(["g++" if source.suffix == ".cpp" else "gcc", "-O2", "-g", "-fomit-frame-pointer", "-fopenmp-simd",
               "-pthread", source, "-o", program])
    return f"./{program}"


def marked_line(source: Path, mark: str) -> str:
    return next(f"{source}:{number}" for number, line in enumerate(source.read_text().splitlines(), 1)
                if f"/* {mark} */" in line)


def findings(command: Command, *options: str) -> Any:
    subprocess.run([HOTLENS, "--deep", "-q", "--pass-limit", "5s", *options, "--", *command], stdin=subprocess.DEVNULL,
                   stdout=subprocess.DEVNULL, env=ENVIRONMENT, check=True)
    return json.loads(output_of([HOTLENS, "report", "--format", "json"]))["findings"]


def is_named(case: Case, *options: str) -> bool:
    top = findings(case.command, *options)[0]
    return (top["id"], top.get("location")) == (case.problem, case.location)


def is_cured(case: Case) -> bool:
    return all(finding["id"] != case.problem for finding in findings([*case.command, "fixed"]))


def gain_is_confirmed(case: Case) -> bool:
    command = " ".join(case.command)
    document = output_of([HOTLENS, "diff", "--format", "json", "--budget", "3s", "--run", command, f"{command} fixed"])
    return any(row["event"] in ("duration_time", "cpu-clock") and (row["name"], row["verdict"]) == ("total", "better")
               for row in json.loads(document)["tables"]["changes"])


def tally(work: str, results: dict[str, bool]) -> Row:
    missed = ", ".join(name for name, is_good in results.items() if not is_good)
    score = f"{sum(results.values())} of {len(results)}"
    return Row(f"`--deep`: {work}", f"{score}; not {missed}" if missed else score, target="all", met=not missed)


def rows() -> Iterator[Row]:
    sources = {name: ROOT / "examples" / f"{name}.c" for name in EXAMPLES}
    examples = {name: Case([built(source)], EXAMPLES[name], marked_line(source, "PROBLEM"))
                for name, source in sources.items()}
    programs = {file: built(SHAPES / file) for file in OTHERS}
    others = {name: Case([programs[file], name], problem, marked_line(SHAPES / file, name))
              for file, problems in OTHERS.items() for name, problem in problems.items()}
    both = examples | others
    for title, cases in ("examples", examples), ("other programs", others):
        yield tally(f"{title} whose problem is the top finding, at its line",
                    {name: is_named(case) for name, case in cases.items()})
    yield tally("the examples with `--sampler ptrace`",
                {name: is_named(case, "--sampler", "ptrace") for name, case in examples.items()})
    yield tally("fixed programs without that finding", {name: is_cured(case) for name, case in both.items()})
    yield tally("examples whose gain `diff` confirms",
                {name: gain_is_confirmed(case) for name, case in examples.items()})
    healthy: dict[str, Command] = {name: [programs["shapes.c"], name] for name in HEALTHY}
    healthy |= {"dgemm": [workloads.dgemm(), "3"], "xz": ["xz", "-c", "-0", HOTLENS]}
    yield tally("healthy programs without a warning",
                {name: all(finding["severity"] == "info" for finding in findings(command))
                 for name, command in healthy.items()})
