"""The AArch64 build, end to end, on the guest's PMU."""

import re

import pytest

from guest import Guest
from harness import PERF_NEW, report, run, share, stacks

pytestmark = pytest.mark.guest

DEPTH = 20  # as in guest_split.c
RECORDINGS = ["command", "user", "all", "cpu", "pid", "kernel"]
SCRIPT = f"""
hotlens record -o command.data -F 4000 -- guest_split 600
hotlens record -o kernel.data -F 4000 -- dd if=/dev/zero of=/dev/null bs=1M count=200

echo 2 >/proc/sys/kernel/perf_event_paranoid
su user -c 'hotlens record -o user.data -F 4000 -- guest_split 200'

guest_split 1000000 &
hotlens record -o all.data -F 4000 -a --duration 0.25s
hotlens record -o cpu.data -F 4000 -C 0 --duration 0.25s
hotlens record -o pid.data -F 4000 -p $! --duration 0.25s
echo $! >pid
kill $!

for name in {" ".join(RECORDINGS)}; do
    hotlens report $name.data --format json >$name.json
done
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    guest.build("guest_split.c")
    guest.run(SCRIPT)
    return guest


def costs(document):
    return sorted((row["function"], row["module"], row["self"], row["inclusive"])
                  for row in document["tables"]["functions"])


@pytest.mark.parametrize("name", RECORDINGS)
def test_samples_hardware_cycles(guest, name):
    document = guest.document(name)
    [event] = document["tables"]["events"]
    assert re.fullmatch(r"(cpu-)?cycles(:\w+)?", event["event"])
    assert event["samples"] > 100
    assert document["meta"]["lost"] == 0


@pytest.mark.parametrize("name", ["command", "user", "all", "cpu", "pid"])
def test_known_split_under_complete_stacks(guest, name):
    own = {function: cost for function, _, cost, _ in costs(guest.document(name))}
    assert own["three_parts"] / (own["three_parts"] + own["one_part"]) == pytest.approx(0.75, abs=0.06)

    working = [(frames, cost) for frames, cost in stacks(file=guest.files / f"{name}.data")
               if frames[-1] in ("three_parts", "one_part")]
    assert share(working, lambda frames: frames[1] == "_start"
                 and frames[-DEPTH - 2:-1] == ["main"] + ["descend"] * DEPTH) == 1


def test_a_command_has_complete_stacks(guest):
    assert guest.document("command")["meta"]["complete_stacks"] >= 0.99


def test_only_the_chosen_cpu_is_sampled(tmp_path):
    guest = Guest(tmp_path)
    guest.build("guest_split.c")
    guest.run("""
        taskset -p 1 $$
        guest_split 1000000 &
        for cpu in 0 1; do hotlens record -o $cpu.data -F 250 -C $cpu --duration 0.1s; done
        kill $!
    """, cpu_count=2)
    busy, other = (report("--table", "all", file=guest.files / f"{cpu}.data")["tables"] for cpu in (0, 1))
    assert "three_parts" in [row["function"] for row in busy["functions"]]
    assert [row["cpu"] for row in busy["cpus"]] == [0]
    assert "three_parts" not in [row["function"] for row in other.get("functions", [])]


def test_only_the_chosen_process_is_sampled(guest):
    processes = guest.document("pid")["tables"]["processes"]
    assert [row["pid"] for row in processes] == [int((guest.files / "pid").read_text())]


def test_kernel_frames_are_named(guest):
    # Reading /dev/zero clears the buffer in arch/arm64/lib/clear_user.S.
    expected = ["__arm64_sys_read", "vfs_read", "__arch_clear_user"]
    pairs = stacks(file=guest.files / "kernel.data")
    assert share(pairs, lambda frames: [name for name in frames if name in expected] == expected) > 0.5


@pytest.mark.parametrize("name", RECORDINGS)
def test_the_host_reports_the_same_without_the_binaries(guest, name):
    there, here = guest.document(name), report(file=guest.files / f"{name}.data")
    assert here["tables"]["events"] == there["tables"]["events"]
    assert costs(here) == costs(there)


@pytest.mark.skipif(not PERF_NEW, reason="needs perf 7: scripts/get-peers perf")
def test_perf_reads_the_same_cycles(guest):
    periods = run(PERF_NEW, "script", "-F", "period", "-i", guest.files / "command.data").stdout.split()
    [event] = guest.document("command")["tables"]["events"]
    assert (event["samples"], event["total"]) == (len(periods), sum(map(int, periods)))
