"""Counts and top-down percentages that were taken elsewhere."""

import json
import random
import shutil
from pathlib import Path

import pytest

from harness import CORPUS, PERF_NEW, findings, hotlens, report, run

EXAMPLE = """
 Performance counter stats for './solver':

     4,893,509,599      cycles
     8,442,109,264      instructions              #    1.73  insn per cycle
    17,301,927,133      stall_slot_backend                                  (50.00%)
       557,467,884      stall_slot_frontend       ( +-  0.12% )
           422,318      br_mis_pred
   <not supported>      l3d_cache
          1,687.42 msec task-clock                #    0.993 CPUs utilized

       1.700000000 seconds time elapsed
"""
COUNTS = {"cycles": 4893509599, "instructions": 8442109264, "stall_slot_backend": 17301927133,
          "stall_slot_frontend": 557467884, "br_mis_pred": 422318, "l3d_cache": None, "task-clock": 1687420000,
          "duration_time": 1700000000}


def read(text, *arguments):
    Path("counts").write_bytes(text if isinstance(text, bytes) else text.encode())
    return report(*arguments, file="counts")


def column(document, name, key, value="value"):
    return {row[key]: row[value] for row in document["tables"][name] if row[key]}


def test_the_verdict_on_a_backend_bound_run():
    found = column(read(EXAMPLE), "metrics", "metric")
    assert (round(found["ipc"], 2), round(found["backend_stall_share"], 3)) == (1.73, 0.969)
    assert round(100 * found["mispredicts_per_instruction"], 3) == 0.005
    text = hotlens("report", "counts").stdout
    assert all(figure in text for figure in ("1.73", "96.9%", "0.005%", "--cpu MODEL"))
    for six_slots in (["--cpu", "hip09"], ["--slots", "6"]):
        document = read(EXAMPLE, *six_slots)
        assert round(column(document, "metrics", "metric")["backend_bound"], 2) == 0.59
        finding = findings(document)["backend_stalls"]
        assert "60.8%" in finding["evidence"] and "memory bound from core bound" in finding["advice"]


@pytest.mark.parametrize("group, point", [(",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("\u00a0", ","),
                                          ("'", "."), ("\u2019", "."), ("", "."), ("", ",")])
def test_any_locale(group, point):
    text = EXAMPLE.translate({ord(","): group, ord("."): point})
    document = read(text)
    assert column(document, "counters", "event") == COUNTS
    assert column(document, "counters", "event", "running")["stall_slot_backend"] == 0.5
    assert column(document, "counters", "event", "spread")["stall_slot_frontend"] == 0.0012


@pytest.mark.parametrize("saved", [
    EXAMPLE.replace("\n", "\r\n"), EXAMPLE.replace("\n", "\r"), EXAMPLE.encode("utf-16"), "\ufeff" + EXAMPLE.lstrip(),
    "12 apples\n3 cycles\n" + EXAMPLE + "7 pears\n", EXAMPLE.replace("4,893,509,599", "4,89,35,09,599"),
    EXAMPLE.replace(" Performance counter stats for './solver':", ""),
    EXAMPLE.replace("422,318", "\033[32m422,318\033[0m"), EXAMPLE.replace(" ", "\u00a0"),
    EXAMPLE.replace("\n", "\n> "), "".join(f"[10:00:{n:02}] {line}\n" for n, line in enumerate(EXAMPLE.split("\n")))],
    ids=["crlf", "cr", "utf-16", "bom", "program output", "lakhs", "no heading", "colour", "web page", "mail", "log"])
def test_as_people_save_it(saved):
    assert column(read(saved), "counters", "event") == COUNTS


@pytest.mark.parametrize("text", [
    "1.000100000,CPU0,12.50,msec,task-clock,12500000,100.00,0.5,CPUs utilized\n"
    "1.000100000,CPU0,77,,cpu/event=0x3c,umask=0/,100,25.00,,\n1.000100000,CPU0,,,,,,0.5,stalled cycles per insn\n",
    "1,000100000,CPU0,12,50,msec,task-clock,12500000,100,00,0,5,CPUs utilized\n"
    "1,000100000,CPU0,77,,cpu/event=0x3c,umask=0/,100,25,00,,\n",
    "S0-D0-C1;2;12,50;msec;task-clock;0,10%;12500000;100,00;;\n"
    "S0-D0-C1;2;77;;cpu/event=0x3c,umask=0/;0,10%;100;25,00;;\n",
    "12,50,msec,task-clock,12500000,100,00,,\n77,,cpu/event=0x3c,umask=0/,100,25,00,,\n",
    "Web Content-12|12.50|msec|task-clock|12500000|100.00||\nWeb Content-12|77||cpu/event=0x3c,umask=0/|100|25.00||\n",
    "  Web Content-12   12.50 msec task-clock\n  Web Content-12    77   cpu/event=0x3c,umask=0/   (25.00%)\n",
    '{"counter-value" : "12,500000", "unit" : "msec", "event" : "task-clock", "pcnt-running" : 100,00, }\n'
    '{"counter-value" : "77,000000", "unit" : "", "event" : "cpu/event=0x3c,umask=0/", "pcnt-running" : 25,00}\n'])
def test_forms_with_scopes_and_decimal_commas(text):
    rows = read(text)["tables"]["counters"]
    assert [(row["event"], row["value"], row["running"]) for row in rows[:2]] == [
        ("task-clock", 12500000, 1), ("cpu/event=0x3c,umask=0/", 77, 0.25)]


@pytest.mark.parametrize("perf", [shutil.which("perf"), PERF_NEW], ids=["perf", "perf-new"])
@pytest.mark.parametrize("form", [[], ["-x,"], ["-x;", "-r2"], ["-j"], ["-I10"], ["-I10", "-x,", "--summary"],
                                  ["-x", " "], ["-x", " ", "-I10"], ["-x::"]])
def test_what_perf_writes(perf, form):
    command = [perf, "stat", "-o", "counts", "-e", "page-faults,task-clock", *form, "sleep", "0.03"]
    if not perf or run(*command, status=None).returncode:
        pytest.skip("perf cannot count here")
    rows = report(file="counts")["tables"]["counters"]
    assert [row["event"].split(":")[0] for row in rows[:2]] == ["page-faults", "task-clock"]
    text = Path("counts").read_text()
    assert rows[0]["value"] > 10 and ("-I10" in form or str(rows[0]["value"]) in text)


def test_an_event_that_comes_twice_is_not_added_up():
    document = read("1000,,cycles,5,50.00\n2000,,instructions,5,50.00\n1000,,cycles,5,50.00\n")
    assert column(document, "metrics", "metric")["ipc"] == 2


def test_a_ratio_takes_its_events_from_one_group():
    lines = [{"counter-value": str(value), "event": event, "pcnt-running": share, "group": group}
             for value, event, share, group in [(900, "cycles", 60, 1), (1000, "cycles", 40, 2),
                                                (2000, "instructions", 40, 2)]]
    assert column(read("".join(json.dumps(line) + "\n" for line in lines)), "metrics", "metric")["ipc"] == 2


def test_runs_with_other_events_are_combined_without_mixing():
    heading = "Performance counter stats for 'x':\n"
    document = read(f"{heading}1000 cycles\n2000 instructions\n{heading}3000 cycles\n600 stall_backend\n"
                    f"{heading}10 br_mis_pred\n")
    found = column(document, "metrics", "metric")
    assert (found["ipc"], found["backend_stall_cycles"], found["mispredicts_per_instruction"]) == (2, 0.2, 0.005)


@pytest.mark.parametrize("line", [
    "1500.250000 task-clock  # 1.0 CPUs utilized", "1500.250000,,task-clock,1500250000,100.00,1.0,CPUs utilized",
    "1500.250000,,task-clock (msec),1500250000,100.00", "1,500,250,000  task-clock", "1500250000,,task-clock,9,100.00"])
def test_a_clock_without_a_unit(line):
    assert column(read(line + "\n"), "counters", "event") == {"task-clock": 1500250000}


def test_the_oldest_mark_of_multiplexing():
    assert column(read("  4,000 cycles      [50.00%]\n"), "counters", "event", "running") == {"cycles": 0.5}


def test_switches_that_perf_could_not_see_are_not_zero():
    assert column(read("0,,context-switches:u,9,100.00\n"), "counters", "event") == {"context-switches:u": None}


def test_a_hybrids_unused_cores_are_no_cause_for_a_warning():
    text = "900,,cpu_atom/cycles/,1,0.50\n<not counted>,,cpu_atom/branches/,0,0.00\n800,,cpu_core/cycles/,199,99.50\n"
    found = findings(read(text))
    assert found["multiplexed"]["severity"] == "info" and "not_counted" not in found


def test_tlb_misses_are_of_all_loads_on_amd_too():
    text = "1000,,L1-dcache-loads,9,100.00\n10,,dTLB-loads,9,100.00\n5,,dTLB-load-misses,9,100.00\n"
    assert column(read(text), "metrics", "metric")["dtlb_miss_rate"] == 0.005


def test_intervals_add_up_and_can_be_filtered():
    generator = random.Random(3)
    counts = {(second, cpu, event): generator.randrange(1, 10**10) for second in range(1, 6) for cpu in range(4)
              for event in ("cycles", "instructions")}
    text = "".join(f"{second:6}.000000000 CPU{cpu} {value:20,}      {event}\n"
                   for (second, cpu, event), value in counts.items())

    def total(event, seconds=range(6), cpus=range(4)):
        return sum(counts.get((second, cpu, event), 0) for second in seconds for cpu in cpus)

    tables = read(text)["tables"]
    assert [row["value"] for row in tables["intervals"] if row["metric"] == "ipc"] == pytest.approx(
        [total("instructions", [second]) / total("cycles", [second]) for second in range(1, 6)])
    assert [row["value"] for row in tables["scopes"] if row["event"] == "cycles"] == [
        total("cycles", cpus=[cpu]) for cpu in range(4)]
    assert column(read(text, "--time", "1s,3s", "--cpu", "0,2"), "counters", "event") == {
        "cycles": total("cycles", [2, 3], [0, 2]), "instructions": total("instructions", [2, 3], [0, 2]),
        "duration_time": 2 * 10**9}


def test_a_cgroup_inside_another_is_not_counted_twice():
    document = read("10,,cs,a,5,100.00\n4,,cs,a/b,5,100.00\n1,,cs,ab,5,100.00\n")
    assert column(document, "counters", "event") == {"cs": 11}


@pytest.mark.parametrize("text", ["5,,cycles,9,100.00\nn/a,,instructions,9,100.00\n",
                                  "Retiring,40\nBackend Bound,n/a\n",
                                  '{"counter-value" : "5", "event" : "cs"}\n{"counter-value" : "12'])
def test_a_row_without_its_number_is_reported(text):
    assert "line 2" in findings(read(text))["damaged_file"]["message"]


def test_damaged_text_never_crashes():
    generator = random.Random(7)
    others = '1.5,CPU0,7,,a/b,c/,5,5,00\n{"counter-value" : "1", "event" : "\\u0041\\"}\n  Retiring 5%\n'
    sample = (EXAMPLE + others).encode()
    for _ in range(25):
        damaged = bytearray(sample[generator.randrange(len(sample) // 2):])
        for _ in range(12):
            damaged[generator.randrange(len(damaged))] = generator.choice(b'0.,;"\\/(%<[ \n\xff')
        assert hotlens("report", "-", input=bytes(damaged), text=False, errors=None, status=None).returncode in (0, 1)


@pytest.mark.parametrize("text", [
    "Top-down Metrics      Bound(%)\n  Bad Speculation   4.0\n  Frontend Bound   6.0\n  Retiring   30.0\n"
    "  Backend Bound   60.0   --\n  ├── Core Bound   15.0\n  │   └── 0 ports serialize   2.5\n"
    "  └── Memory Bound   45.0\n      └── L2 Bound   20.0   mem_stall\n",
    "# 4.7 on a CPU\nC0 BE   Backend_Bound   % Slots   50.0  [ 8.0%]\nC1 BE   Backend_Bound   % Slots   70.0 <==\n"
    "C0 BE/Mem   Backend_Bound.Memory_Bound   % Slots   45.0\n"
    "C0 BE/Mem  Backend_Bound.Memory_Bound.L2_Bound  % Stalls  20.0\n",
    "Timestamp,CPUs,Area,Value,Unit\n1.0,C0,Backend_Bound,60.0,% Slots\n"
    "1.0,C0,Backend_Bound.Memory_Bound,45.0,% Slots\n"
    "1.0,C0,Backend_Bound.Memory_Bound.L2_Bound,20.0,% Stalls\n",
    "[Topdown Level 1]\nBackend Bound....... 60.00% slots\n  Memory Bound......45.00% cycles\n    L2 Bound .. 20%\n",
    "metric;share\nbackend_bound;0,6\nL2 bound;0,2\nmemory bound;0,45\n"],
    ids=["tree", "toplev", "toplev csv", "dotted", "fractions"])
def test_percentages_from_another_tool(text):
    document = read(text)
    rows = {row["metric"]: (row["share"], row["parent"]) for row in document["tables"]["topdown"]}
    assert [rows[name] for name in ("backend_bound", "memory_bound", "l2_bound")] == [
        (0.6, None), (0.45, "backend_bound"), (0.2, "memory_bound")]
    assert "ports" not in text or rows["0_ports_serialize"] == (0.025, "core_bound")
    assert "hotlens mem" in findings(document)["backend_bound"]["advice"]


@pytest.mark.skipif(not CORPUS.exists(), reason="no corpus")
def test_public_files():
    folder = CORPUS / "perf-text"
    documents = {path.name: report(file=path) for path in folder.glob("stat-*") if "lscpu" not in path.name}
    assert all("ipc" in column(document, "metrics", "metric") for document in documents.values())
    # perf's own figures, from the files' comments.
    assert round(column(documents["stat-graviton2-human.txt"], "metrics", "metric")["ipc"], 2) == 1.15
    assert column(documents["stat-multiplexed-human.txt"], "counters", "event", "running")["bus-cycles"] == 0.6
    first_run = {row["metric"]: row["value"] for row in documents["stat-intel-topdown-human.txt"]["tables"]["scopes"]
                 if row["scope"] == "run 1"}
    assert (round(first_run["retiring"], 3), round(first_run["frontend_bound"], 3)) == (0.738, 0.203)

    intervals = folder / "stat-icelake-xeon6326-interval-percpu-uncore.tsv"
    document = report(folder / "stat-icelake-xeon6326.lscpu.txt", file=intervals)
    rows = [line.split("\t") for line in intervals.read_text().splitlines()]
    assert document["meta"]["core"] == "icelake"
    assert document["tables"]["bandwidth"][0]["read_bytes"] == 64 * sum(
        int(row[2]) for row in rows if row[4] == "imc/event=0x04,umask=0x0f/")
