"""Sampled profiles of programs in four languages. The C++ one is the JVM's compiler, with over 300 MB of DWARF."""

import hashlib
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import workloads
from ..measure import HOTLENS, PERF, Command, cost_of, interleaved, meta_of, output_of, race
from ..table import Row, against, duration, size

LEDGER = workloads.PROGRAMS / "languages" / "ledger.rs"
JDK = Path("/usr/lib/jvm") / f"java-17-openjdk-{output_of(['dpkg', '--print-architecture']).strip()}" / "bin"
GO = "/usr/bin/go"
PEER_LIMIT_SECONDS = 20
HERTZ = 999
OUTPUTS: list[list[str]] = [
    *(["report", "--format", form] for form in ["text", "json", "csv", "markdown", "html"]),
    *(["report", "--table", table] for table in ["lines", "callers", "call_tree"]),
    *(["export", "--to", form] for form in ["folded", "svg", "pprof", "callgrind", "speedscope", "perfetto", "sqlite"]),
    ["annotate"], ["script"], ["diff", "FILE"], ["query", "SELECT thread, sum(cost) FROM samples GROUP BY 1"]]


@dataclass(frozen=True)
class Program:
    name: str
    brief: Command  # a few tenths of a second
    usual: Command  # about three seconds
    call_graph: str  # for perf


def versioned(name: str) -> str:
    """The inputs' folder outlives an upgrade of these, and recordings do not."""
    versions = output_of(["dpkg-query", "-W", "openjdk-17-jre-headless", "rustc", "golang-go"]) + LEDGER.read_text()
    return f"{name}-{hashlib.sha256(versions.encode()).hexdigest()[:8]}"


def programs() -> list[Program]:
    ledger = workloads.cached(versioned("ledger"),
                              lambda path: output_of(["/usr/bin/rustc", "-O", "-g", LEDGER, "-o", path]))
    gofmt = workloads.cached(versioned("gofmt"), lambda path: output_of([GO, "build", "-o", path, "cmd/gofmt"]))
    sources = Path(output_of([GO, "env", "GOROOT"]).strip()).resolve() / "src"
    compiled = ["-Xcomp", "-XX:-TieredCompilation", "-XX:+UseSerialGC"]
    jdeps: Command = [JDK / "jdeps", "-J-XX:+PreserveFramePointer", "-J-XX:+UnlockDiagnosticVMOptions",
                      "-J-XX:+DumpPerfMapAtExit", "-v", "-m"]
    packages = ["net", "runtime", "syscall", "crypto", "cmd/compile/internal/ssa", "cmd/vendor"]
    return [Program("C++", [JDK / "java", *compiled, "-version"],
                    [JDK / "javac", *(f"-J{flag}" for flag in compiled), "-version"], "dwarf,32768"),
            Program("Rust", [ledger, "25"], [ledger, "250"], "dwarf,32768"),
            Program("Go", [gofmt, "-l", sources / "net"], [gofmt, "-l", *(sources / name for name in packages)], "fp"),
            Program("Java", [*jdeps, "java.logging"], [*jdeps, "java.desktop"], "fp")]


def perf_recording(program: Program) -> Path:
    def make(path: Path) -> None:
        workloads.perf_record(path, HERTZ, program.usual, "--call-graph", program.call_graph)
    if program.name != "Java":
        return workloads.cached(versioned(f"{program.name}-perf"), make)
    make(Path("java.data"))  # perf needs the names that the JVM leaves in /tmp
    return Path("java.data")


def own_recording(program: Program, hertz: int) -> Path:
    return workloads.cached(versioned(f"{program.name}-{hertz}"), lambda path: output_of(
        [HOTLENS, "record", "-F", str(hertz), "-o", path, "--", *program.usual]))


def seconds_added(command: Command) -> float:
    """Before the measured program starts and after it ends."""
    start = time.time()
    output_of(command, stdout=subprocess.DEVNULL)
    return time.time() - start - (float(Path("ended").read_text()) - float(Path("began").read_text()))


def live_row(program: Program) -> Row:
    stamped: Command = ["bash", "-c", 'echo $EPOCHREALTIME > began; "$@"; echo $EPOCHREALTIME > ended', "bash",
                        *program.brief]
    both = f'{PERF} record -e cpu-clock -F {HERTZ} --call-graph $0 -- "$@" && {PERF} report --stdio --no-inline -g none'
    commands: list[Command] = [[HOTLENS, "--", *stamped], ["sh", "-c", both, program.call_graph, *stamped]]
    ours, perf = (statistics.median(runs) for runs in interleaved(seconds_added, commands))
    return against(f"{program.name}: what `hotlens -- CMD` adds to a short run", ours,
                   "perf, with no inlined functions", perf, 10)


def limited_seconds(command: Command) -> float:
    # perf leaves addr2line running, and `timeout` ends a whole process group.
    return cost_of(["sh", "-c", f'timeout {PEER_LIMIT_SECONDS} "$@" || test $? = 124', "sh", *command]).seconds


def report_rows(program: Program) -> Iterator[Row]:
    recording = perf_recording(program)
    samples = workloads.samples_in(recording)
    if (read := meta_of(recording)["samples"]) != samples:
        raise SystemExit(f"bench: hotlens reads {read} samples from {recording}, and perf {samples}")
    report: Command = ["env", f"XDG_CACHE_HOME={Path.cwd() / 'cache'}", HOTLENS, "report", recording]

    def seconds_without(entries: str) -> float:
        def measure(command: Command) -> float:
            for entry in Path("cache/hotlens/store").glob(entries):
                entry.unlink()
            return cost_of(command).seconds
        return statistics.median(interleaved(measure, [report])[0])
    perf = limited_seconds([PERF, "report", "--stdio", "-i", recording])
    peer = "perf, one run" if perf < PEER_LIMIT_SECONDS else "perf, stopped unfinished"
    yield against(f"{program.name}: `report` of perf's {samples:,} samples, with an empty store",
                  seconds_without("*"), peer, perf, 10)
    yield against("the same, with the program in the store", seconds_without("*.answers"), peer, perf, 10)
    ours, samply = race(report, ["samply", "import", "--save-only", "-o", "profile.json", recording])
    yield against("the same again", ours.seconds, "`samply import`, no names", samply.seconds, 2)


def output_row(program: Program) -> Row:
    def command(output: list[str], recording: Path) -> Command:
        return [HOTLENS, output[0], recording, *(str(recording) if word == "FILE" else word for word in output[1:])]
    usual, tenfold = own_recording(program, HERTZ), own_recording(program, 10 * HERTZ)
    slowest = max(OUTPUTS, key=lambda output: cost_of(command(output, tenfold)).seconds)
    large, small = race(command(slowest, tenfold), command(slowest, usual))
    growth = large.seconds / small.seconds
    return Row(f"{program.name}: the slowest of {len(OUTPUTS)} outputs of {meta_of(tenfold)['samples']:,} samples, "
               f"`{' '.join(slowest)}`", f"{duration(large.seconds)}, {size(large.peak_bytes)}",
               f"a tenth of the samples: {duration(small.seconds)}", growth, "at most 10x", growth <= 10)


def rows() -> Iterator[Row]:
    for program in programs():
        yield live_row(program)
        yield from report_rows(program)
        yield output_row(program)
