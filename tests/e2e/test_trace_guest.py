"""libhotlens on AArch64, with its own counter and atomics."""

import pytest
from guest import HOTLENS_ARM64, Guest
from zoned import counts, zones

pytestmark = pytest.mark.guest

SCRIPT = """
hotlens trace -q -o timed.data -- zone_cases timed >timed.txt
hotlens trace -q -o signals.data -- zone_cases signals 200 1000000 >signals.txt
hotlens trace -q -o calls.data -- zone_calls
HOTLENS_TRACE=family.data zone_cases family
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    guest.add(HOTLENS_ARM64.parent / "libhotlens.so.0", "usr/lib/aarch64-linux-gnu/libhotlens.so.0")
    guest.add(HOTLENS_ARM64.parent / "libhotlens-functions.so", "usr/lib/hotlens/libhotlens-functions.so")
    guest.build("zone_cases.c", f"-L{HOTLENS_ARM64.parent}", "-lhotlens")
    guest.build("zone_calls.cpp", "-finstrument-functions", "-DHOTLENS_DISABLE")
    guest.run(SCRIPT)
    return guest.files


def numbers(path):
    return [int(word) for word in path.read_text().split()]


def test_durations_agree_with_the_system_clock(files):
    inside, outside = numbers(files / "timed.txt")
    assert inside * 0.999 <= zones(files / "timed.data")["timed"]["total_ns"] <= outside * 1.001


def test_signal_handlers_record_too(files):
    leaves, signals = numbers(files / "signals.txt")
    assert counts(files / "signals.data") == {"leaf": leaves, "handler": signals}


def test_instrumented_functions(files):
    assert counts(files / "calls.data")["maths::fibonacci(int)"] == 2 * 987 - 1


def test_children_join_without_the_launcher(files):
    assert counts(files / "family.data") == {"parent": 1, "outer": 2, "leaf": 5 * 20000 + 2 * 1000}
