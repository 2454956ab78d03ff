"""Builds perf.data files by hand, from the kernel's perf_event.h and perf's format description, so that the right
answer to a report is known by arithmetic."""

import struct
from pathlib import Path

import harness

IP, TID, TIME, READ, CALLCHAIN, CPU, PERIOD, IDENTIFIER = 1, 2, 4, 16, 32, 128, 256, 1 << 16
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
CYCLES, INSTRUCTIONS, CPU_CLOCK = (0, 0), (0, 1), (1, 0)
START = 10**9
BASE = 0x10000000


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def padded(text):
    text = text if isinstance(text, bytes) else text.encode()
    return text + b"\0" * (8 - len(text) % 8)


class Library:
    """A shared object with a function of each name, which may be any bytes."""

    def __init__(self, path, *names):
        self.path = Path(path).resolve()
        source = "".join(f".globl f{i}\n.type f{i},%function\nf{i}: .fill 64,1,0\n.size f{i},64\n"
                         for i in range(len(names)))
        harness.run("gcc", "-x", "assembler", "-c", "-", "-o", "library.o", input=source)
        renames = [b"--redefine-sym=f%d=" % i + (name if isinstance(name, bytes) else name.encode())
                   for i, name in enumerate(names)]
        harness.run("objcopy", *(word.decode(errors="surrogateescape") for word in renames), "library.o")
        self.build_id = bytes([len(names)]) + self.path.name.encode().ljust(19, b"x")[:19]
        harness.run("ld", "-shared", f"--build-id=0x{self.build_id.hex()}", "library.o", "-o", self.path)
        text = next(line for line in harness.run("objdump", "-h", self.path).stdout.splitlines() if " .text " in line)
        self.offsets = {name: int(text.split()[5], 16) + 64 * i for i, name in enumerate(names)}

    def __getitem__(self, name):
        return BASE + self.offsets[name] + 8


class Recording:
    def __init__(self, *events, stacks=True, cpu=True, group=False):
        self.events = events or [CYCLES]
        self.type = IDENTIFIER | IP | TID | TIME | PERIOD
        self.type |= (CALLCHAIN if stacks else 0) | (CPU if cpu else 0) | (READ if group else 0)
        self.records = []
        self.time = START

    def when(self, time):
        self.time = self.time + 1000 if time is None else time
        return self.time

    def add(self, kind, body, pid, time, misc=0):
        trailer = struct.pack("<iiQ", pid, pid, self.when(time)) + (bytes(8) if self.type & CPU else b"")
        self.records.append(record(kind, body + trailer + struct.pack("<Q", 1), misc))

    def comm(self, pid, name, tid=None, is_exec=False, time=None):
        self.add(3, struct.pack("<ii", pid, tid or pid) + padded(name), pid, time, is_exec << 13)

    def fork(self, parent, pid, tid=None, time=None, kind=7):
        self.add(kind, struct.pack("<iiiiQ", pid, parent, tid or pid, parent, 0), pid, time)

    def exit(self, pid, time=None):
        self.fork(pid, pid, time=time, kind=4)

    def map(self, pid, library, time=None):
        body = struct.pack("<iiQQQI20sII", pid, pid, BASE, 0x10000, 0, 20, library.build_id, 5, 2)
        self.add(10, body + padded(str(library.path)), pid, time, USER | 1 << 14)

    def start(self, pid, name, library):
        self.comm(pid, name, is_exec=True)
        self.map(pid, library)

    def lost(self, count):
        self.add(2, struct.pack("<QQ", 1, count), -1, None)

    def deferred(self, pid, cookie, stack):
        self.add(22, struct.pack(f"<QQ{len(stack)}Q", cookie, len(stack), *reversed(stack)), pid, None)

    def sample(self, pid, stack, period=1, tid=None, event=0, cpu=0, time=None, chain=None, counts=(), mode=USER):
        """`stack` goes from the root to the leaf."""
        body = struct.pack("<QQiiQ", event + 1, stack[-1], pid, tid or pid, self.when(time))
        body += (struct.pack("<Q", cpu) if self.type & CPU else b"") + struct.pack("<Q", period)
        if self.type & READ:
            body += struct.pack("<Q", len(counts))
            body += b"".join(struct.pack("<QQ", n, i + 1) for i, n in enumerate(counts))
        if self.type & CALLCHAIN:
            chain = chain or [CONTEXT_USER, *reversed(stack)]
            body += struct.pack(f"<Q{len(chain)}Q", len(chain), *chain)
        self.records.append(record(9, body, mode))

    def round(self):
        self.records.append(record(68, b""))

    def attr(self, event):
        read_format = 4 | 8 if self.type & READ else 0
        return struct.pack("<IIQQQQQ", event[0], 128, event[1], 1, self.type, read_format, 1 << 18).ljust(128, b"\0")

    def bytes(self, pipe=False):
        data = b"".join(self.records)
        if pipe:
            attrs = [record(64, self.attr(event) + struct.pack("<Q", i + 1)) for i, event in enumerate(self.events)]
            return b"PERFILE2" + struct.pack("<Q", 16) + b"".join(attrs) + data
        ids = b"".join(struct.pack("<Q", i + 1) for i in range(len(self.events)))
        attrs = b"".join(self.attr(event) + struct.pack("<QQ", 104 + 8 * i, 8) for i, event in enumerate(self.events))
        start = 104 + len(ids)
        header = struct.pack("<8s6Q48x", b"PERFILE2", 104, 144, start, len(attrs), start + len(attrs), len(data))
        return header + ids + attrs + data

    def save(self, path="hotlens.data", **options):
        Path(path).write_bytes(self.bytes(**options))
        return path
