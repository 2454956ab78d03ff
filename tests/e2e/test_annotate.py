"""annotate, on real recordings and on samples put at known instructions."""

import csv
import os
import platform
import pty
import re
import shutil
import struct
import subprocess
import time
from pathlib import Path

import pytest

import perfdata
from codedata import Code, Recording, annotate, assemble
from harness import HOTLENS, PROGRAMS, build, findings, hotlens, report, run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="assembles x86 with the host's tools")


def line_of(marker, name="kernels.c"):
    lines = (PROGRAMS / "annotate" / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* the {marker} */" in line)


def build_copy(*flags):
    """From a copy of the sources, which a test may then move or change."""
    shutil.copytree(PROGRAMS / "annotate", "src", dirs_exist_ok=True)
    return build(Path("src/kernels.c").resolve(), *flags)


def scrambled(*flags):
    """90 cycles on the inlined multiplication, and 10 cycles and 7 misses on the call of strlen."""
    code = Code(build_copy(*flags))
    at = {text.split()[0]: address for address, text in code.instructions("scramble")}
    recording = Recording(code, "cycles", "l1d_cache_refill")
    recording.hit(at["imul"], 90).hit(at["call"], 10).hit(at["call"], 7, event=1).save()
    return code, at


def text_of(*arguments, columns=120):
    return hotlens("annotate", *arguments, env={**os.environ, "COLUMNS": str(columns)}).stdout


def sampled(rows, event="cycles"):
    return [row for row in rows if row["self"] and row["event"] == event]


def test_page_faults_are_at_the_instruction_that_faults():
    code = Code(build("annotate/kernels.c"))
    options = ["-e", "page-faults", "-c", "1", "--call-graph", "none"]
    if hotlens("record", *options, "--", code.path, "touch", status=None).returncode:
        pytest.skip("perf_event_open is denied")
    document = annotate()
    (store,) = [address for address, text in code.instructions("touch") if text.startswith("movb $0x1")]
    (row,) = [row for row in document["tables"]["instructions"] if row["self"]]
    assert (int(row["address"], 16), row["class"], row["self"], row["line"]) == (store, "store", 500, line_of("fault"))
    assert document["meta"]["function"] == "touch" and "skid" not in findings(document)


def test_a_live_run_tells_of_a_scalar_loop_and_survives_a_rebuild():
    program = build_copy()
    result = hotlens("-F", "4000", "--", program, "sum", 400_000)
    assert re.search(r"A loop in sum is not vectorised, at \S+kernels.c:\d+", result.stderr)
    before = annotate()
    assert "skid" in findings(before) and "source_newer" not in findings(before)
    time.sleep(0.02)
    Path("src/kernels.c").write_text("int main(void) { return 0; }\n")
    build(Path("src/kernels.c").resolve())
    after = annotate()
    assert after["tables"]["instructions"] == before["tables"]["instructions"]
    assert "source_newer" in findings(after)


def test_instructions_agree_with_objdump_and_lines_with_the_source():
    code, at = scrambled()
    document = annotate()
    rows = [row for row in document["tables"]["instructions"] if row["event"] == "cycles"]
    assert [int(row["address"], 16) for row in rows] == [address for address, _ in code.instructions("scramble")]
    for row, (_, text) in zip(rows, code.instructions("scramble")):
        if row["class"] != "other":
            assert row["text"].split()[0] == text.split()[0].replace("movabs", "mov")
        if row["class"] == "control" and row["text"] != "ret":
            assert int(row["target"], 16) == int(text.split()[1], 16)
    assert {row["address"] for row in rows if row["is_target"]} == \
        {row["target"] for row in rows if row["text"][0] == "j"}
    call, product = sampled(rows)
    assert call["text"].endswith("<strlen@plt>") and call["loop"] is None
    assert (product["self"], product["self_share"], product["inlined_function"]) == (90, 0.9, "step")
    assert product["loop"]
    step = sampled(document["tables"]["lines"])[0]
    assert (Path(step["file"]).name, step["line"], step["self"]) == ("steps.h", line_of("step", "steps.h"), 90)
    assert [row["self"] for row in sampled(document["tables"]["instructions"], "l1d_cache_refill")] == [7]

    table = csv.DictReader(text_of("--format", "csv", "--top", "1", "-e", "cycles").splitlines())
    assert [(row["address"], row["class"], row["self"]) for row in table] == [(hex(at["imul"]), "alu", "90")]
    assert report("--table", "instructions")["tables"]["instructions"][0] == product


def test_a_call_without_a_stub_is_named():
    scrambled("-fno-plt")
    assert re.search(r"call +\*0x\w+\(%rip\) <strlen>", text_of())
    assert re.search(r"call +(qword ptr )?\[rip\+0x\w+\] <strlen>", text_of("-M", "intel"))


@pytest.mark.parametrize("columns", [40, 80, 160])
def test_the_listing_fits_and_has_the_events_side_by_side(columns):
    scrambled()
    text = text_of(columns=columns)
    listing = text[:text.index("Instruction mix")]
    assert all(len(line) <= max(columns, 50) and line == line.rstrip() for line in listing.splitlines())
    assert re.search(r"^ *10\.0% +100% .* → call ", text, re.MULTILINE)
    assert re.search(r"\(90\.0%\) +╭ +loop of \d+", text) and re.search(r"╰ +\w+ ↑ j", text) and "│› " in text
    if columns >= 80:
        assert re.search(r"90\.0% +\d+ +return \(state \^", text) and re.search(r"\(90\.0%\) +↳ inlined step", text)
    if columns == 160:
        assert re.search(r"\w, %\w+  +steps.h:\d+  return", text), "the source is beside its instruction"


def test_colour_is_for_terminals_and_source_stays_text():
    scrambled()
    source = Path("src/steps.h")
    source.write_text(source.read_text().replace("return", "\033[2Jreturn"))
    plain = text_of()
    assert "\033" not in plain and r"\x1b[2Jreturn" in plain
    leader, follower = pty.openpty()
    environment = {**os.environ, "COLUMNS": "120", "TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen([HOTLENS, "annotate"], stdout=follower, env=environment):
        os.close(follower)
        coloured = subprocess.run(["cat"], stdin=leader, capture_output=True, text=True).stdout
    os.close(leader)
    assert "\033[31m90.0%" in coloured and re.sub(r"\033\[[\d;]+m", "", coloured) == plain


def test_stat_does_not_come_between_a_recording_and_its_listing():
    scrambled()
    listing = annotate()["tables"]
    for _ in range(2):
        hotlens("stat", "-q", "--", "true")
        assert annotate()["tables"] == annotate("scramble")["tables"] == listing
    assert "hotlens.data.kept" in hotlens("annotate").stderr


def test_what_to_annotate():
    _, at = scrambled()
    assert annotate("hotlens.data", "scramble") == annotate("scramble") == annotate("-s", "scramble") == annotate()
    inlined = annotate("step")["tables"]["instructions"]
    assert {row["inlined_function"] for row in inlined} == {"step"}
    assert sampled(inlined)[0]["address"] == hex(at["imul"])
    source = Path("src/kernels.c").read_text()
    for name in "kernels.c", "kernels.c:12", "src/kernels.c", Path("src/kernels.c").resolve():
        rows = annotate(name, "--table", "source")["tables"]["source"]
        assert "".join(f"{row['text']}\n" for row in rows if row["kind"] == "source") == source
        assert [(row["kind"], row["cycles"]) for row in rows if row["cycles"]] == [("source", 0.1), ("note", 0.9)]
    assert "no sampled function is called 'nothing'" in hotlens("annotate", "nothing", status=1).stderr
    assert "function or source file" in hotlens("annotate", "els.c", status=1).stderr
    assert "missing.data: No such file" in hotlens("annotate", "missing.data", status=1).stderr
    assert "disassembly" in hotlens("annotate", "--table", "nothing", status=2).stderr


def test_sources_that_moved():
    scrambled()
    old = Path("src").resolve()
    Path("new").mkdir()
    old.rename("new/place")
    assert "source_missing" in findings(annotate()) and re.search(r"steps.h:\d+  in step", text_of())
    for option in ["--source-map", f"{old}=new/place"], ["--source-map", f"{old}/=new/place/"], ["-I", "new/place"]:
        assert "state >> 7" in text_of(*option) and "source_missing" not in findings(annotate(*option))
    assert "state >> 7" not in text_of("--source-map", f"{str(old)[:-1]}=new/place")
    assert "the call" in text_of("new/place/kernels.c")


def test_a_stripped_function_goes_by_its_offset():
    code, at = scrambled()
    expected = code.instructions("scramble")
    run("strip", code.path)
    name = f"kernels+{expected[0][0] + code.shift:#x}"
    document = annotate(name)
    assert document == annotate() and document["meta"]["function"] == name
    rows = [row for row in document["tables"]["instructions"] if row["event"] == "cycles"]
    assert [int(row["address"], 16) for row in rows] == [address for address, _ in expected]


def test_another_build_is_never_disassembled():
    scrambled()
    build_copy("-O1")
    document = annotate()
    assert "not the build that ran" in findings(document)["code_unreadable"]["evidence"]
    assert [(row["text"], row["class"], row["self"]) for row in sampled(document["tables"]["instructions"])] == \
        [(None, None, 90), (None, None, 10)]


def test_a_long_function_is_cut_to_its_hot_parts():
    code, at = assemble(["add %rax, %rbx"] * 500 + ["imul %rax, %rbx"] + ["add %rax, %rbx"] * 500)
    Recording(code).hit(at[500], 999).hit(at[900]).save()
    text = text_of()
    assert text.count("add ") == 4 and "⋮   497 instructions" in text and re.search(r"0\.1% +⋮   499 instr", text)
    assert text_of("--full").count("add ") == 1000


def test_decoding_recovers_after_data():
    code, at = assemble(["jmp 1f", ".byte 0x06, 0x48, 0xb8", "1: imul %rax, %rbx", *["ret"] * 9])
    Recording(code).hit(at[0] + 5, 3).save()
    assert [row["text"] for row in sampled(annotate()["tables"]["instructions"])] == ["imul %rax, %rbx"]


def test_a_report_never_loads_llvm():
    code, at = assemble(["1: ldr x0, [x0]", "add x1, x1, 1", "cbnz x0, 1b"], "aarch64")
    Recording(code).hit(at[1], 200).save()
    environment = {**os.environ, "LD_DEBUG": "files"}
    result = hotlens("report", env=environment)
    assert "starved of data" in result.stdout and "LLVM" not in result.stderr
    result = hotlens("annotate", env=environment)
    assert re.search(rf"cbnz +x0, {at[0]:#x}", result.stdout) and "LLVM" in result.stderr


def test_kernel_code_comes_from_its_file_wherever_it_was_loaded():
    code, at = assemble([".globl _text", "_text: nop", "imul %rax, %rbx", "ret"], function="busy")
    start = 0xffffffff81200000
    recording = Recording(code)
    recording.add(1, struct.pack("<iiQQQ", -1, 0, start, 0x1000, start) + perfdata.padded("[kernel.kallsyms]_text"),
                  -1, None, perfdata.KERNEL)
    recording.sample(1, [start + at[1] - at[0]], mode=perfdata.KERNEL)
    recording.save()
    (row,) = sampled(annotate("--vmlinux", code.path)["tables"]["instructions"])
    assert (row["function"], row["address"], row["text"]) == ("busy", hex(start + 1), "imul %rax, %rbx")
    assert "code_unreadable" in findings(annotate())


def test_neighbouring_addresses_share_a_name_only_within_its_symbol():
    code, at = assemble(["nop; nop; nop", ".type inner,%function; inner: nop; nop; .size inner,2", "nop; ret"])
    recording = Recording(code)
    for offset in range(7):
        recording.hit(at[0] + offset, period=1 << offset)
    recording.save()
    assert {row["function"]: row["self"] for row in report()["tables"]["functions"]} == {
        "inner": 8 + 16, "f": 1 + 2 + 4 + 32 + 64}
