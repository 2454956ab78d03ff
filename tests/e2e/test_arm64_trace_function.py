"""`hotlens trace --function` on AArch64, as an ordinary user, with signed return addresses."""

import shlex

import pytest

from guest import HOTLENS_ARM64, Guest
from probed import ENTRIES, SCENES, check_calls, options, paths

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    guest.add(HOTLENS_ARM64.parent / "libhotlens-probes.so", "usr/bin/libhotlens-probes.so")
    guest.build("probes/calls.cpp", "-mbranch-protection=standard")
    guest.build("probes/entries.c")
    guest.build("probes/plugin.c", "-shared", "-fPIC", output="first.so")
    guest.build("probes/plugin.c", "-shared", "-fPIC", "-DVALUE=2", output="second.so")
    runs = [["-o", f"/work/{scene}", *options(names), "calls", scene] for scene, (names, _) in SCENES.items()]
    runs += [["-o", "/work/entries", "--function=entry_*", "entries"],
             ["-o", "/work/all", "--function=*@calls", "--function=*alloc@libc", "calls", "exceptions"]]
    script = "set -e; cd /usr/bin\n" + "\n".join(shlex.join(["hotlens", "trace", "-q", *words]) for words in runs)
    guest.run(f"su user -c {shlex.quote(script)}", cpu="max")
    return guest


@pytest.fixture(autouse=True)
def binaries_of_the_guest(guest, monkeypatch):
    monkeypatch.setattr("probed.SEARCH", ("--symfs", guest.root))


@pytest.mark.parametrize("scene", SCENES)
def test_every_call_is_a_zone_with_a_whole_stack(guest, scene):
    check_calls(SCENES[scene][1], guest.files / scene)


def test_awkward_entries(guest):
    check_calls({**ENTRIES, "entry_branches": 2}, guest.files / "entries")


def test_stacks(guest):
    assert paths("main", "left", "right", "leaf", file=guest.files / "callers") == {
        ("main",): 1, ("main", "left", "leaf"): 30, ("main", "right", "leaf"): 7}
    assert paths("main", "descend", "leaf", file=guest.files / "signals")["main", "descend", "leaf"] == 1
