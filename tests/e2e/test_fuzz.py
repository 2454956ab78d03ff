"""A quick, repeatable run of every target of tests/fuzz/. scripts/fuzz is the long, guided one."""

from pathlib import Path

import fuzz_seeds
import pytest
from harness import HOTLENS, hotlens, run

FUZZ = Path(HOTLENS).with_name("fuzz")
RUNS = 200


@pytest.mark.skipif(not FUZZ.exists() or b"__asan_init" not in FUZZ.read_bytes(), reason="needs the sanitized build")
def test_mutated_inputs_of_every_parser_do_no_harm(monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "print_suppressions=0")  # the list would pass for a report
    seeds = fuzz_seeds.all_seeds()
    fuzz_seeds.save(seeds)
    for target, inputs in seeds.items():
        files = sorted(Path("seeds", target).iterdir())
        if target.startswith("recording"):
            hotlens("report", files[0])
        assert run(FUZZ, target, 1, RUNS, *files).stdout == f"{len(inputs) + RUNS} inputs\n"
