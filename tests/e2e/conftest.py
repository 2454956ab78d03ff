"""Every test gets its own folder and build-id store, so none depends on another or touches the user's."""

import signal
import tempfile
from pathlib import Path

import pytest

from harness import hotlens


def pytest_configure():
    """A background job or nohup starts with these ignored, and the programs that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


@pytest.fixture(autouse=True, scope="session")
def sanitizer_logs(tmp_path_factory):
    """Sanitizers report into a folder that any user may write to. Fixtures wider than a test get a store too."""
    with tempfile.TemporaryDirectory(prefix="hotlens-sanitizers-") as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder).chmod(0o1777)
        patch.setenv("ASAN_OPTIONS", f"log_path={folder}/report")
        patch.setenv("UBSAN_OPTIONS", f"log_path={folder}/report:print_stacktrace=1")
        patch.setenv("G_SLICE", "always-malloc")
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("DEBUGINFOD_URLS", raising=False)
        yield Path(folder)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_logs):
    """A report or a leak fails the test even if it ignores the exit status."""
    yield
    reports = ""
    for log in sanitizer_logs.iterdir():
        reports += log.read_text(errors="replace")
        log.unlink()
    if reports:
        pytest.fail(reports, pytrace=False)


@pytest.fixture
def perf_events():
    if hotlens("record", "--sampler", "perf", "-o", "probe.data", "--", "true", status=None).returncode:
        pytest.skip("perf_event_open is denied")
