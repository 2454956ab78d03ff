"""Runs hotlens as people without privileges do, and waits for the processes that it runs."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

import harness

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
# For `deny both`: a sanitized hotlens needs ptrace for its own leak check.
WITHOUT_LEAK_CHECK = ("env", "LSAN_OPTIONS=detect_leaks=0")


def programs_fixture(*names):
    """A fixture with a folder that any user can enter. It holds hotlens and programs from tests/programs/ptrace."""
    @pytest.fixture(scope="module")
    def programs():
        with tempfile.TemporaryDirectory(prefix="hotlens-programs-") as folder:
            Path(folder).chmod(0o755)
            shutil.copy(harness.HOTLENS, Path(folder) / "hotlens")
            for name in names:
                harness.build(f"ptrace/{name}.c", output=Path(folder) / Path(name).name)
            yield Path(folder)
    return programs


@pytest.fixture
def user_folder(monkeypatch):
    """Moves the test into a folder that the user of AS_USER owns."""
    with tempfile.TemporaryDirectory(prefix="hotlens-user-") as folder:
        if AS_USER:
            os.chown(folder, NOBODY, NOBODY)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("XDG_CACHE_HOME", f"{folder}/cache")
        yield Path(folder)


def status_of(pid):
    """The fields of /proc/PID/status; none once the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


def state_of(pid):
    return status_of(pid).get("State", "X")[0]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
