"""Sunway: the selectors, the planner, the header on pretended cores, and logs laid out as the lwpf tools do."""

import csv
import json
import os
from pathlib import Path

import pytest
from harness import CORPUS, ROOT, build, findings, hotlens, report, run
from pytest import approx
from sunway_logs import even, lwpf, lwpf2_details, lwpf2_summary, lwpf3

M = 10**6
ISSUE = ("CNT_INST", "CYC_1INST", "CNT_GLD")
# Half of the cores do three times the work of the others: a mean of 200M cycles, 300M instructions and 40,000 gld.
FORCE = {"force_lj": [(100 * M * n, 150 * M * n, 40 * M * n, 20_000 * n) for n in (1, 3)] * 32}
CYCLES_LAST = {name: [(*values[1:], values[0]) for values in rows] for name, rows in FORCE.items()}
LOGS = {
    "lwpf": lwpf(FORCE),
    "lwpf2": lwpf2_summary(ISSUE, FORCE),
    "lwpf2-wide-plain": lwpf2_summary(ISSUE, FORCE, width=7, colours=None),
    "lwpf2-details": lwpf2_details(ISSUE, FORCE),
    "lwpf3": lwpf3((*ISSUE, "CYCLE"), CYCLES_LAST),
    "lwpf3-details": lwpf3((*ISSUE, "CYCLE"), CYCLES_LAST, details=True),
}


def read(*texts, options=()):
    names = [f"run{number}.log" for number in range(len(texts))]
    for name, text in zip(names, texts):
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return report(*names[1:], *options, file=names[0])


def regions(document):
    return {row["region"]: row for row in document["tables"]["regions"]}


def metrics(document, region):
    return {row["metric"]: row["value"] for row in document["tables"]["metrics"] if row["region"] == region}


def counts(document, region):
    return {row["event"]: row["value"] for row in document["tables"]["counters"] if row["region"] == region}


def events(*arguments):
    return json.loads(hotlens("events", "--cpu", "sw26010", "--format", "json", *arguments).stdout)["tables"]


def test_selectors_agree_with_the_sheet():
    listed = {row["event"]: (row["counter"], row["code"], row["unit"]) for row in events()["events"]}
    assert len(listed) == 21 + 22 + 32 - 4
    sheet = CORPUS.parent / "reference" / "sunway-events.tsv"
    if not sheet.exists():
        pytest.skip("the sheet of selectors is not here")
    rows = csv.DictReader(sheet.read_text().splitlines(), delimiter="\t")
    assert listed == {r["name"]: (int(r["counter"]), r["code"], r["kind"]) for r in rows if r["kind"] != "reserved"}


def test_a_plan_gives_register_values():
    tables = events("--plan", "ipc,dual_issue,dma_requests,cycles")
    assert [row["selection"] for row in tables["plan"]] == ["0x03,0x0c,0x09"]
    assert tables["registers"] == [
        {"run": 1, "pcr0": hex(3 << 59), "pcr1": hex(12 << 59), "pcr2": hex(9 << 59), "pcrc": "0x3f0015"}]


def test_a_plan_keeps_a_ratio_in_one_run_unless_that_costs_a_run():
    plan = events("--plan", "dual_issue,branch_miss_rate")["plan"]
    assert [(row["counter0"], row["counter1"]) for row in plan] == [
        ("PC0_CNT_COND_JMP", "PC1_CNT_JMP_FAIL"), (None, "PC1_CYC_1INST")]
    plan = events("--plan", "ipc,pipeline0_use,branch_miss_rate")["plan"]
    assert len(plan) == 2 and "PC1_CNT_COND_JMP" in [row["counter1"] for row in plan]


@pytest.mark.parametrize("name, message", [("CNT_JMP", "PC1_CNT_JMP"), ("dual_isue", "dual_issue")])
def test_a_plan_refuses_unclear_names(name, message):
    assert message in hotlens("events", "--cpu", "sw26010", "--plan", name, status=2).stderr


@pytest.fixture(scope="module")
def cores(tmp_path_factory):
    program = build("sunway/cores.c", "-O0", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror",
                    output=tmp_path_factory.mktemp("sunway") / "cores")

    def log(selection, *arguments, status=0):
        return run(program, *arguments, env={**os.environ, "HOTLENS_SUNWAY": selection}, status=status).stdout

    return log


def test_the_header_counts_by_region_and_core(cores):
    document = read(cores("0x03,0x0c,0x01", 400 * M), options=["--table", "all"])
    found = regions(document)
    force = 400 * M * 64 * 65 // 2
    halo = 400 * M * 100 * 16
    assert {name: (row["cycles"], row["calls"], row["active_cores"]) for name, row in found.items()} == {
        "all": (force + halo, 128, 64), "force": (force, 128, 64), 'halo "x" | y': (halo, 32, 16), "unused": (0, 0, 0)}
    assert counts(document, "force") == {"cycles": force, "PC0_CNT_INST": force * 4 // 100,
                                         "PC1_CYC_1INST": force * 23 // 100, "PC2_CNT_GLD": force * 22 // 100}
    assert found["force"]["imbalance"] == approx(64 / 32.5)
    assert found["force"]["time_ns"] == round(400 * M * 64 / 1.45)
    assert found["unused"]["ipc"] is None
    by_core = [row for row in document["tables"]["cores"] if row["region"] == "force"]
    assert [(row["core"], row["cycles"]) for row in by_core] == [(n, 400 * M * (n + 1)) for n in range(63, -1, -1)]
    assert (by_core[1]["row"], by_core[1]["column"], by_core[1]["ipc"]) == (7, 6, 0.04)
    assert {"unit": None, "region": "force", "core": 9, "event": "PC0_CNT_INST", "value": 160 * M} in (
        document["tables"]["core_counters"])
    assert "sunway_unpaired" not in findings(document)


def test_the_header_leaves_out_unpaired_calls_and_refuses_bad_selections(cores):
    document = read(cores("0,6,1f", 400, "unpaired"))
    assert counts(document, "force") == {"cycles": 832_000, "PC1_CYC_SYN": 8320 * 17, "PC2_CNT_REG_LDC": 8320 * 52}
    assert "sunway_unpaired" in findings(document)
    for selection in ("", "3,4", "3,4,5,6", "3,4,0x20", "3,,4", "CNT_INST,4,5"):
        cores(selection, 400, status=2)


def test_the_header_uses_the_chips_instructions():
    Path("use.c").write_text("#include <hotlens_sunway.h>\nvoid use(struct hl_sw_core *core, struct hl_sw_profile *p)"
                             "{ hl_sw_enter(core, p, 0); hl_sw_start(core, 0); }")
    for language in ("c", "c++"):
        lines = run("gcc", "-x", language, "-S", "-o-", "-I", ROOT / "include", "use.c").stdout.splitlines()
        assert sorted((words[0], words[-1]) for words in map(str.split, lines) if words and words[0][1:] == "csr") == (
            [("rcsr", number) for number in "4567"] + [("wcsr", number) for number in "5678"])


def test_the_runs_of_a_whole_plan_give_every_metric(cores):
    plan = events("--plan", "all")["plan"]
    assert len(plan) == 17  # the events that only counter 1 has
    document = read(*(cores(row["selection"], 400 * row["run"]) for row in plan))
    found = metrics(document, "force")

    def rate(counter, code):
        return (code + 10 * counter + 1) / 100

    expected = {
        "imbalance": 64 / 32.5, "ipc": rate(0, 3), "dual_issue": 1 - rate(1, 12), "pipeline0_use": rate(0, 4),
        "issue_slots": rate(0, 3) / 2, "pipeline1_use": rate(1, 5), "peak_share": (rate(0, 20) + rate(1, 21)) / 8,
        "gflops": (rate(0, 20) + rate(1, 21)) * 32.5 * 1.45, "stall_dependence": rate(1, 13),
        "stall_memory": rate(1, 7), "stall_load_store_buffer": rate(0, 5), "stall_gld_queue": rate(0, 8),
        "stall_gst_queue": rate(0, 9), "stall_sbmd": rate(0, 10), "stall_channel": rate(0, 11),
        "stall_sync": rate(1, 6), "stall_sync_or_branch": rate(1, 14), "stall_put": rate(1, 8),
        "stall_get_row": rate(1, 10),
        "stall_get_column": rate(1, 11), "stall_miss": rate(2, 13), "ldm_conflicts": rate(0, 16),
        "ldm_transfer_conflicts": rate(1, 17), "ldm_atomic_conflicts": rate(1, 18),
        "ldm_address_conflicts": rate(1, 19),
        "ldm_both_banks": rate(1, 20) / (rate(0, 19) + rate(1, 20)), "gld_cost": 1,
        "gst_per_kilocycle": 1000 * rate(2, 2),
        "dma_per_kilocycle": 1000 * rate(2, 9),
        "icache_miss_rate": None, "branch_miss_rate": None, "jmp_miss_rate": None}
    assert {name: found[name] for name in expected} == approx(expected)
    # These pretended cores miss more often than they try.
    assert "branch_miss_rate would be 600%" in findings(document)["sunway_impossible"]["message"]
    assert all(found[name] > 0 for name in found.keys() - expected.keys())


@pytest.mark.parametrize("form", LOGS)
def test_every_form_gives_the_same_figures(form):
    log = "Job <17> has been submitted\n| step | energy |\n| 1 | 2.5 |\n" + LOGS[form] + "| 2 | 2.25 | 7 |\nfinished"
    document = read(log, options=["--lwpf-events", "CNT_INST,pc1_cyc_1inst,0x01"])
    assert regions(document) == {"force_lj": {
        "unit": "md", "region": "force_lj", "time_ns": round(300 * M / 1.45), "cycles": 64 * 200 * M, "calls": None,
        "reports": 1, "active_cores": 64, "imbalance": 1.5, "ipc": 1.5, "dual_issue": 0.6, "gflops": None,
        "peak_share": None, "ldm_conflicts": None, "gld": 64 * 40_000, "gst": None, "dma_requests": None}}
    assert metrics(document, "force_lj")["gld_cost"] == 40_000 * 200 / (200 * M)
    assert [(f["id"], f["severity"]) for f in document["findings"] if f["severity"] != "info"] == [
        ("sunway_imbalance", "warning")]


def tagged(log):
    return "".join(f"[1,{rank}]<stdout>:{line}" for line in log.splitlines(True) for rank in (0, 1))


SAVED = {
    "windows": lambda log: "\ufeff" + log.replace("\n", "\r\n"),
    "utf-16": lambda log: log.encode("utf-16"),
    "old-mac": lambda log: log.replace("\n", "\r"),
    "noise": lambda log: log.encode().replace(b"\n", b"\n\nstep \xb2\xbd\0 " + b"." * 5000 + b"\n"),
    "times": lambda log: "".join(f"12:00:{n // 3:02} {line}" for n, line in enumerate(log.splitlines(True))),
    "unfinished-lines": lambda log: log.replace("LWPF", "." * 5000 + "LWPF"),
    "web-page": lambda log: log.replace(" ", "\u00a0"),
    "after-much": lambda log: "1000 cycles\n" + ("." * 999 + "\n") * 1100 + log,
    "amid-much": lambda log: log.join([("." * 999 + "\n") * 1100] * 2),
    "ranks": tagged,
}


@pytest.mark.parametrize("way", SAVED)
def test_logs_as_they_are_saved(way, cores):
    log = "".join(text.replace(" md", f" u{n}") for n, text in enumerate(LOGS.values()))
    if way != "ranks":
        log += cores("3,c,1", 400)
    document = read(SAVED[way](log), options=["--lwpf-events", ",".join(ISSUE)])
    found = regions(document)
    for n in range(len(LOGS)):
        row = found[f"u{n}/force_lj"]
        assert (row["ipc"], row["gld"], row["reports"]) == (1.5, 64 * 40_000, 2 if way == "ranks" else 1)
    assert way == "ranks" or found["force"]["ipc"] == 0.04
    assert "damaged_file" not in findings(document)


def test_the_headers_lines_of_two_ranks_may_mix(cores):
    first, second = cores("3,c,1", 400), cores("3,c,1", 1200).replace("rank=0", "rank=1")
    mixed = "".join(line for pair in zip(first.splitlines(True), second.splitlines(True)) for line in pair)
    row = regions(read(mixed))["force"]
    assert (row["reports"], row["cycles"]) == (2, 800 * 64 * 65 // 2)


def test_each_run_is_judged_by_its_own_cycles():
    document = read(
        lwpf2_summary(("CNT_INST", "CNT_JMP_FAIL", "CNT_GST"), {"k": even(100 * M, 30 * M, 2 * M, 100_000)}),
        lwpf2_summary(("CNT_COND_JMP", "CYC_DATA_REL_BLOCK", "CNT_DMA_REQ"), {"k": even(200 * M, 10 * M, 100 * M, 50)}),
        lwpf3(("CNT_ADD_SUB_MUL", "CNT_DIV_SQRT", "CYCLE"), {"k": even(590 * M, 10 * M, 300 * M)}),
        options=["--sunway-clock", "2"])
    found = metrics(document, "k")
    assert {name: value for name, value in found.items() if value is not None} == approx({
        "imbalance": 1, "ipc": 0.3, "issue_slots": 0.15,
        "stall_dependence": 0.5, "branch_miss_rate": (2 / 100) / (10 / 200),
        "gst": 64 * 100_000, "gst_per_kilocycle": 1, "dma_requests": 64 * 50, "dma_per_kilocycle": 50 / 200_000,
        "flops": 64 * 600 * M, "peak_share": 2 / 8, "gflops": 64 * 2 * 2})
    assert regions(document)["k"]["time_ns"] == 200 * M / 2
    assert {f["id"]: f["severity"] for f in document["findings"] if f["severity"] != "info"} == {
        "sunway_low_ipc": "severe", "sunway_stall_dependence": "severe", "sunway_mispredicts": "severe",
        "sunway_gst": "warning", "sunway_runs_differ": "warning"}
    text = hotlens("report", "run0.log", "run1.log").stdout
    assert "k: Data dependences stall 50.0% of the cycles" in text and "dual_issue" not in text


def test_limits_are_the_users_to_set_and_csv_gives_the_regions():
    Path("limits.txt").write_text("check | imbalance | above | 2 | 3\ncheck | gld | above | 10 | 20\n")
    document = read(LOGS["lwpf2"], options=["--thresholds", "limits.txt", "--cpu", "sw26010"])
    assert [(f["id"], f["severity"]) for f in document["findings"]] == [("gld", "severe"), ("sunway_rounded", "info")]
    assert "(gld): 2,560,000" in findings(document)["gld"]["message"]
    assert list(counts(report("-e", "CNT_GLD", file="run0.log"), "force_lj")) == ["cycles", "PC2_CNT_GLD"]
    [row] = csv.DictReader(hotlens("report", "run0.log", "--format", "csv").stdout.splitlines())
    assert (row["region"], row["ipc"], row["gst"]) == ("force_lj", "1.5", "")


def test_position_tells_selectors_of_one_name_apart():
    document = read(lwpf2_summary(("CNT_JMP_PRED_FAIL", "CNT_JMP", "CNT_ICACHE_MISS"), {"a": even(9000, 10, 400, 7)}),
                    lwpf3(("CNT_ICACHE_ACCESS", "CNT_ICACHE_MISS", "CNT_ICACHE_MISS"), {"b": even(1000, 30, 20)}),
                    lwpf3(("CNT_JMP", "CYCLE"), {"c": even(5, 100)}),
                    lwpf3(("CYCLE", "INST", "L0IC_MISS", "L1IC_READ_MISS_TIME", "GLD"), {"d": even(50, 4, 3, 2, 1)}))
    assert metrics(document, "a")["jmp_miss_rate"] == 10 / 400
    assert metrics(document, "b")["icache_miss_rate"] == 30 / 1000
    assert (regions(document)["b"]["cycles"], counts(document, "b")["PC2_CNT_ICACHE_MISS"]) == (None, 64 * 20)
    assert counts(document, "c") == {"CNT_JMP": 64 * 5, "cycles": 6400}
    assert (counts(document, "d")["L1IC_READ_MISS_TIME"], regions(document)["d"]["time_ns"]) == (128, None)
    assert {"sunway_unnamed_events", "sunway_later_chip", "sunway_no_cycles"} <= findings(document).keys()


def test_lwpf3_names_and_colours():
    names = ("k1", "k", "compute_forces_short_range", "compute_forces_long_range")
    values = {name: even(20 * 10**12 * n, 20 * 10**12) for n, name in enumerate(names, 1)}
    for details in (False, True):
        found = regions(read(lwpf3(("CNT_ADD_SUB_MUL", "CYCLE"), values, details=details)))
        assert {name: row["peak_share"] for name, row in found.items()} == {
            "k1": 1 / 8, "k": 2 / 8, "compute_forces...": 3 / 8, "compute_forces...#2": 4 / 8}
        assert found["k"]["cycles"] == 64 * 20 * 10**12


def test_the_first_lwpfs_events_are_not_guessed():
    touching = {"big": even(M, M, 5, 0), "tiny": even(100, 100, 5, 0)}
    document = read(lwpf(touching), lwpf({"big": even(M, 2 * M, 0, 0), "tiny": even(100, 100, 0, 0)}),
                    options=["--gld-latency", "100"])
    assert counts(document, "big") == {"cycles": 64 * M, "pcr0": 64 * M, "pcr1": 320, "pcr2": 0,
                                       "pcr0#2": 128 * M, "pcr1#2": 0, "pcr2#2": 0}
    assert "pcr0#2" not in counts(document, "tiny")  # printed as 0 thousands
    assert regions(document)["big"]["ipc"] is None
    assert "--lwpf-events" in findings(document)["sunway_unnamed_events"]["advice"]
    assert "counter 0 has no" in hotlens("report", "run0.log", "--lwpf-events", "CNT_GLD,0x1,0x1", status=2).stderr


def test_details_replace_their_summary_unless_they_have_wrapped():
    values = {"short": [(12_345_678, 1000, 0, 0)] * 60 + [(0, 0, 0, 0)] * 4, "negative": even(3000 * M, 1500 * M, 0, 0),
              "positive": even(5000 * M, 1000 * M, 0, 0)}
    document = read(lwpf2_summary(ISSUE, values) + lwpf2_details(ISSUE, values))
    assert {name: (row["cycles"], row["reports"]) for name, row in regions(document).items()} == {
        "short": (60 * 12_345_678, 1), "negative": (64 * 3000 * M, 1), "positive": (64 * 5000 * M, 1)}
    assert regions(document)["short"]["active_cores"] == 60
    assert {"sunway_wrapped", "damaged_file"} <= findings(document).keys()
    document = read(lwpf2_details(ISSUE, values))
    assert regions(document)["negative"]["cycles"] is None and "sunway_may_wrap" in findings(document)


def test_broken_reports_are_left_out_and_named(cores):
    whole = lwpf2_summary(ISSUE, {"whole": even(10, 10, 0, 0)}, unit="other")
    lines = LOGS["lwpf3-details"].splitlines(True)
    for broken in (LOGS["lwpf"][:-30], LOGS["lwpf2"][:-30], LOGS["lwpf2-details"][:-300], cores("3,c,1", 400)[:3000],
                   "".join(lines[:20] + lines[21:]), LOGS["lwpf2"].split("\n", 1)[1]):
        document = read(whole + broken)
        assert list(regions(document)) == ["whole"]
        assert "run0.log: line " in findings(document)["damaged_file"]["message"]
    assert "no region is whole" in hotlens("report", "-", input=LOGS["lwpf2"][:-30], status=1).stderr
