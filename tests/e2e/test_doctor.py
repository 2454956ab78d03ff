"""`doctor` agrees with what really works, and names a cause and a cure for the rest."""

import json
import os
from pathlib import Path

import pytest

from harness import HOTLENS, hotlens, run
from unprivileged import AS_USER, WITHOUT_LEAK_CHECK, programs_fixture, user_folder  # noqa: F401

programs = programs_fixture("deny")


def checks(*command, **options):
    rows = json.loads(run(*command, "doctor", "--format", "json", **options).stdout)["tables"]["checks"]
    for row in rows:
        assert row["status"] in ("ok", "limited", "missing") and row["detail"]
        assert bool(row["cause"]) == bool(row["cure"]) == (row["status"] != "ok")
    return {row["check"]: row for row in rows}


@pytest.mark.parametrize("check, options", [("own programs", ["--sampler", "perf"]),
                                            ("ptrace", ["--sampler", "ptrace"]),
                                            ("hardware counters", ["-e", "cycles:u"]),
                                            ("LBR call stacks", ["--call-graph", "lbr"])])
def test_agrees_with_record(check, options):
    works = hotlens("record", *options, "--", "true", status=None).returncode == 0
    assert (checks(HOTLENS)[check]["status"] == "ok") == works


@pytest.mark.usefixtures("user_folder")
def test_ordinary_user_is_told_the_setting(programs):
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    rows = checks(programs / "hotlens", **AS_USER)
    if "seccomp" in (rows["own programs"]["cause"] or ""):
        pytest.skip("a seccomp filter comes first")
    for check, highest in ("kernel samples", 1), ("whole machine", 0):
        assert (rows[check]["status"] == "ok") == (paranoid <= highest)
        if paranoid > highest:
            assert f"kernel.perf_event_paranoid is {paranoid}" in rows[check]["cause"]
            assert f"kernel.perf_event_paranoid={highest}" in rows[check]["cure"]


def test_seccomp_filter(programs):
    rows = checks(programs / "deny", "perf", HOTLENS)
    assert [rows[check]["status"] for check in ("own programs", "kernel samples", "ptrace")] == \
        ["limited", "missing", "ok"]
    assert "seccomp" in rows["own programs"]["cause"] and "PERFMON" in rows["own programs"]["cure"]

    rows = checks(*WITHOUT_LEAK_CHECK, programs / "deny", "both", HOTLENS)
    assert rows["own programs"]["status"] == rows["ptrace"]["status"] == "missing"
    assert "seccomp" in rows["ptrace"]["cause"]


def test_store_and_debuginfod():
    rows = checks(HOTLENS)
    assert (rows["build-id store"]["status"], rows["debuginfod"]["status"]) == ("ok", "missing")

    Path("file").write_text("")
    changes = {"XDG_CACHE_HOME": str(Path("file").resolve()), "DEBUGINFOD_URLS": f"file://{Path.cwd()}/private"}
    rows = checks(HOTLENS, env={**os.environ, **changes})
    assert (rows["build-id store"]["status"], rows["debuginfod"]["status"]) == ("missing", "ok")
    assert "private" not in str(rows["debuginfod"])
