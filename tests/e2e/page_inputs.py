"""A run of each kind that the visual report shows. Each function fills the current folder and returns the command line
of its report. As a program, this writes NAME.html and NAME.json of each into a folder, for the browser tests."""

import os
import random
import sys
from pathlib import Path

import perfdata
import spedata
from harness import CORPUS, ROOT, build, hotlens
from sunway_logs import lwpf3
from test_schedule import AWAKE, US, Trace
from zoned import SHARED

HOSTILE = ["</script><img src=x onerror=alert(1)>", "operator<<", "计算热点", b"bad\xff\xfe", "=SUM(A1:A9)", "a,\"b\";c",
           "\x1b[31mred", "]]><!--&amp;", "\uffff"]
HEAP = 0x50000000


def recorded():
    program = build(ROOT / "examples" / "word_count.c")
    hotlens("record", "-q", "--duration", "300ms", "--", program, status=None)
    return ["report", "hotlens.data"]


def counted():
    hotlens("count", "-q", "--cache-sim=yes", "--", build("callgrind/calls.cpp"))
    return ["report", "hotlens.data"]


def annotated():
    hotlens("record", "-q", "-e", "page-faults", "-c", 1, "--", build("annotate/kernels.c"), "touch")
    return ["annotate", "hotlens.data", "touch"]


def random_stacks(path, names, seed, samples=400, slow=None, depth=4):
    """Two events on three threads. Stacks start at the first name, and may recur; `slow` is sampled thrice as often."""
    rng = random.Random(seed)
    library = perfdata.Library("libwork.so", *names)
    recording = perfdata.Recording(perfdata.CYCLES, perfdata.INSTRUCTIONS)
    recording.start(100, "work", library)
    for tid in (101, 102):
        recording.fork(100, 100, tid)
        recording.comm(100, names[1][:15], tid)
    for _ in range(samples):
        stack = [names[0], *rng.choices(names[1:], k=rng.randint(1, depth))]
        for _ in range(3 if stack[-1] == slow else 1):
            recording.sample(100, [library[name] for name in stack], rng.randint(900, 1100), rng.randint(100, 102),
                             event=rng.random() < 0.3)
    return recording.save(path)


def stacks():
    return ["report", random_stacks("stacks.data", ["main", "parse", "solve", "emit", "hash"], seed=1)]


def deep():
    return ["report", random_stacks("deep.data", ["main", "a", "b", "c"], seed=7, samples=3000, depth=80)]


def hostile():
    return ["report", random_stacks("<b>.data", ["main", *HOSTILE], seed=2)]


def compared():
    names = ["main", "parse", "solve", "emit", "hash"]
    return ["diff", random_stacks("a.data", names, 3, 4000), random_stacks("b.data", names, 4, 4000, slow="hash")]


def memory():
    rng = random.Random(5)
    library = perfdata.Library("libwork.so", "walk_list", "sum_rows")
    trace = spedata.Trace()
    trace.start(100, "work", library)
    trace.map(100, HEAP, 1 << 36, "[heap]")
    for name, kind, events, source, latency, count in [
            ("sum_rows", spedata.LOAD, spedata.L1_HIT, 0, 7, 900),
            ("sum_rows", spedata.LOAD, spedata.L2_HIT, 8, 20, 400),
            ("walk_list", spedata.LOAD, spedata.L3_HIT, 11, 70, 250),
            ("walk_list", spedata.LOAD, spedata.DRAM | spedata.TLB_WALK, 14, 330, 200),
            ("sum_rows", spedata.STORE, spedata.L1_HIT, None, 5, 300)]:
        for _ in range(count):
            trace.op(spedata.Op(library[name] + 4 * rng.randrange(3), kind, HEAP + 64 * rng.randrange(5000), events,
                                round(latency * rng.lognormvariate(0, 0.3)) + 2, source=source))
    return ["report", trace.save()]


def counters():
    """A HIP08 core for 20 intervals of half a second. In the nth, a channel reads n * 50M units of 32 bytes."""
    million = {"r11": 1300, "r8": 1000, "r1b": 1300, "r2014": 700, "r201d": 110, "r10": 9, "r2013": 1, "r7001": 720,
               "r7004": 550, "r7005": 30, "r7006": 470, "r7007": 390, "r3": 30, "r4": 400,
               "hisi_sccl1_ddrc0/flux_wr/": 40, "hisi_sccl1_ddrc1/flux_wr/": 35, "hisi_sccl1_ddrc1/flux_rd/": 100}
    Path("counts.csv").write_text("".join(
        f"{n / 2:.9f},{count * 10**6},,{event},500000000,100.00,,\n" for n in range(1, 21)
        for event, count in {**million, "hisi_sccl1_ddrc0/flux_rd/": 50 * (n % 7)}.items()))
    return ["report", "counts.csv", "--cpu", "hip08"]


def sunway():
    def cores(skew, *rates):
        return [tuple(round(rate * 1e8 * (1 + skew * (core // 8 + core % 8 / 4))) for rate in rates)
                for core in range(64)]

    runs = {("CNT_INST", "CYC_DATA_REL_BLOCK", "CYC_PIPE_MISS"): (0.7, 0.31, 0.04),
            ("CYC_GLQ_BLOCK", "CYC_ACCESS_BLOCK", "CNT_GLD"): (0.08, 0.17, 0.0002)}
    Path("job.log").write_text("".join(
        lwpf3((*events, "CYCLE"), {"force": cores(0.2, *rates, 1), "halo": cores(0, *(r / 9 for r in rates), 0.2)},
              details=True) for events, rates in runs.items()))
    return ["report", "job.log"]


def scheduled():
    """Four CPUs, of which two go faster, for 100 ms. The first thread marks zones while it runs."""
    rng = random.Random(6)
    trace = Trace()
    trace.names = dict(enumerate(["render", "audio", "</script>", "=1+1", "计算", "worker", "logger", "decoder"], 10))
    trace.pids = {tid: 10 if tid < 15 else 15 for tid in trace.names}
    for step in range(1000):
        time, cpu = step * 100 * US, step % 4
        previous = trace.running.get(cpu, 0)
        tid = rng.choice([0, 0, *(tid for tid in trace.names if tid not in trace.running.values())])
        if step < 4 or rng.random() < 0.1:
            trace.frequency(time, cpu, rng.choice([600_000, 1_200_000, 1_800_000]) + cpu // 2 * 600_000)
        if rng.random() < 0.3:
            trace.irq(time + US, cpu, 20 + step % 3, True)
            trace.irq(time + 9 * US, cpu, 20 + step % 3, False)
        if tid == previous or rng.random() < 0.4:
            continue
        if previous == 10:
            trace.add(time + 10 * US, cpu, "tracing_mark_write", "E|10")
        if tid:
            trace.wake(time + 10 * US, cpu, tid)
        if not previous:
            trace.idle(time + 15 * US, cpu, AWAKE)
        trace.switch(time + rng.randint(20, 60) * US, cpu, tid, "S")
        if not tid:
            trace.idle(time + 70 * US, cpu, rng.randrange(2))
        if tid == 10:
            trace.add(time + 70 * US, cpu, "tracing_mark_write", f"B|10|{rng.choice(['draw', HOSTILE[0]])}")
            trace.add(time + 80 * US, cpu, "tracing_mark_write", f"C|10|queue|{rng.randrange(9)}")
    return ["report", trace.save()]


def framed():
    hotlens("trace", "-q", "--", build("frames.c", *SHARED))
    return ["report", "hotlens.data"]


def public_trace():
    return ["report", CORPUS / "sched" / "android_8cpu_surfaceflinger.html"] if CORPUS.exists() else None


RUNS = [recorded, counted, annotated, stacks, deep, hostile, compared, memory, counters, sunway, scheduled,
        framed, public_trace]


def write_all(folder):
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    for make in RUNS:
        (folder / make.__name__).mkdir()
        os.chdir(folder / make.__name__)
        command = make()
        for form in ("html", "json") if command else ():
            hotlens(*command, "--format", form, "-o", f"../{make.__name__}.{form}")


if __name__ == "__main__":
    write_all(Path(sys.argv[1]).resolve())
