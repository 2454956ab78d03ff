"""How the visual report and the SVG are written. What they show is tested in a browser, by web/tests/."""

import base64
import gzip
import os
import pty
import re
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import page_inputs
import pytest
from harness import HOTLENS, build, hotlens, report, table

SVG = "{http://www.w3.org/2000/svg}"


def contents(page):
    """The packed tables, in which every text stands as it is."""
    assert page.startswith("<!doctype html>") and page.endswith("</html>\n") and page.count("</script") == 2
    return gzip.decompress(base64.b64decode(re.search(r'id="data">([^<]*)<', page)[1]))


@pytest.mark.parametrize("make", page_inputs.RUNS)
def test_every_kind_of_run_gives_a_page(make):
    command = make() or pytest.skip("the corpus is not here")
    page = hotlens(*command, "--format", "html").stdout
    assert contents(page) and "\x1b" not in page
    assert not re.search(r"\b(src|href)=\"(?!data:)", page)


@pytest.mark.parametrize("command", ["report", "annotate"])
def test_source_goes_in_with_a_word_unless_it_is_refused(command):
    page_inputs.annotated()
    given = hotlens(command, "--format", "html")
    assert b"/* the fault */" in contents(given.stdout) and "--no-source" in given.stderr
    refused = hotlens(command, "--format", "html", "--no-source", *["--auto=yes"] * (command == "report"))
    assert b"the fault */" not in contents(refused.stdout) and b"touch" in contents(refused.stdout)
    assert refused.stderr == ""


@pytest.mark.parametrize("make, mode", [(page_inputs.stacks, 0o600), (page_inputs.compared, 0o600),
                                        (page_inputs.counters, 0o644)])
def test_a_page_with_stacks_is_as_private_as_a_recording(make, mode):
    Path("page.html").touch()
    Path("page.html").chmod(0o644)
    hotlens(*make(), "--format", "html", "-o", "page.html")
    assert Path("page.html").stat().st_mode & 0o777 == mode


def test_top_leaves_a_comparison_its_flame_graph():
    assert b"merged_below" in contents(hotlens(*page_inputs.compared(), "--top", 2, "--format", "html").stdout)


def test_moved_source_is_found_with_a_map():
    Path("old").mkdir()
    Path("old/spin.c").write_text("int main(void) { for (volatile int i = 0; i < 99999; i++); /* a landmark */ }\n")
    hotlens("count", "-q", "--", build(Path("old/spin.c").resolve()))
    Path("old").rename("new")
    assert b"a landmark" not in contents(hotlens("report", "--format", "html").stdout)
    moved = hotlens("report", "--format", "html", "--source-map", f"{Path('old').resolve()}=new")
    assert b"a landmark" in contents(moved.stdout)


@pytest.mark.parametrize("command", ["profile", "stat", "count", "trace"])
def test_a_command_that_runs_a_program_puts_its_page_on_stderr(command):
    result = hotlens(command, "--format", "html", "--", "sh", "-c", "echo out; exit 7", status=7)
    assert result.stdout == "out\n" and b"echo out" in contents(result.stderr)


@pytest.mark.parametrize("command, word", [("doctor", b"ptrace"), ("events", b"cpu-clock")])
def test_plain_tables_give_a_page_too(command, word):
    assert word in contents(hotlens(command, "--format", "html").stdout)


def test_open_hands_the_page_to_the_browser():
    browser = Path("browser").resolve()
    browser.write_text('#!/bin/sh\nprintf %s "$1" > opening && mv opening opened\n')
    browser.chmod(0o755)
    hotlens(*page_inputs.stacks(), "--open", "-o", "-my page.html", env={**os.environ, "BROWSER": str(browser)})
    deadline = time.monotonic() + 30
    while not Path("opened").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert b"solve" in contents(Path(Path("opened").read_text()).read_text())

    result = hotlens("--open", "--", "true", env={**os.environ, "BROWSER": "/no/such/browser"})
    assert "wrote hotlens.html" in result.stderr and "cannot start /no/such/browser" in result.stderr
    assert contents(Path("hotlens.html").read_text())


def test_a_terminal_is_spared_the_page():
    ours, theirs = pty.openpty()
    subprocess.run([HOTLENS, *page_inputs.stacks(), "--format", "html"], stdout=theirs, stderr=theirs, check=True)
    assert os.read(ours, 1000).strip().endswith(b"hotlens: wrote hotlens.html")
    assert b"solve" in contents(Path("hotlens.html").read_text())


def test_the_default_file_replaces_only_an_earlier_page():
    command = [*page_inputs.stacks(), "--open"]
    environment = {**os.environ, "BROWSER": "true"}
    for _ in range(2):
        hotlens(*command, env=environment)
    Path("hotlens.html").write_text("<html>mine")
    assert "no report of hotlens" in hotlens(*command, env=environment, status=1).stderr
    assert Path("hotlens.html").read_text() == "<html>mine"


def test_a_page_that_cannot_be_written_is_an_error():
    command = [*page_inputs.stacks(), "--format", "html", "-o"]
    assert "cannot write /dev/full" in hotlens(*command, "/dev/full", status=1).stderr
    assert "the recording itself" in hotlens(*command, "stacks.data", status=2).stderr


def frames_of(*arguments):
    """(name, level from the top, left, width) of each."""
    picture = ElementTree.fromstring(hotlens("export", *arguments, "--to", "svg").stdout)
    boxes = picture.find(f"{SVG}svg").findall(f"{SVG}svg")
    levels = sorted({int(box.get("y")) for box in boxes})
    return [(box[0].text.rsplit(" (", 1)[0], levels.index(int(box.get("y"))), float(box.get("x")[:-1]),
             float(box.get("width")[:-1])) for box in boxes]


@pytest.mark.parametrize("seed", range(3))
def test_the_svgs_frames_are_the_call_tree_and_lie_within_their_callers(seed):
    file = page_inputs.random_stacks("stacks.data", ["main", "a", "b", "c"], seed, samples=60)
    root, *frames = frames_of(file, "-e", "instructions")
    rows = table("call_tree", "-e", "instructions", file=file)
    assert root == ("all", 0, 0, 100)
    assert [frame[:2] for frame in frames] == [(row["function"], row["depth"] + 1) for row in rows]
    assert [frame[3] for frame in frames] == pytest.approx([100 * row["inclusive_share"] for row in rows], abs=1e-3)
    room = {0: (0, 100)}
    for _, level, left, width in frames:
        free_from, end = room[level - 1]
        assert free_from - 1e-3 <= left and left + width <= end + 1e-3
        room[level - 1], room[level] = (left + width, end), (left, left + width)


def test_names_stay_text_in_the_svg():
    names = {frame[0] for frame in frames_of(page_inputs.hostile()[1])}
    assert names == {"all", "main", "</script><img src=x onerror=alert(1)>", "operator<<", "计算热点", r"bad\xff\xfe",
                     "=SUM(A1:A9)", 'a,"b";c', r"\x1b[31mred", "]]><!--&amp;", r"\xef\xbf\xbf"}


def test_an_svg_has_a_limit_and_tiny_shares_are_no_markup():
    file = page_inputs.deep()[1]
    frames = frames_of(file)
    assert 100 < len(frames) <= 10_001
    file = page_inputs.random_stacks("many.data", ["main", "a", "b", "c"], seed=1, samples=4000, depth=6)
    assert min(frame[3] for frame in frames_of(file)) < 0.05


def test_an_svg_needs_samples():
    assert "has none" in hotlens("export", page_inputs.counters()[1], "--to", "svg", status=1).stderr


def test_bandwidth_is_given_for_each_interval():
    rows = report("--cpu", "hip08", file=page_inputs.counters()[1])["tables"]["intervals"]
    for metric, expected in [("memory_read_gb_per_s", [(50 * (n % 7) + 100) * 32 / 500 for n in range(1, 21)]),
                             ("memory_write_gb_per_s", [75 * 32 / 500] * 20)]:
        assert [row["value"] for row in rows if row["metric"] == metric] == pytest.approx(expected)
