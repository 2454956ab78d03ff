"""Files of extreme shape, each with one dimension of a given size. Each builder returns the total that a report must
show: samples, zones, switches, counts or readings.

Usage: shapes.py SHAPE SIZE FILE   writes the file, with the library that it names beside it, and prints the total."""

import json
import random
import struct
import sys
from pathlib import Path

import harness
import perfdata
import spedata
import sunway_logs
import tracefiles
from perfdata import BASE


class Code:
    """A library whose functions are f0, f1 and so on."""

    def __init__(self, path, count):
        self.path, self.count = Path(f"{path}.so").resolve(), count
        self.build_id = struct.pack("<Q", count).ljust(20, b"s")
        source = "".join(f".type f{i},%function\nf{i}: .fill 16,1,0x90\n.size f{i},16\n" for i in range(count))
        harness.run("gcc", "-shared", "-nostdlib", f"-Wl,--build-id=0x{self.build_id.hex()}", "-x", "assembler", "-",
                    "-o", self.path, input=source)
        text = next(line for line in harness.run("objdump", "-h", self.path).stdout.splitlines() if " .text " in line)
        self.start = BASE + int(text.split()[5], 16)

    def __getitem__(self, number):
        return self.start + 16 * (number % self.count) + 8

    def stack(self, chance):
        return [self[0], *(self[chance.randrange(1, 4) + 3 * level] for level in range(3)),
                self[chance.randrange(self.count)]]


class Samples(perfdata.Recording):
    def __init__(self, path, functions=50, events=(perfdata.CPU_CLOCK,)):
        super().__init__(*events)
        self.path, self.code, self.chance, self.count = path, Code(path, functions), random.Random(1), 0
        self.run(1000, "app")

    def place(self, pid, start, size, path, build_id=bytes(20)):
        body = struct.pack("<iiQQQI20sII", pid, pid, start, size, 0, 20, build_id, 5, 2)
        self.add(10, body + perfdata.padded(str(path)), pid, None, perfdata.USER | 1 << 14)

    def run(self, pid, name):
        self.comm(pid, name, is_exec=True)
        self.place(pid, BASE, 1 << 26, self.code.path, self.code.build_id)

    def hit(self, pid=1000, stack=None, **options):
        self.sample(pid, stack or self.code.stack(self.chance), 10**6, **options)
        self.count += 1
        if self.count % 1000 == 0:
            self.round()

    def done(self):
        self.save(self.path)
        return self.count


def recursion(path, depth):
    """A descent parser: eight functions call each other, and each sample has other frames at the end."""
    samples = Samples(path)
    stack = []
    for _ in range(500):
        del stack[depth - samples.chance.randrange(depth // 10):]
        stack += [samples.code[samples.chance.randrange(8)] for _ in range(depth - len(stack))]
        samples.hit(stack=stack)
    return samples.done()


def threads(path, count):
    samples = Samples(path)
    for tid in range(2000, 2000 + count):
        samples.fork(1000, 1000, tid)
        samples.comm(1000, f"worker-{tid}", tid)
    for number in range(10 * count):
        samples.hit(tid=2000 + number % count, cpu=number % 4)
    return samples.done()


def processes(path, count):
    samples = Samples(path)
    for pid in range(2000, 2000 + count):
        samples.fork(1000, pid)
        samples.run(pid, f"tool{pid % 100}")
        for number in range(10):
            samples.place(pid, (0x7F00 << 32) + (pid << 24) - (number << 16), 1 << 16, f"/none/lib{number}.so",
                          bytes([number + 1]) * 20)
        for _ in range(4):
            samples.hit(pid)
        samples.exit(pid)
    return samples.done()


def mappings(path, count, modules=10, forks=False):
    """From the top down, as the kernel places them."""
    samples = Samples(path)
    for number in range(count):
        start, module = (0x7F00 << 32) - (number << 16), number % modules
        samples.place(1000, start, 1 << 16, f"/none/lib{module}.so", struct.pack("<Q12x", module + 1))
        pid = 2000 + number if forks else 1000
        if forks:
            samples.fork(1000, pid)
        samples.hit(pid, [samples.code[0], start + 64])
        if forks:
            samples.exit(pid)
    return samples.done()


def cpus(path, count):
    """Each CPU's samples come in a block, as from its ring."""
    samples = Samples(path)
    for turn in range(10):
        for cpu in range(count):
            for number in range(50):
                time = 2 * perfdata.START + (turn * 50 + number) * 10**6 + cpu
                samples.sample(1000, samples.code.stack(samples.chance), 10**6, 2000 + cpu, cpu=cpu, time=time)
        samples.round()
    samples.count = 500 * count
    return samples.done()


def functions(path, count):
    samples = Samples(path, count)
    for number in range(count):
        samples.hit(stack=[samples.code[i] for i in (0, number // 1000, number // 30, number, 1)][:4 + number % 2])
    return samples.done()


def events(path, count):
    samples = Samples(path, 2000, [(4, number + 1) for number in range(count)])
    for number in range(500 * count):
        samples.hit(event=number % count)
    return samples.done()


def accesses(path, cpus=2, threads=1, maps=1):
    chance, code, trace = random.Random(1), Code(path, 500), spedata.Trace(cpus=cpus, piece_records=100)
    trace.start(1000, "app", code)
    for number in range(maps):
        trace.map(1000, (0x7F00 << 32) - (number << 16), 1 << 15)
    for tid in range(1001, 1000 + threads):
        trace.thread(1000, tid)
    count = max(500 * cpus, 10 * threads, 10 * maps)
    for number in range(count):
        address = (0x7F00 << 32) - (chance.randrange(maps) << 16) + chance.randrange(1 << 15)
        trace.op(spedata.Op(code[chance.randrange(500)], chance.choice([spedata.LOAD, spedata.STORE]), address,
                            context=1000 + chance.randrange(threads)), number % cpus)
    trace.save(path)
    return count


def lines(path, texts):
    texts = list(texts)
    Path(path).write_text("".join(text + "\n" for text in texts))
    return len(texts)


def chain(path, depth):
    """Folded stacks through distinct functions."""
    return lines(path, (";".join(f"f{i}" for i in range(depth - cut)) + " 1" for cut in range(20)))


def long_name(path, callers):
    return lines(path, (f"main;caller{i};{'w' * 20_000} 1" if i % 2 else f"main;caller{i} 1" for i in range(callers)))


def chrome(path, events):
    events = [{"ph": "X", "pid": 7, "tid": 7, **event} for event in events]
    Path(path).write_text(json.dumps({"traceEvents": events}))
    return sum(event["ph"] != "e" for event in events)


def nested_zones(path, depth):
    return chrome(path, (dict(name=f"zone{(level * level + turn) % 7}", ts=4 * depth * turn + level,
                              dur=2 * (depth - level)) for turn in range(10) for level in range(depth)))


def zones(path, count, names=20, threads=1, processes=1):
    return chrome(path, (dict(name=f"zone{i // 2 % names}" if i % 2 else "task", ts=i // 2 * 10 + i % 2,
                              dur=8 - i % 2 * 4, pid=7 + i // 2 % processes, tid=7 + i // 2 % threads)
                         for i in range(10 * count)))


def gauges(path, count):
    return chrome(path, (dict(ph="C", name=f"queue{i % count}", ts=i, args={"value": i % 13})
                         for i in range(10 * count)))


def open_spans(path, count):
    return chrome(path, (dict(ph="be"[i // count], cat="io", name="load", id=i % count, ts=i)
                         for i in range(2 * count)))


def switches(path, form, threads=8, cpus=4, marks=0):
    """Each switch takes the thread that has slept longest, which the one before it woke."""
    count, tids = max(10 * threads, 400 * cpus, 2 * marks), range(100, 100 + threads + cpus)
    tracefiles.NAMES.update({tid: f"worker-{tid}" for tid in tids})
    running, happened = [0] * cpus, []

    def add(name, /, **fields):
        happened.append(tracefiles.Event(tracefiles.START + 1000 * len(happened), cpu, running[cpu], name, fields))

    for number in range(count):
        cpu, tid = number % cpus, tids[number % len(tids)]
        add("sched_waking", comm=tracefiles.NAMES[tid], pid=tid, prio=120, target_cpu=cpu)
        add("sched_switch", **tracefiles.switch(0, cpu, running[cpu], int(running[cpu] > 0), tid).fields)
        running[cpu] = tid
        if number % 5 == 0:
            add("cpu_frequency", state=100_000 * (8 + number // cpus % 13), cpu_id=cpu)
        if marks:
            add("print", buf=f"B|100|step{number % marks}\n")
            add("print", buf="E|100\n")
    Path(path).write_bytes(tracefiles.WRITERS[form](happened))
    return count


def counts(path, scopes, events=("cycles", "instructions"), intervals=50):
    return lines(path, (f"{second + 1:6}.000100000,{scope},1000,,{event},1000100000,100.00,,"
                        for second in range(intervals) for event in events for scope in scopes))


def gpu_load(path, count):
    blocks = "gpu ee vgt ta sx sh spi sc pa db cb".split()
    return lines(path, (f"{16 * 10**8 + i}.{i % 999}: bus 03, "
                        + "".join(f"{block} {(i + 7 * k) % 121 / 1.2:.2f}%, " for k, block in enumerate(blocks))
                        + "vram 4.95% 200.91mb, sclk 32.36% 0.340ghz" for i in range(count)))


def regions(path, count):
    values = {f"k{i}": [(1000 + i + core, 500 + core) for core in range(64)] for i in range(count)}
    Path(path).write_text(sunway_logs.lwpf3(["CYCLE", "INST"], values))
    return count


# Each builder, and a large size.
SHAPES = {
    "recursion": (recursion, 4000),
    "threads": (threads, 20_000),
    "processes": (processes, 20_000),
    "mappings": (mappings, 60_000),
    "modules": (lambda path, size: mappings(path, size, modules=size), 10_000),
    "forks": (lambda path, size: mappings(path, size, forks=True), 10_000),
    "cpus": (cpus, 256),
    "functions": (functions, 200_000),
    "events": (events, 200),
    "spe-cpus": (lambda path, size: accesses(path, cpus=size), 256),
    "spe-threads": (lambda path, size: accesses(path, threads=size), 20_000),
    "spe-mappings": (lambda path, size: accesses(path, maps=size), 20_000),
    "folded-chain": (chain, 20_000),
    "folded-name": (long_name, 2000),
    "chrome-nesting": (nested_zones, 10_000),
    "chrome-names": (lambda path, size: zones(path, size, names=5 * size), 20_000),
    "chrome-threads": (lambda path, size: zones(path, size, threads=size), 20_000),
    "chrome-processes": (lambda path, size: zones(path, size, threads=size, processes=size), 20_000),
    "chrome-gauges": (gauges, 20_000),
    "chrome-spans": (open_spans, 50_000),
    **{f"{name}-{side}": (lambda path, size, form=form, side=side: switches(path, form, **{side: size}), size)
       for name, form in [("ftrace", "ftrace"), ("dat", "trace.dat"), ("perfetto", "Perfetto"), ("htrace", "htrace")]
       for side, size in [("threads", 10_000), ("cpus", 256)]},
    "ftrace-marks": (lambda path, size: switches(path, "ftrace", marks=size), 20_000),
    "stat-cpus": (lambda path, size: counts(path, [f"CPU{i}" for i in range(size)], intervals=500), 256),
    "stat-threads": (lambda path, size: counts(path, [f"app-{i + 1}" for i in range(size)], intervals=10), 10_000),
    "stat-events": (lambda path, size: counts(path, ["CPU0", "CPU1"], [f"r{i + 1:x}" for i in range(size)]), 2000),
    "radeontop": (gpu_load, 86_400),
    "sunway": (regions, 5000),
}

if __name__ == "__main__":
    print(SHAPES[sys.argv[1]][0](sys.argv[3], int(sys.argv[2])))
