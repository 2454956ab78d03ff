"""Runs the AArch64 build of hotlens in an emulated arm64 machine that has a PMU.

    guest = Guest(tmp_path)
    guest.build("split.c")
    guest.run("hotlens record -o split.data -- split")
    report(file=guest.files / "split.data")

A boot costs seconds and emulation is slow, so do all that a module of tests needs
in one script, from a module-scoped fixture. Mark the module with `pytestmark = pytest.mark.guest`.
"""

import functools
import json
import os
import re
import shutil
from pathlib import Path

import harness

HOTLENS_ARM64 = Path(os.environ.get("HOTLENS_ARM64", harness.ROOT / "build" / "arm64" / "hotlens")).resolve()
LIBRARY_FOLDERS = ("lib/aarch64-linux-gnu", "usr/lib/aarch64-linux-gnu")
LOADER = "lib/ld-linux-aarch64.so.1"
# Taken before a test moves XDG_CACHE_HOME, under which the kernel and the sysroot are kept.
ENVIRONMENT = dict(os.environ)


@functools.cache
def sysroot():
    return Path(harness.run(harness.ROOT / "scripts" / "arm64-sysroot", env=ENVIRONMENT, timeout=900).stdout.strip())


class Guest:
    """`root` is the guest's / as it boots, fit for --symfs. `files` gets what a script leaves in its first folder."""

    def __init__(self, folder):
        self.root = Path(folder).resolve() / "root"
        self.files = Path(folder).resolve() / "files"
        self.install(LOADER)
        self.add(HOTLENS_ARM64, "usr/bin/hotlens")

    def add(self, source, path):
        """Copies a file of the host to `path` in the guest, with the libraries that it needs."""
        target = self._place(path)
        shutil.copy(source, target)
        self._install_libraries_of(target)

    def install(self, path):
        """Copies a file of the packages in scripts/packages/arm64.txt, such as usr/bin/perf."""
        self.add(sysroot() / path, path)

    def build(self, source, *flags, output=None):
        """Compiles tests/programs/SOURCE as harness.build does, onto the guest's PATH. Returns the host's copy."""
        compiler = "aarch64-linux-gnu-" + ("g++" if Path(source).suffix == ".cpp" else "gcc")
        target = self._place(f"usr/bin/{output or Path(source).stem}")
        harness.build(source, f"--sysroot={sysroot()}", *flags, output=target, compiler=compiler)
        self._install_libraries_of(target)
        return target

    def run(self, script, cpu="neoverse-n1", cpu_count=1, status=0):
        """Boots, runs `script` as root under `sh -e`, and returns what it printed.

        `su user -c COMMAND` is an ordinary user, to whom this kernel denies perf events until the script lowers
        /proc/sys/kernel/perf_event_paranoid. The CPU "max" has pointer authentication and SVE. With several CPUs,
        one that is busy starves the others (see scripts/arm64-guest).
        """
        result = harness.run(harness.ROOT / "scripts" / "arm64-guest", self.root, script, self.files,
                             env={**ENVIRONMENT, "QEMU_CPU": cpu, "GUEST_CPUS": str(cpu_count)},
                             status=None, timeout=900)
        assert status is None or result.returncode == status, f"{result.returncode}\n{result.stdout}{result.stderr}"
        return result.stdout.rpartition("guest exit status:")[0]

    def document(self, name):
        """What a script has left in NAME.json."""
        return json.loads((self.files / f"{name}.json").read_text())

    def _place(self, path):
        target = self.root / str(path).lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    def _install_libraries_of(self, program):
        dynamic_section = harness.run("readelf", "-d", program, status=None).stdout
        for name in re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic_section):
            for folder in LIBRARY_FOLDERS:
                if (sysroot() / folder / name).exists() and not (self.root / folder / name).exists():
                    self.install(f"{folder}/{name}")
