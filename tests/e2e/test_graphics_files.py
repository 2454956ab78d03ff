"""MesaTracer's raw files and radeontop's dumps."""

from pathlib import Path

import pytest

from harness import findings, hotlens, report, stacks, table
from zoned import zone_sums

START = 1_600_000_000_000_000_000


def save(name, lines):
    Path(name).write_text("".join(line + "\n" for line in lines))
    return name


def mesa_file(events):
    return save("raw.csv", (f"{i} {id} {third + START * (id <= 150)}" for i, (id, third) in enumerate(events)))


def frames(count):
    """Every 1000 ns: a step of 600 around a draw of 200, an upload of 64 bytes, and a swap of 100."""
    offsets = ((4, 0), (8, 100), (9, 300), (5, 600), (30, 700), (31, 800))
    return [event for i in range(count) for event in [(id, 1000 * i + time) for id, time in offsets] + [(151, 64)]]


def sums(*options):
    return zone_sums(*options, file="raw.csv")


SUMS = {"GLM2_STEP": (5, 3000, 2000), "ZINK_DRAW": (5, 1000, 1000), "GLX_SWAP_BUFFERS": (5, 500, 500)}


def test_mesa_zones_frames_and_values():
    tables = report(file=mesa_file([(0, 0)] + frames(5) + [(1, 5000)]))["tables"]
    assert sums() == SUMS
    assert [(row["count"], row["mean_ns"]) for row in tables["frames"]] == [(4, 1000)]
    value, = tables["zone_values"]
    assert (value["value"], value["total"], value["per_frame"]) == ("MESA_BUFFER_DATA", 320, 64)
    assert (["all threads", "GLM2_STEP", "ZINK_DRAW"], 1000) in stacks(file="raw.csv")


def test_mesa_end_without_a_begin_spoils_nothing():
    events = frames(5)
    events[2:2] = [(43, 150), (44, 160)]
    assert "unmatched_zones" in findings(report(file=mesa_file(events)))
    assert sums() == SUMS


def test_mesa_names_lose_only_their_ending():
    mesa_file(frames(5))
    save("names.h", ["#define VK_BEGIN_STEP_BEGIN 4", "#define VK_BEGIN_STEP_END 5"])
    assert sums("--names", "names.h")["VK_BEGIN_STEP"] == SUMS["GLM2_STEP"]


def test_mesa_line_that_was_cut_is_left_out():
    with open(mesa_file(frames(5)), "a") as out:
        out.write("35 4 16000")
    assert sums() == SUMS
    assert "damaged_file" in findings(report(file="raw.csv"))


def test_mesa_output_with_names_in_place_of_ids():
    names = {0: "CGO_START", 1: "CGO_END", 151: "MESA_BUFFER_DATA"}
    for id, name in ((4, "GLM2_STEP"), (8, "ZINK_DRAW"), (30, "GLX_SWAP_BUFFERS")):
        names |= {id: f"{name}_BEGIN", id + 1: f"{name}_END"}
    expected = report(file=mesa_file([(0, 0)] + frames(5) + [(1, 5000)]))["tables"]
    rows = [line.split() for line in Path("raw.csv").read_text().splitlines()]
    save("raw.csv", ["glmark2 2023.01"] + [f"{number} {names[int(id)]} {third}" for number, id, third in rows])
    assert sums() == SUMS
    assert report(file="raw.csv")["tables"] == expected


@pytest.mark.parametrize("form", ["{} 4711", "0 {}", "{},note"])
def test_mesa_file_with_an_extra_column_is_told_so(form):
    save("raw.csv", map(form.format, Path(mesa_file(frames(5))).read_text().splitlines()))
    assert "extra column" in hotlens("report", "raw.csv", status=1).stderr


DUMP = ["Dumping to -, until termination."] + [
    f"{1600000000 + i}.{84311 + i}: bus 03, gpu {load:.2f}%, ee 0.00%, vram 25.00% {100 + i}.50mb, mclk inf% 0.500ghz"
    for i, load in enumerate((10, 20, 60))]


def gauges(*files):
    rows = table("gauges", *files[1:], file=files[0])
    return {row["gauge"]: (row["mean"], row["min"], row["max"]) for row in reversed(rows)}


@pytest.mark.parametrize("change", [str, lambda line: line.replace(" ", ","), lambda line: line.replace(".", ",")],
                         ids=["as saved", "spaces to commas", "decimal commas"])
def test_radeontop_blocks(change):
    assert gauges(save("dump", map(change, DUMP))) == {
        "gpu": (30, 10, 60), "ee": (0, 0, 0), "vram": (25, 25, 25), "vram_mb": (101.5, 100.5, 102.5),
        "mclk_ghz": (0.5, 0.5, 0.5)}


@pytest.mark.parametrize("columns", [[0, 5, 6], [5, 6], [1, 2, 5, 6, 7, 8, 9]])
def test_radeontop_with_columns_cut_out(columns):
    lines = (line.replace("ee 0.00%", f"ee {ee}.00%").split() for line, ee in zip(DUMP[1:], (1, 2, 9)))
    assert gauges(save("dump", (" ".join(words[i] for i in columns) for words in lines)))["ee"] == (4, 1, 9)


def test_radeontop_dumps_add_up_by_line():
    other = save("other", ["1700000000.5: gpu 70.00%, ee 0.00%", ", gtt 1.00% 8.00mb"])
    found = gauges(save("dump", DUMP), other)
    assert (found["gpu"], found["gtt_mb"]) == ((40, 10, 70), (8, 8, 8))


def test_radeontop_values_without_units_are_refused():
    assert "units" in hotlens("report", save("dump", ["1600000000.5: gpu 0.1, ee 0"]), status=1).stderr


def test_radeontop_line_that_is_damaged_is_reported():
    assert gauges(save("dump", DUMP + ["16000000x3.5: gpu 99.00%"]))["gpu"] == (30, 10, 60)
    assert "damaged_file" in findings(report(file="dump"))
