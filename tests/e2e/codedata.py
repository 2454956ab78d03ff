"""Recordings with samples at chosen instructions of real code, and objdump's view of that code."""

import json
import re
import struct
from pathlib import Path

import perfdata
from harness import hotlens, run

TOOLS = {"x86-64": "", "aarch64": "aarch64-linux-gnu-"}
BRANCH_STACK = 1 << 11
RAW = 4


class Code:
    def __init__(self, path, architecture="x86-64"):
        self.path = Path(path).resolve()
        self.objdump = TOOLS[architecture] + "objdump"
        headers = run("readelf", "-nlW", self.path).stdout
        self.build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", headers)[1])
        offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E", headers).groups()
        self.shift = int(offset, 16) - int(address, 16)

    def instructions(self, function):
        """(address, text) pairs."""
        listing = run(self.objdump, f"--disassemble={function}", "--no-show-raw-insn", "-z", self.path).stdout
        return [(int(address, 16), " ".join(text.split()))
                for address, text in re.findall(r"^ *([0-9a-f]+):\t(.*)", listing, re.MULTILINE)]

    def at(self, address):
        """Where it is in the recorded process."""
        return perfdata.BASE + address + self.shift


def assemble(lines, architecture="x86-64", function="f"):
    """A library with one function, and its instructions' addresses."""
    source = f".globl {function}\n.type {function},%function\n{function}:\n" + "\n".join(lines)
    flags = ["-march=armv9-a+sve2+fp16+bf16"] if architecture == "aarch64" else []
    run(TOOLS[architecture] + "gcc", *flags, "-shared", "-nostdlib", "-Wl,--build-id", "-x", "assembler", "-", "-o",
        "code.so", input=f"{source}\n.size {function},.-{function}\n")
    code = Code("code.so", architecture)
    return code, [address for address, _ in code.instructions(function)]


class Recording(perfdata.Recording):
    """Without stacks. `events` are names."""

    def __init__(self, code, *events, precise=False, branches=False):
        super().__init__(*((RAW, i + 1) for i in range(len(events) or 1)), stacks=False)
        self.code, self.precise = code, precise
        self.type |= BRANCH_STACK if branches else 0
        for i, name in enumerate(events or ["cycles"]):
            self.records.append(perfdata.record(78, struct.pack("<QQ", 2, i + 1) + perfdata.padded(name)))
        self.comm(1, "test", is_exec=True)
        body = struct.pack("<iiQQQI20sII", 1, 1, perfdata.BASE, 1 << 30, 0, len(code.build_id), code.build_id, 5, 2)
        self.add(10, body + perfdata.padded(str(code.path)), 1, None, perfdata.USER | 1 << 14)

    def attr(self, event):
        attr = bytearray(super().attr(event))
        struct.pack_into("<Q", attr, 40, 1 << 18 | (2 << 15 if self.precise else 0))
        return bytes(attr)

    def hit(self, address, count=1, period=1, event=0, branches=()):
        """`branches` are (address, was mispredicted) pairs."""
        for _ in range(count):
            self.sample(1, [self.code.at(address)], period, event=event)
            if self.type & BRANCH_STACK:
                entries = [struct.pack("<QQQ", self.code.at(at), 0, 1 if missed else 2) for at, missed in branches]
                body = self.records.pop()[8:] + struct.pack("<Q", len(entries)) + b"".join(entries)
                self.records.append(perfdata.record(9, body, perfdata.USER))
        return self


def annotate(*arguments, **options):
    return json.loads(hotlens("annotate", *arguments, "--format", "json", **options).stdout)
