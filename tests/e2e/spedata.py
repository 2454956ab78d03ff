"""Builds Arm SPE packets, and perf.data files that hold them, from the architecture's packet format."""

import struct
from dataclasses import dataclass
from pathlib import Path

from perfdata import BASE, CPU, IDENTIFIER, IP, START, TID, TIME, USER, padded, record

HIP08, NEOVERSE_N1, HIP12, AMPERE_1A = 0x481FD010, 0x413FD0C1, 0x480FD060, 0xC00FAC40
LOAD, STORE, BRANCH, OTHER = b"\x49\x00", b"\x49\x01", b"\x4a\x01", b"\x48\x00"
RETIRED, L1_ACCESS, L1_REFILL, TLB_ACCESS, TLB_WALK, NOT_TAKEN, MISPREDICTED, LLC_ACCESS, LLC_MISS, REMOTE = (
    1 << bit for bit in range(1, 11))
L1_HIT = RETIRED | L1_ACCESS | TLB_ACCESS
L2_HIT = L1_HIT | L1_REFILL
L3_HIT = L2_HIT | LLC_ACCESS
DRAM = L3_HIT | LLC_MISS
TS_ENABLE, BRANCH_FILTER, LOAD_FILTER, STORE_FILTER = 1, 1 << 32, 1 << 33, 1 << 34
TRUNCATED, COLLISION = 1, 8
DATA_SRC = 1 << 15
PMU_TYPE = 8
NS_PER_TICK = 40


@dataclass
class Op:
    pc: int
    kind: bytes = LOAD
    address: int = 0
    events: int = L1_HIT
    latency: int = 10
    issue: int = 2
    translation: int = 1
    source: int | None = None
    context: int | None = None

    def packets(self, ticks=None):
        level = 1 if self.pc >> 63 else 0
        packets = struct.pack("<BQ", 0xB0, self.pc & 2**56 - 1 | 1 << 63 | level << 61)
        if self.context is not None:
            packets += struct.pack("<BI", 0x64, self.context)
        packets += self.kind + struct.pack("<BIBHBH", 0x62, self.events, 0x99, self.issue, 0x98, self.latency)
        if self.kind == BRANCH:
            packets += struct.pack("<BQ", 0xB1, self.address | 1 << 63)
        elif self.kind != OTHER:
            packets += struct.pack("<BQBH", 0xB2, self.address & 2**56 - 1, 0x9A, self.translation)
        if self.source is not None:
            packets += bytes([0x43, self.source])
        end = b"\x01" if ticks is None else struct.pack("<BQ", 0x71, ticks)
        return packets.ljust(64 - len(end), b"\0") + end


def text_feature(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


class Trace:
    """The trace follows all the kernel's records, as it does when the rings are first read at the end of a run."""

    def __init__(self, midr=NEOVERSE_N1, version=2, cpus=2, period=1024, least_interval=256,
                 config=TS_ENABLE | LOAD_FILTER | STORE_FILTER, least_latency=0, piece_records=1000):
        self.midrs = midr if isinstance(midr, list) else [midr] * cpus
        self.version, self.period, self.least_interval = version, period, least_interval
        self.config, self.least_latency, self.piece_records = config, least_latency, piece_records
        self.rings = [[] for _ in self.midrs]
        self.records = []
        self.ticks = 1
        self.pid = -1

    def tick(self):
        self.ticks += 1
        return self.ticks

    def add(self, kind, body, pid, tid=None, cpu=0, misc=0):
        trailer = struct.pack("<iiQQQ", pid, tid or pid, START + NS_PER_TICK * self.tick(), cpu, 2)
        self.records.append(record(kind, body + trailer, misc))

    def map(self, pid, start, size, path="//anon", offset=0, is_code=False, build_id=None):
        body = struct.pack("<iiQQQI20sII", pid, pid, start, size, offset, 20 if build_id else 0, build_id or b"",
                           5 if is_code else 3, 2)
        self.add(10, body + padded(str(path)), pid, misc=USER | (not is_code) << 13 | bool(build_id) << 14)

    def start(self, pid, name, library=None):
        self.pid = pid if self.pid == -1 else self.pid
        self.add(3, struct.pack("<ii", pid, pid) + padded(name), pid, misc=1 << 13)
        if library:
            self.map(pid, BASE, 0x10000, library.path, is_code=True, build_id=library.build_id)

    def thread(self, pid, tid):
        self.add(7, struct.pack("<iiiiQ", pid, pid, tid, pid, 0), pid)

    def switch(self, cpu, pid, tid=None, whole_cpu=False):
        if whole_cpu:
            self.add(15, struct.pack("<ii", pid, tid or pid), 0, cpu=cpu, misc=1 << 13)
        else:
            self.add(14, b"", pid, tid, cpu)

    def buffer(self, flags=0):
        self.add(11, struct.pack("<QQQ", 0, 64, flags), self.pid)

    def op(self, op, cpu=0, count=1):
        for _ in range(count):
            self.rings[cpu].append(op.packets(self.tick() if self.config & TS_ENABLE else None))

    def description(self):
        words = [PMU_TYPE, 1]
        if self.version != 1:
            words = [self.version, 4, PMU_TYPE, len(self.midrs)]
            for cpu, midr in enumerate(self.midrs):
                words += [0x1010101010101010, cpu, 4, midr, PMU_TYPE, self.least_interval, 0xFFF]
        clock = record(79, struct.pack("<5QBB6x", 10, NS_PER_TICK << 10, START, 0, 0, 1, 0))
        return clock + record(70, struct.pack(f"<Q{len(words)}Q", 4, *words))

    def pieces(self):
        for first in range(0, max(map(len, self.rings)), self.piece_records):
            for cpu, ring in enumerate(self.rings):
                if payload := b"".join(ring[first:first + self.piece_records]):
                    payload += bytes(-len(payload) % 8)
                    body = struct.pack("<QQQIiII", len(payload), 64 * first, first, cpu, self.pid, cpu, 0)
                    yield record(71, body) + payload

    def attrs(self):
        layout = IDENTIFIER | IP | TID | TIME | CPU | DATA_SRC
        spe = struct.pack("<IIQQQQQ16xQ", PMU_TYPE, 128, self.config, self.period, layout, 0, 1 << 18,
                          self.least_latency)
        dummy = struct.pack("<IIQQQQQ", 1, 128, 9, 1, layout, 0, 1 << 18 | 1 << 26)
        return spe.ljust(128, b"\0"), dummy.ljust(128, b"\0")

    def bytes(self, pipe=False):
        data = self.description() + b"".join(self.records)
        if pipe:
            attrs = [record(64, attr + struct.pack("<Q", i + 1)) for i, attr in enumerate(self.attrs())]
            return b"PERFILE2" + struct.pack("<Q", 16) + b"".join(attrs) + data + b"".join(self.pieces())
        attrs = b"".join(attr + struct.pack("<QQ", 104 + 8 * i, 8) for i, attr in enumerate(self.attrs()))
        start = 120 + len(attrs)
        index = []
        for piece in self.pieces():
            index += [start + len(data), 48]
            data += piece
        features = {6: text_feature("aarch64"), 7: struct.pack("<II", len(self.midrs), len(self.midrs)),
                    9: text_feature(f"{self.midrs[0]:#018x}"),
                    18: struct.pack(f"<Q{len(index)}Q", len(index) // 2, *index)}
        table, offset = b"", start + len(data) + 16 * len(features)
        for contents in features.values():
            table += struct.pack("<QQ", offset, len(contents))
            offset += len(contents)
        header = struct.pack("<8s6Q16xQ24x", b"PERFILE2", 104, 144, 120, len(attrs), start, len(data),
                             sum(1 << bit for bit in features))
        return header + struct.pack("<QQ", 1, 2) + attrs + data + table + b"".join(features.values())

    def save(self, path="hotlens.data", **options):
        Path(path).write_bytes(self.bytes(**options))
        return path
