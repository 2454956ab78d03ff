"""Restartable sequences under `hotlens count`."""

import signal

import pytest

from counts import SIMULATE, count, needs_engine, program_fixture
from harness import run

pytestmark = needs_engine
program = program_fixture("rseq.c")
both_ways = pytest.mark.parametrize("options", [(), SIMULATE], ids=["plain", "simulated"])


@pytest.fixture(scope="module")
def rseq(program):
    if run(program, "registered", status=None).returncode:
        pytest.skip("rseq is denied here")
    return program


@both_ways
def test_per_cpu_counters_lose_nothing_in_a_storm(rseq, options):
    counts = count(rseq, "storm", options=options)
    bumps, aborts = map(int, counts.result.stdout.split())
    symbols = {name: int(address, 16) for address, _, name in
               (line.split() for line in run("nm", "--defined-only", rseq).stdout.splitlines())}
    runs = [counts.instructions["rseq", symbols[label]] for label in ("bump_try", "bump_commit", "bump_abort")]
    assert runs == [bumps + aborts, bumps, aborts] and aborts
    assert (counts.times_called("bump"), counts.inclusive("bump")) == (bumps, counts.own["bump"])


@both_ways
@pytest.mark.parametrize("scene, status", [("registered", 0), ("preempted", 0), ("faults", 0),
                                           ("descriptor_on_stack", 0), ("wrong_signature", 128 + signal.SIGSEGV)])
def test_scenes_end_as_they_do_natively(rseq, scene, status, options):
    assert run(rseq, scene, status=None).returncode in (status, 128 - status)
    count(rseq, scene, options=options, status=status)
