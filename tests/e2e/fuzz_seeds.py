"""Small valid inputs of every parser, made by the other tests' builders.

Usage: fuzz_seeds.py FOLDER   writes FOLDER/seeds/TARGET/*, with the beginnings of the public files if they are here."""

import ctypes
import gzip
import io
import json
import lzma
import os
import random
import struct
import sys
from pathlib import Path

import export_inputs
import page_inputs
import perfdata
import pmutree
import spedata
import test_archives
import test_callgrind_format
import test_chrome
import test_given_metrics
import test_graphics_files
import test_other_tools
import test_sched_perf_data
import test_script
import test_spe
import test_stack_text
import test_stat_files
import test_sunway
import tracefiles
from harness import CORPUS, ROOT, build, hotlens, run

FOLDED = "app-1/2;main;parse_[j];read_[k] 30\napp-1/2;main;emit (a.py:3) 12\nother-3/3;main;emit_[i] 5\n"
MESA = "".join(f"{i} {mark} {third + test_graphics_files.START * (mark <= 150)}\n"
               for i, (mark, third) in enumerate(test_graphics_files.frames(5)))
RADEONTOP = "\n".join(test_graphics_files.DUMP) + "\n"
SMALL = ("-shared", "-fPIC", "-Wl,-z,noseparate-code")
SUNWAY_LOGS = list(test_sunway.LOGS.values())
SCHEDULES = {"ftrace": ("ftrace", "latency", "perf script", "atrace"), "systrace": ("systrace",),
             "tracedat": ("trace.dat",), "hitrace": ("hitrace",), "perfetto": ("Perfetto",), "htrace": ("htrace",)}
PUBLIC = {"perf": "perf/*.data", "spe": "perf/*.spe", "script": "perf-text/script*.txt", "stat": "perf-text/stat*",
          "folded": "perf-text/*.all.folded", "ftrace": "sched/*.txt", "htrace": "sched/*.htrace",
          "perfetto": "sched/*.pftrace", "radeontop": "radeontop/*.txt"}


def contents(path):
    return Path(path).read_bytes()


def unpacked(frame):
    """A mutation of compressed bytes would seldom get past zstd."""
    room = ctypes.create_string_buffer(1 << 20)
    size = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(room, len(room), frame, len(frame))
    assert size > 0
    return room.raw[:size]


def with_plain_names(data):
    start, size = test_other_tools.features_of(data)[241]
    names = unpacked(data[start + 4:start + size])
    section = (data[start:start + 4] + b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(names))
               + (len(names) << 3 | 1).to_bytes(3, "little") + names)
    return data.replace(struct.pack("<QQ", start, size), struct.pack("<QQ", len(data), len(section))) + section


def with_plain_parts(zones):
    file = io.BytesIO(zones)
    plain = file.read(struct.unpack_from("<I", zones, 12)[0])
    while header := file.read(8):
        block, parts = io.BytesIO(file.read(struct.unpack("<II", header)[1])), b""
        while sizes := block.read(8):
            size, stored_size = struct.unpack("<II", sizes)
            stored = block.read(stored_size)
            parts += struct.pack("<II", size, size) + (unpacked(stored) if stored_size < size else stored)
        plain += header[:4] + tracefiles.sized(parts, "I")
    return plain


def switches():
    trace = test_sched_perf_data.Trace(stacks=True)
    for switch in test_sched_perf_data.random_switches(1)[0][:30]:
        trace.switch(*switch)
    trace.save("switches.data")
    return contents("switches.data")


class CopyingRecording(perfdata.Recording):
    """Samples with three registers and a copy of the stack, of which the kernel filled a part."""

    def __init__(self, capacity):
        super().__init__(stacks=False)
        self.type |= 1 << 12 | 1 << 13
        self.capacity = capacity
        for filled in 64, capacity, 0:
            self.sample(7, [perfdata.BASE])
            copy = struct.pack(f"<5Q{capacity}xQ", 2, 0x7000, 0x7000, perfdata.BASE, capacity, filled)
            self.records[-1] = perfdata.record(9, self.records[-1][8:] + copy, perfdata.USER)
            self.round()

    def attr(self, event):
        return super().attr(event)[:80] + struct.pack("<QI36x", 7 << 6, self.capacity)


def tracepoints():
    chance = random.Random(1)
    expressions = [test_script.random_expression(chance, 3) for _ in range(3)]
    for print_format in [*(f'"%#08x %lld %.*s", {text}, (long long)REC->n, 2, REC->s' for text in expressions),
                         '"%s %s", __print_flags(REC->n, "|", {3, "A"}), __print_symbolic(REC->n, {-5, "EIO"})',
                         '"%s %ps %c%%", __print_hex(REC->s, 2), REC->n, REC->n < 0 ? \'-\' : \'+\'']:
        recording = test_script.TracepointRecording(print_format, strings=b'0x1 : "one"\n')
        for number in 1, -5:
            recording.tick(number, b"ab")
        yield recording.bytes(pipe=True)


def recordings():
    export_inputs.random_samples(1, "samples.data")
    hotlens("export", "samples.data", "--to", "pprof", "-o", "samples.pprof")
    events = tracefiles.random_events(3, 80, cpus=2)
    traces = {name: write(events) for name, write in tracefiles.WRITERS.items()}
    spe = test_spe.random_trace(spedata.NEOVERSE_N1, 2, 60)
    counts = test_callgrind_format.PLAIN.encode()
    return {
        "perf": [contents("samples.data"), switches(), CopyingRecording(64).bytes(),
                 with_plain_names(contents(ROOT / "tests/data/format-1.data"))],
        "zones": [with_plain_parts(contents(ROOT / "tests/data/zones-1.data"))],
        "spe": [spe.bytes(), spe.bytes(pipe=True), b"".join(spe.rings[0])],
        "pprof": [gzip.decompress(contents("samples.pprof"))],
        "callgrind": [counts, test_callgrind_format.COMPRESSED, test_callgrind_format.SIMULATION],
        "chrome": [json.dumps(test_chrome.EVENTS), json.dumps(test_chrome.profile_events()),
                   contents(export_inputs.zones())],
        "script": [test_stack_text.SCRIPT],
        "folded": [FOLDED],
        "mesa": [MESA],
        "radeontop": [RADEONTOP],
        "sunway": SUNWAY_LOGS,
        "stat": [test_stat_files.EXAMPLE, contents(export_inputs.counters()),
                 contents(page_inputs.counters()[1])[:3000],
                 '{"interval" : 1.0, "cpu" : "0", "counter-value" : "12.0", "unit" : "", "event" : "cycles", '
                 '"event-runtime" : 100, "pcnt-running" : 50.00}\n'],
        "topdown": [test_given_metrics.DEVKIT, test_given_metrics.ARM_LEVEL_1, test_given_metrics.CYCLE_ACCOUNTING,
                    "BE Backend_Bound % Slots 70.0 [32.0%]\nBE/Mem Backend_Bound.Memory_Bound % Slots 50.0 <==\n",
                    "time,%  tma_retiring,IPC\n1.000000000,30.0,2.9\n"],
        "archive": [gzip.compress(counts, mtime=0), lzma.compress(counts), tracefiles.zstd(counts),
                    test_archives.zipped({"a": counts, "b": FOLDED}), gzip.decompress(test_archives.tarred(counts))],
        **{kind: [data for name, data in traces.items() if any(word in name for word in words)]
           for kind, words in SCHEDULES.items()},
    }


def binaries():
    return [contents(build(source, *SMALL, *flags, output="seed.so")) for source, *flags in [
        ("names/layers.c",), ("names/layers.c", "-gdwarf-4", "-gz", "-fno-asynchronous-unwind-tables"),
        ("names/layers.c", "-s"), ("names/private.cpp",)]]


def packages():
    for version in 4, 5:
        program = build("names/layers.c", *SMALL, f"-gdwarf-{version}", "-gsplit-dwarf", output=f"split{version}.so",
                        compiler="clang")
        run("llvm-dwp", "-e", program, "-o", "seed.dwp")
        for half in Path().glob("*.dwo"):
            half.unlink()
        yield contents("seed.dwp")


def go_binary():
    Path("least.go").write_text("package main\nfunc main() {}\n")
    run("go", "build", "-ldflags=-s -w", "-o", "least", "least.go")
    return contents("least")


def jitdump():
    def record(kind, time, words, text=b""):
        return struct.pack(f"<IIQ{len(words)}Q", kind, 16 + 8 * len(words) + len(text), time, *words) + text
    return (struct.pack("<IIQ24x", 0x4A695444, 1, 40) + record(2, 100, [0x1000, 1, 0x1000, 42], b"a.js\0")
            + record(0, 100, [0, 0x1000, 0x1000, 0x20, 7], b"first\0")
            + record(1, 200, [0, 0x1040, 0x1000, 0x1040, 0x20, 7]))


def all_seeds():
    """By target. It leaves files that they refer to in the current folder, where the targets must run."""
    pmutree.Tree().x86("GenuineIntel", 6, 106).pmu("cpu", 4, pmutree.X86_FORMAT, pmutree.TOPDOWN)
    return {
        **{f"recording-{kind}": seeds for kind, seeds in recordings().items()},
        "binary": binaries(),
        "package": list(packages()),
        "copies": [CopyingRecording(4096).bytes()],
        "tracepoints": list(tracepoints()),
        "answers": [struct.pack("<2IQ2IQ2I8I", 2, 2, 0, 0, 2, 4, 1, 1, 0, 5, 5, 7, 0, 5, 2**32 - 1, 9)
                    + b"main\0a.c\0"],
        "kallsyms": ["ffffffff81000000 T _text\nffffffff81000100 t read\nffffffff81000400 T _etext\n"
                     "ffffffff81000800 t probe\t[driver]\nffffffff81000900 t bpf_prog_1\t[bpf]\n"],
        "jit": ["1000 40 old\n0x1020 0x10 JS:*f (a b.js:1)\n", jitdump()],
        "events": ["cycles:u,r11,{instructions,slots}:ppW,L1-dcache-load-misses,mem:0x1000/8:w",
                   "cpu/event=0x3c,umask=1,period=9973,name='a,b'/pp,task-clock/freq=99/,sched:sched_*"],
        "formula": ["min(a, 2.5e3) / (bb - 1) + if(ccc, max(dddd ?? 1, -2), 3) * 4 ?? 0"],
        "thresholds": ["# mine\ncheck | ipc | below | 1.5 | -\ncheck | l1d_miss_rate | above | 3% | 10%\n"
                       "only | ipc cpus_used | cycles / 2 ?? 1 | 20%\n"],
        "marks": ["#define DRAW_BEGIN 4\n#define DRAW_END 5 /* done */\n  # define BYTES (151)\n"],
        "fdinfo": ["drm-driver:\txe\ndrm-pdev:\t0000:03:00.0\ndrm-client-id:\t1\ndrm-engine-gfx:\t500 ns\n"
                   "drm-engine-capacity-gfx:\t2\ndrm-cycles-rcs:\t5\ndrm-total-cycles-rcs:\t9\n"
                   "drm-memory-vram:\t1024 KiB\ndrm-resident-gtt:\t2 MiB\n"],
    }


def save(seeds):
    for target, inputs in seeds.items():
        Path("seeds", target).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            Path("seeds", target, str(number)).write_bytes(data if isinstance(data, bytes) else data.encode())


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    seeds = all_seeds()
    seeds["binary-go"] = [go_binary()]
    for kind, pattern in PUBLIC.items():
        # A perf.data file ends with its features, so a cut one would leave their readers out.
        seeds[f"recording-{kind}"] += [contents(path)[:60_000 if kind == "perf" else 8000]
                                       for path in sorted(CORPUS.glob(pattern))
                                       if kind != "perf" or path.stat().st_size < 60_000]
    save(seeds)
