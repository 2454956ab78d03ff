"""Counting on the guest's PMU, where instructions are exact and cycles mirror them."""

import pytest

from guest import Guest
from harness import findings, report, share, stacks

pytestmark = pytest.mark.guest

LOOPS = 10_000_000  # of 4 instructions
MANY = ",".join(["inst_retired:u"] * 12)
NAMED = ",".join(f"inst_retired/name=e{i}/u" for i in range(12))
SCRIPT = f"""
hotlens stat -q -o loop -e instructions:u,inst_retired:u,r8:u,armv8_pmuv3*/event=0x8/u,l2i_tlb known_work 0 0 {LOOPS}
hotlens stat -q -o usual known_work 0 0 {LOOPS}
hotlens stat -q -o many -e {MANY} known_work 0 0 {4 * LOOPS}
hotlens stat -q -o large -e '{{{MANY}}}' known_work 0 0 {4 * LOOPS}
hotlens stat -q -o whole -a -e '{{{MANY}}}' known_work 0 0 {LOOPS}
hotlens record -q -o crowded --call-graph none -c 1000000 -e {NAMED} -- known_work 0 0 {LOOPS}
hotlens record -q -o roomy --call-graph none -c 1000000 -e inst_retired:u,cycles:u -- known_work 0 0 {LOOPS}
hotlens -q -o profile -- known_work 0 0 {4 * LOOPS}

mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/busy /sys/fs/cgroup/idle
hotlens stat -q -o cgroups -G busy,idle -e instructions:u \\
    sh -c 'echo $$ >/sys/fs/cgroup/busy/cgroup.procs; exec known_work 0 0 {LOOPS}'

echo 2 >/proc/sys/kernel/perf_event_paranoid
su user -c 'hotlens stat -q -o user known_work 0 0 {LOOPS}'
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("guest"))
    guest.build("known_work.c")
    guest.run(SCRIPT)
    return guest.files


def rows_of(document, event):
    return [row for row in document["tables"]["counters"] if row["event"] == event]


def ipc(document):
    return next(row["value"] for row in document["tables"]["metrics"] if row["metric"] == "ipc")


def test_a_known_loop_counts_right_under_every_spelling(files):
    document = report(file=files / "loop")
    assert [row["value"] for row in document["tables"]["counters"][:4]] == pytest.approx([4 * LOOPS] * 4, rel=0.01)
    assert rows_of(document, "l2i_tlb")[0]["value"] is None
    assert "does not implement" in findings(document)["event_not_opened"]["evidence"]


@pytest.mark.parametrize("name", ["usual", "user", "profile"])
def test_the_usual_counts_give_a_verdict(files, name):
    document = report(file=files / name)
    assert document["meta"]["core"] == "neoverse-n1" and document["meta"]["verdict"]
    assert ipc(document) == pytest.approx(1, rel=0.01)


def test_counting_does_not_disturb_the_samples(files):
    assert share(stacks(file=files / "profile"), lambda frames: frames[-1] == "main") > 0.9
    assert report(file=files / "profile")["tables"]["events"][0]["total"] == pytest.approx(16 * LOOPS, rel=0.1)


@pytest.mark.parametrize("name", ["many", "large"])
def test_multiplexed_counts_are_scaled_and_marked(files, name):
    document = report(file=files / name)
    rows = rows_of(document, "inst_retired:u")
    assert [row["value"] for row in rows] == pytest.approx([16 * LOOPS] * 12, rel=0.1)
    assert all(row["status"] == "scaled" and row["running"] < 1 for row in rows)
    assert ("group_too_large" in findings(document)) == (name == "large")


def test_a_group_that_is_too_large_is_split_on_whole_cpus_too(files):
    """The driver would take one event too many if the leader were not due to start, and then never run the group."""
    assert rows_of(report(file=files / "whole"), "inst_retired:u")[0]["value"]


def test_samples_of_more_events_than_counters_are_marked(files):
    assert ["sampled_in_turns" in findings(report(file=files / name)) for name in ("crowded", "roomy")] == [True, False]


def test_cgroups_are_counted_apart(files):
    found = {row["scope"]: row["value"] for row in report(file=files / "cgroups")["tables"]["scopes"]}
    assert found == {"cgroup busy": pytest.approx(4 * LOOPS, rel=0.01), "cgroup idle": 0}
