"""`hotlens count` as a command: its report, files, refusals and exit statuses."""

import json
import shutil
from pathlib import Path

import pytest

from counts import Counts, build_bare, count, files_of, needs_engine
from harness import HOTLENS, hotlens, run

pytestmark = needs_engine


@pytest.fixture
def nothing():
    return build_bare("one_thing.S", "-DTHING=nop")


def build_32_bit():
    Path("old.s").write_text(".globl _start\n_start: mov $1, %eax; mov $7, %ebx; int $0x80\n")
    run("gcc", "-m32", "-nostdlib", "-static", "old.s", "-o", "old")
    return "./old"


def test_the_report_goes_to_stderr():
    result = hotlens("count", "--format", "json", "--table", "functions", "--", build_bare("by_hand.S"))
    rows = {row["function"]: row for row in json.loads(result.stderr)["tables"]["functions"]}
    assert result.stdout == ""
    assert [rows["even"][column] for column in ("self", "inclusive", "calls")] == [13, 19, 3]
    assert [rows["first_of_chain"][column] for column in ("self", "inclusive", "calls")] == [2, 7, 1]


def test_a_copy_of_hotlens_needs_no_other_file(nothing):
    shutil.copy(HOTLENS, "moved")
    assert run("./moved", "count", "-q", "--", nothing).stderr == ""
    assert Counts("hotlens.data").total == 6


def test_the_previous_run_is_kept_whether_file_or_folder(nothing):
    count("sh", "-c", f"{nothing}; {nothing}")
    assert len(files_of()) == 3
    count(nothing)
    assert (len(files_of()), len(files_of("hotlens.data.old"))) == (1, 3)
    count(nothing)
    assert Path("hotlens.data.old").is_file()
    count("sh", "-c", f"{nothing}; {nothing}")
    hotlens("count", "--", "./missing", status=127)
    assert len(files_of()) == 3
    hotlens("record", "--", "true")
    assert (len(files_of()), len(files_of("hotlens.data.old"))) == (1, 3)


def test_a_folder_of_the_users_is_left_alone(nothing):
    Path("mine").mkdir()
    Path("mine/notes").write_text("keep")
    assert "not a regular file" in hotlens("count", "-o", "mine", "--", nothing, status=125).stderr
    assert Path("mine/notes").read_text() == "keep"


def test_callgrinds_file_pattern(nothing):
    hotlens("count", "-q", "--callgrind-out-file=out.%p", "--dump-instr=yes", "--", nothing)
    file, = Path().glob("out.*")
    assert file.name == f"out.{Counts(file).headers[0]['pid']}"


def test_the_binary_is_kept_for_annotate(nothing):
    count(nothing)
    nothing.unlink()
    assert "syscall" in hotlens("annotate", "hotlens.data", "_start").stdout


def test_failures_to_start_exit_as_env_does():
    Path("text").write_text("")
    assert "cannot run nowhere" in hotlens("count", "--", "nowhere", status=127).stderr
    assert "Permission denied" in hotlens("count", "--", "./text", status=126).stderr
    Path("text").write_text("#!/no/such/interpreter\n")
    Path("text").chmod(0o755)
    hotlens("count", "--", "./text", status=127)
    assert not Path("hotlens.data").exists()


@pytest.mark.parametrize("option", ["--cache-sim=maybe", "--D1=1000,3,64", "--LL=8M", "--cpu-level=v9", "--output=-"])
def test_wrong_options_are_refused(option):
    assert "--help" in hotlens("count", option, "--", "true", status=125).stderr


@pytest.mark.parametrize("thing, message", [
    ("int 0x80", "32-bit system call"), ("mov rax, gs:[0]", "GS segment"), ("retfq", "far branch"),
    ("pushf; or dword ptr [rsp], 0x100; popf", "single-steps itself")])
def test_what_cannot_be_counted_gets_a_message(thing, message):
    assert message in hotlens("count", "--", build_bare("one_thing.S", f"-DTHING={thing}"), status=125).stderr


def test_a_32_bit_program_is_refused():
    assert "./old is a 32-bit program" in hotlens("count", "--", build_32_bit(), status=125).stderr
    assert not Path("hotlens.data").exists()


def test_a_32_bit_child_runs_and_is_said_to_be_missing():
    if run("sh", "-c", build_32_bit(), status=None).returncode != 7:
        pytest.skip("this kernel does not run 32-bit programs")
    assert "so it ran without being counted" in count("sh", "-c", "./old; exit", status=7).result.stderr
