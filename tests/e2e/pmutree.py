"""Trees laid out as the kernel's /sys and /proc, which stand in for PMUs through HOTLENS_SYSROOT."""

import os
from pathlib import Path

X86_FORMAT = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
              "cmask": "config:24-31", "ldlat": "config1:0-15"}
TOPDOWN = {"slots": "event=0x00,umask=0x4", "topdown-retiring": "event=0x00,umask=0x80",
           "topdown-bad-spec": "event=0x00,umask=0x81", "topdown-fe-bound": "event=0x00,umask=0x82",
           "topdown-be-bound": "event=0x00,umask=0x83"}


class Tree:
    def __init__(self, name="machine"):
        self.root = Path(name).resolve()
        self.env = {**os.environ, "HOTLENS_SYSROOT": str(self.root)}

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
        return self

    def pmu(self, name, number, formats=None, events=None, **files):
        files = {"type": number, **files, **{f"format/{key}": text for key, text in (formats or {}).items()},
                 **{f"events/{key}": text for key, text in (events or {}).items()}}
        for path, text in files.items():
            self.write(f"sys/bus/event_source/devices/{name}/{path}", text)
        return self

    def x86(self, vendor, family, model):
        return self.write("proc/cpuinfo", f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: {family}\n"
                                          f"model\t\t: {model}\nmodel name\t: Some CPU")

    def arm(self, midr, events):
        self.write("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", f"{midr:#018x}")
        return self.pmu("armv8_pmuv3_0", 10, {"event": "config:0-15", "long": "config1:0"},
                        {name: f"event={code:#06x}" for name, code in events.items()}, cpus="0-3")
