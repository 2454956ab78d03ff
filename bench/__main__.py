"""Runs the groups named on the command line, or all of them, and prints a Markdown table."""

import importlib
import os
import pkgutil
import platform
import sys
import tempfile

from . import groups, table
from .measure import HOTLENS, PERF, RUNS, output_of


def hardware() -> str:
    facts = dict(line.split(":", 1) for line in output_of(["lscpu"]).splitlines() if ":" in line)
    memory_gib = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    machine = "virtual machine" if "Hypervisor vendor" in facts else "machine"
    return (f"{len(os.sched_getaffinity(0))} CPUs of a {facts.get('Model name', platform.machine()).strip()} "
            f"{machine}, {memory_gib:.0f} GiB, Linux {platform.release()}, load {os.getloadavg()[0]:.1f} at the start")


def main(chosen: list[str]) -> int:
    known = [module.name for module in pkgutil.iter_modules(groups.__path__)]
    if unknown := set(chosen) - set(known):
        print(f"bench: no group is called {', '.join(unknown)}; there are {', '.join(known)}", file=sys.stderr)
        return 2
    programs = [str(HOTLENS), PERF, "samply"]
    print(f"Hardware: {hardware()}.")
    print(f"Programs: {'; '.join(output_of([tool, '--version']).strip() for tool in programs)}.")
    print(f"Times are medians of at least {RUNS} interleaved runs. One untimed run of each side comes first, so the\n"
          "page cache and each tool's own caches are warm. Output goes to /dev/null. Memory is peak RSS, which counts\n"
          "the pages of mapped files. A ratio above 1 is in hotlens's favour.\n")
    print(table.HEADER, flush=True)
    for name in chosen or known:
        with tempfile.TemporaryDirectory(prefix="hotlens-bench-") as scratch:
            os.chdir(scratch)
            for row in importlib.import_module(f"{groups.__name__}.{name}").rows():
                print(row.markdown(), flush=True)
    return 0


sys.exit(main(sys.argv[1:]))
