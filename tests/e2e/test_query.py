"""`query`, and the examples and schema of its manual, against arithmetic."""

import collections
import json
import re
from pathlib import Path

import pytest

import export_inputs as inputs
import spedata
from harness import ROOT, hotlens
from perfdata import Library

MANUAL = (ROOT / "docs" / "query.md").read_text()


def results(sql, *options, file="hotlens.data"):
    return json.loads(hotlens("query", file, sql, "--format", "json", *options).stdout)["tables"]


def rows(sql, *options, **where):
    return [tuple(row.values()) for row in results(sql, *options, **where)["query"]]


def test_the_manuals_examples():
    by_thread, beneath, calls, zones, runs = re.findall(r"```sql\n(.*?)```", MANUAL, re.S)
    threads, leaves = collections.Counter(), collections.Counter()
    for (event, thread, *frames), cost in inputs.random_samples(1).items():
        if event == "cpu-clock":
            threads[thread] += cost
            leaves[frames[-1]] += cost * ("parse" in frames[:-1])
    assert rows(by_thread) == [(0, thread, cost) for thread, cost in sorted(threads.items())]
    assert rows(beneath) == (+leaves).most_common()
    assert rows(calls, file=inputs.counts()) == [("main", "work", 90 // 4)]
    assert rows(zones, file=inputs.zones()) == [("frame", 0, 100_000), ("draw", 50_000, 50_000), ("draw", 0, 30_000)]
    run_ns = inputs.schedule(1)
    assert dict(rows(runs, file="trace.txt")) == run_ns
    text = hotlens("query", "hotlens.data", re.search(r"hotlens query hotlens.data '(.*)'", MANUAL)[1]).stdout
    assert re.search(r"function +self +self_share\n(\w+ +[\d,]+ +[\d.]+%\n){3}$", text)


def test_the_manuals_schema_is_the_real_one():
    inputs.random_samples(1)
    listed = json.loads(hotlens("query", "--schema", "--format", "json").stdout)["tables"]["query"]
    schema = {row["table"]: row["columns"] for row in listed}
    documented = re.findall(r"^\| `(\w+)` \| [^|]* \| ((?:`\w+`, )+`\w+`) \|$", MANUAL.split("| A slice's")[0], re.M)
    assert len(documented) == 10 and "functions" in schema
    assert {name: schema[name] for name, _ in documented} == {name: text.replace("`", "") for name, text in documented}


def test_statements_build_on_each_other_and_filters_apply():
    costs = inputs.random_samples(2)
    tables = results("CREATE VIEW v AS SELECT * FROM Samples; SELECT count(*) AS n FROM v; -- and\n"
                     "SELECT sum(total) AS n, 1 AS n FROM EVENTS")
    assert tables == {"query": [{"n": 200}], "query_2": [{"n": sum(costs.values()), "n_2": 1}]}
    assert rows("SELECT DISTINCT thread FROM samples", "-p", "other") == [("other",)]
    assert rows("DELETE FROM samples WHERE id > 3; SELECT id FROM samples", "--top", 2) == [(1,), (2,)]


def test_inlined_frames_gauges_and_memory_samples():
    Path("s").write_text("a 1 1.0: 5 cycles:\n\t             123 inner (inlined)\n\t             123 f (/p)\n"
                         "\t             200 main (/p)\n")
    assert rows("SELECT path, depth, inlined, ending FROM samples JOIN paths USING (stack) "
                "JOIN stacks ON stacks.id = stack", file="s") == [("main;f;inner", 2, 1, "complete")]
    assert rows("SELECT start_ns, end_ns, value FROM readings", file=inputs.zones()) == \
        [(0, 60_000, 1), (60_000, 120_000, 3)]
    library, trace = Library("libwork.so", "first"), spedata.Trace()
    trace.start(100, "work", library)
    trace.switch(0, 100)
    trace.op(spedata.Op(library["first"], latency=40, address=0x5000), count=3)
    trace.save()
    assert rows("SELECT address, sum(latency), count(*) FROM accesses JOIN samples ON id = sample GROUP BY 1") == \
        [("0x5000", 120, 3)]


@pytest.mark.parametrize("sql, cause", [
    ("ATTACH 'made.db' AS other", "reaches no file"),
    ("VACUUM INTO 'made.db'", "reaches no file"),
    ("PRAGMA temp_store_directory = '.'", "reaches no file"),
    ("SELECT load_extension('./made')", "not authorized"),
    ("SELECT * FROM function", "no such table: function; --schema lists"),
    ('SELECT "functon" FROM functions', "no such column: functon"),
    ("SELEC 1", "syntax error"),
    (" ", "no result"),
])
def test_a_bad_query_changes_nothing(sql, cause):
    inputs.counts()
    Path("out").write_text("precious")
    assert cause in hotlens("query", "counts.out", sql, "-o", "out", status=1).stderr
    assert Path("out").read_text() == "precious" and not Path("made.db").exists()


def test_results_stay_text():
    sql = "SELECT '=1+1' AS \"<b>\", char(27) || '[2J' AS \"\033[2J\""
    assert "\033" not in hotlens("query", inputs.counts(), sql).stdout
    assert "'=1+1" in hotlens("query", "counts.out", sql, "--format", "csv").stdout
    assert "<b>" not in hotlens("query", "counts.out", sql, "--format", "html").stdout.split("<script")[1]
    assert "give the SQL last" in hotlens("query", "counts.out", status=2).stderr
