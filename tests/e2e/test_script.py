"""`script` against perf's own, line by line, apart from what each knows of symbols."""

import random
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import CORPUS, PERF_NEW, hotlens, run
from perfdata import BASE, CPU_CLOCK, CYCLES, START, USER, Recording, record

FOLDER = CORPUS / "perf"
FRAME = re.compile(r"((?:^\t|(?<!\.\d{6})(?<!\.\d{9}): |^) *[0-9a-f]{4,}) (?:\[unknown\]|[^ (]\S*)(?=$| \()( \(.*\))?$")
PROGRAM = """#include <unistd.h>
volatile long sum;
__attribute__((noinline)) void work(void) { for (int i = 0; i < 3000000; i++) sum++; }
int main(void) { for (int i = 0; i < 3; i++) { work(); usleep(100); } }
"""
RECORDINGS = {
    "flat": ["-e", "cpu-clock:u"],
    "chains": ["-e", "cpu-clock:u", "-g", "--sample-cpu"],
    "dwarf": ["-e", "cpu-clock:u", "--call-graph", "dwarf"],
    "deferred": ["-e", "cpu-clock", "--call-graph", "fp,defer"],
    "events": ["-e", "cpu-clock:u,page-faults:u"],
    "group": ["-e", "{cpu-clock,task-clock,page-faults}:Su"],
    "tracepoints": ["-e", "raw_syscalls:sys_enter,sched:sched_process_exec,cpu-clock:u"],
}
needs_perf_7 = pytest.mark.skipif(not PERF_NEW, reason="needs perf 7")


def comparable(text):
    """Keeps the name and offset of frames in the test's program, and only the address of other frames."""
    lines = []
    for line in text.splitlines():
        if line.startswith("\t") and not re.search(r" (work|main)\b", line):
            continue
        lines.append(line if re.search(r" (work|main)\b", line) else FRAME.sub(r"\1", line))
    return lines


def recorded(perf, kind, folder):
    if not (folder / "program").exists():
        run("gcc", "-O1", "-fno-omit-frame-pointer", "-x", "c", "-", "-o", folder / "program", input=PROGRAM)
    path = folder / f"{Path(perf).name}-{kind}.data"
    if not path.exists():
        options = ["-N", "--no-bpf-event", "-o", path, *RECORDINGS[kind]]
        if run(perf, "record", *options, folder / "program", status=None).returncode:
            path.unlink(missing_ok=True)
            pytest.skip(f"perf may not record {kind} here")
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings")


@needs_perf_7
@pytest.mark.parametrize("kind, options", [(kind, "") for kind in RECORDINGS] + [
    ("flat", "--ns"), ("flat", "-F +pid"), ("flat", "-F -period,-dso"), ("flat", "-F +dsoff"), ("flat", "-F tid,time"),
    ("chains", "-F comm,pid,tid,cpu,time,event,ip,sym,dso,trace"), ("chains", "-F +pid"), ("chains", "-G"),
    ("chains", "--max-stack 1"), ("tracepoints", "-F trace:time,event,trace -F sw:tid,period"),
    ("tracepoints", "-F sw:"), ("tracepoints", "-F +pid")])
def test_agrees_with_perf_7(folder, kind, options):
    arguments = ["script", "-i", recorded(PERF_NEW, kind, folder), *options.split()]
    expected = comparable(run(PERF_NEW, *arguments).stdout)
    assert expected and comparable(hotlens(*arguments).stdout) == expected


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
@pytest.mark.parametrize("kind", ["flat", "events", "group", "tracepoints"])
def test_agrees_with_the_installed_perf_but_for_column_widths(folder, kind):
    arguments = ["script", "-i", recorded("perf", kind, folder)]
    expected = [line.split() for line in comparable(run("perf", *arguments).stdout)]
    assert expected and [line.split() for line in comparable(hotlens(*arguments).stdout)] == expected


@needs_perf_7
@pytest.mark.skipif(not FOLDER.is_dir(), reason="there is no corpus beside the checkout")
@pytest.mark.parametrize("name", ["pipe-uprobe-tracing-data", "x86-uprobe-tracepoint-perf4.9",
                                  "x86-user-events-tracepoints-perf6.6",
                                  "amd-zstd-dwarf-threads-sched-switch-perf5.18"])
def test_real_tracepoints(name):
    arguments = ["script", "-f", "-G", "-F", "tid,time,event,trace", "-i", FOLDER / f"{name}.data"]
    expected, ours = run(PERF_NEW, *arguments).stdout, hotlens(*arguments).stdout
    if "prev_comm=" not in expected:
        # libtraceevent's plugin, where it is installed, has a short form, and wrong letters for some states.
        expected = re.sub(r"\] \S+ ==> ", "] ==> ", expected)
        ours = re.sub(r"prev_comm=(.*) prev_pid=(\d+) prev_prio=(\S+) prev_state=\S+ ==> "
                      r"next_comm=(.*) next_pid=(\d+) next_prio=(\S+)", r"\1:\2 [\3] ==> \4:\5 [\6]", ours)
    assert expected and ours.splitlines() == expected.splitlines()


class TracepointRecording(Recording):
    """In the pipe form, with one tracepoint that has a number and a text."""

    def __init__(self, print_format, long_size=8, page=b"", strings=b""):
        super().__init__((2, 5), stacks=False)
        self.type |= 1 << 10
        text = ("name: tick\nID: 5\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
                "\tfield:int n;\toffset:4;\tsize:4;\tsigned:1;\n\tfield:char s[12];\toffset:8;\tsize:12;\tsigned:0;\n\n"
                f"print fmt: {print_format}\n").encode()
        data = b"\x17\x08\x44tracing0.6\0\0" + struct.pack("<B4x12sQ", long_size, b"header_page", len(page)) + page
        data += b"header_event" + bytes(13)
        data += struct.pack("<I6sIQ", 1, b"clock", 1, len(text)) + text + struct.pack("<4xI", len(strings)) + strings
        data += bytes(8)
        data += bytes(-len(data) % 8)
        self.records.append(record(66, struct.pack("<I", len(data))) + data)

    def tick(self, number, text):
        body = struct.pack("<QQiiQQQIH2xi12s", 1, BASE, 7, 7, self.when(None), 0, 1, 20, 5, number, text)
        self.records.append(record(9, body, USER))


def test_tracepoints_are_named_and_their_text_is_tamed():
    recording = TracepointRecording('"n=%d s=%s", REC->n, REC->s')
    recording.tick(-3, b"a\x1b[2J\nb")
    result = hotlens("script", recording.save(pipe=True), "-F", "event,trace")
    assert (result.stdout, result.stderr) == ("clock:tick: n=-3 s=a\\x1b[2J\\x0ab\n", "")


@pytest.mark.parametrize("print_format, bad, texts", [
    ('"%d", 10 / REC->n', 0, ["5", "10"]),
    ('"%s", __print_hex(REC->s, REC->n)', 1 << 30, ["61 62", "61"])])
def test_a_format_that_fails_on_a_later_value_is_survived(print_format, bad, texts, monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # the library is left in the middle of a call
    recording = TracepointRecording(print_format)
    for number in (2, bad, 1):
        recording.tick(number, b"ab")
    result = hotlens("script", recording.save(pipe=True), "-F", "trace")
    assert [line.strip() for line in result.stdout.splitlines()] == [texts[0], "[FAILED TO PRINT]", texts[1]]
    assert "fails on some samples" in result.stderr


def ticks_printed(print_format, numbers, text=b"ab", **machine):
    recording = TracepointRecording(print_format, **machine)
    for number in numbers:
        recording.tick(number, text)
    result = hotlens("script", recording.save(pipe=True), "-F", "trace")
    assert result.stderr == ""
    return result.stdout.splitlines()


def test_constant_strings_of_any_length():
    texts = ["", "a", "ab", "abc\\n"]
    strings = "".join(f'{address:#x} : "{text}"\n' for address, text in enumerate(texts, 1)).encode()
    lines = ticks_printed('"[%s]", REC->n', range(1, 5), long_size=4, strings=strings)
    assert [line.strip() for line in lines] == ["[]", "[a]", "[ab]", "[abc]"]


@pytest.mark.parametrize("size", [4, 8])
def test_a_long_is_the_kernels_and_not_the_recorders(size):
    page = f"\tfield: u64 timestamp;\toffset:0;\tsize:8;\n\tfield: local_t commit;\toffset:8;\tsize:{size};\n".encode()
    assert ticks_printed('"%lx", (long)REC->n', [-1], long_size=4, page=page)[0].strip() == "ff" * size


def random_expression(chance, depth):
    if not depth or chance.random() < 0.1:
        return chance.choice(["REC->n"] * 4 + ["REC->s[1]", "3", "0x80000000", "7U", "5UL", "4294967296"])
    a, b, c = (random_expression(chance, depth - 1) for _ in range(3))
    sign = chance.choice("+ - * & | ^ < > <= >= == != && ||".split())
    kind = chance.choice(["int", "unsigned int", "long", "unsigned long long", "short", "u8", "s8", "u32", "s64"])
    return chance.choice([f"{a} {sign} {b}", f"({a}) {sign} ({b})", f"({a} ? {b} : {c})", f"({kind})({a})",
                          f"{chance.choice('-~!')}({a})", f"({a}) {chance.choice('/%')} (({b}) & 6 | 1)",
                          f"(({a}) {chance.choice(['<<', '>>'])} (({b}) & 7))"])


def test_print_formats_follow_the_compiler():
    chance = random.Random(7)
    numbers = [0, 1, -1, 77, -5000, 2**31 - 1, -2**31]
    conversions = ["%d", "%u", "%x", "%hd", "%hhu", "%08x", "%#x", "%-5d", "%5u", "%04d", "%o", "%X", "%.3d", "%+d"]
    pairs = [(chance.choice(conversions), f"(int)({random_expression(chance, 2)})") for _ in range(40)]
    pairs += [(chance.choice(["%lld", "%llx", "%20llu"]), f"(long long)({random_expression(chance, 3)})")
              for _ in range(80)]
    pairs += [("%d", "REC->n ^ 5"), ("%d", "1000 / (REC->n & 6 | 1)"), ("%d", "REC->n - 2 - 1"), ("%5s", "REC->s"),
              ("%-5s", "REC->s"), ("%.*s", "REC->n & 1, REC->s"), ("%c%%", "REC->n < 0 ? '-' : '+'"),
              ("%s", 'REC->n < 0 ? "low" : REC->n ? "high" : ""')]
    print_format = '"' + "|".join(spelt for spelt, _ in pairs) + '|", ' + ", ".join(value for _, value in pairs)
    run("gcc", "-w", "-fwrapv", "-x", "c", "-", "-o", "oracle", input=f"""
        #include <stdio.h>
        typedef unsigned char u8; typedef signed char s8; typedef unsigned u32; typedef long long s64;
        struct {{ int n; unsigned char s[12]; }} ticks[] = {{{", ".join(f'{{{n}, "ab"}}' for n in numbers)}}}, *REC;
        int main() {{ for (REC = ticks; REC < ticks + {len(numbers)}; REC++) printf({print_format}), puts(""); }}""")
    assert ticks_printed(print_format, numbers) == run("./oracle").stdout.splitlines()


@pytest.mark.parametrize("print_format, texts", [
    ('"%s.", __print_flags(REC->n, "|", {3, "BOTH"}, {1, "A"}, {1 << 2, "C"}, {UNDEFINED, "?"})',
     [".", "A.", "BOTH|C.", "BOTH|0xfffffff8."]),
    ('"%s", __print_symbolic(REC->n, {0, "NONE"}, {-5, "EIO"}, {7, "ALL"}, {-1, ((void *)0)}, {1, "late"})',
     ["NONE", "0x1", "ALL", "EIO"]),
    ('"%s %d", __print_hex(REC->s, 2), REC->n ^ 1', ["61 62 1", "61 62 0", "61 62 6", "61 62 -6"])],
    ids=["flags", "symbols", "partly by the library"])
def test_helpers_of_print_formats(print_format, texts):
    assert ticks_printed(print_format, [0, 1, 7, -5]) == texts


def test_fields_by_type_of_event():
    recording = Recording(CYCLES, CPU_CLOCK, stacks=False)
    recording.sample(7, [BASE], period=3, time=START)
    recording.sample(7, [BASE], period=4, event=1)
    recording.save()
    assert hotlens("script", "-F", "hw:period", "-F", "sw:tid").stdout.split() == ["3", "7"]
    assert hotlens("script", "-F", "period", "-F", "hw:", "-F", "-addr").stdout.split() == ["4"]


@pytest.mark.parametrize("fields, cause", [("+insn", "only perf prints the field 'insn'"),
                                           ("pdi", "unknown field 'pdi'"),
                                           ("soft:ip", "unknown type of event 'soft'")])
def test_wrong_fields(fields, cause):
    assert cause in hotlens("script", "-F", fields, status=2).stderr
