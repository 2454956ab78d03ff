"""`hotlens count` on AArch64, where Valgrind's Callgrind counts."""

import pytest

from counts import Counts, files_of
from guest import Guest
from harness import functions

pytestmark = pytest.mark.guest

VALGRIND = ("usr/bin/valgrind", "usr/bin/valgrind.bin", "usr/libexec/valgrind/callgrind-arm64-linux",
            "usr/libexec/valgrind/vgpreload_core-arm64-linux.so", "usr/libexec/valgrind/default.supp")
SCRIPT = """
hotlens count -o plain -- arm64_loop 2>report || echo $? >status
su user -c 'hotlens count -q -o region --toggle-collect=spin --cache-sim=yes --branch-sim=yes arm64_loop fork' || true
chmod -R a+rX .
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    for path in VALGRIND:
        guest.install(path)
    guest.build("count/arm64_loop.c")
    guest.run(SCRIPT)
    return guest


def test_a_known_loop_is_exact_and_the_fallback_is_said(guest):
    assert functions(file=guest.files / "plain")["spin"]["self"] == 2 * 1000 + 1
    assert (guest.files / "status").read_text() == "3\n"
    report = (guest.files / "report").read_text()
    assert "Profile  arm64_loop" in report and "Valgrind's Callgrind counted" in report


def test_an_ordinary_user_counts_a_region_of_two_processes(guest):
    counts = Counts(*files_of(guest.files / "region"))
    assert len(counts.headers) == 2
    assert counts.total == counts.own["spin"] == 2 * (2 * 1000 + 1)
    assert (counts.events["spin"]["Bc"], counts.events["spin"]["Dw"]) == (2 * 1000, 0)
