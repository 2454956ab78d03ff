import assert from "node:assert/strict";
import {
  card,
  commas,
  details,
  hotlens,
  pageTest,
  parseCsv,
  percent,
  savedCsv,
  settled,
  shownRows,
  sum,
  tablesOf,
} from "./harness.mjs";

const treeOf = (id, ...filter) => tablesOf("stacks", "report", "stacks.data", "--table", id, ...filter)[id];
const amount = (row) => `${percent(row.inclusive_share)} · ${commas(row.inclusive)}`;

async function press(page, ...keys) {
  for (const key of keys) await settled(page, page.locator("#pane, #tree").press(key));
  return details(page);
}

pageTest("the flame graph zooms by mouse and keyboard", "stacks", "view=flame", async (page) => {
  const callees = treeOf("call_tree", "-e", "cycles").filter(({ depth }) => depth === 1);
  const second = await press(page, "ArrowDown", "ArrowDown", "ArrowRight");
  assert.deepEqual(
    [second.name, second.Total, second.Samples],
    [callees[1].function, amount(callees[1]), commas(callees[1].samples)],
  );

  // The third row of frames is main's callees, the costliest on the left.
  const position = { x: 1360, y: 8 + 19 * 2.5 };
  const last = callees.at(-1);
  await page.locator("#pane").hover({ position });
  assert.match(
    await page.getByRole("tooltip").innerText(),
    new RegExp(`^${last.function}\\s+Total\\s+${amount(last)}`),
  );
  await settled(page, page.locator("#pane").click({ position }));
  await page.locator("#pane").hover({ position: { ...position, x: 20 } });
  assert.equal(await page.getByRole("tooltip").locator("strong").textContent(), last.function);
  assert.equal((await press(page, "Escape")).name, "all");
});

pageTest("a search counts each stack once, however often it matches", "stacks", "view=flame", async (page, json) => {
  const row = json.tables.functions.find((each) => each.function === "solve");
  await page.getByLabel("Search").fill("SOLV");
  assert.equal(await page.locator("output").textContent(), `${percent(row.inclusive_share)} matched`);
});

/** Sorted, since nodes of equal cost may come in any order. */
function paths(rows) {
  const stack = [];
  const lines = rows.map((row) => {
    stack.splice(row.depth, Number.POSITIVE_INFINITY, row.function);
    return `${stack.join(";")} ${row.inclusive} ${row.self} ${row.samples}`;
  });
  return lines.sort();
}

pageTest(
  "each event's and thread's tree, either way up, is the filtered report's",
  "stacks",
  "view=tree",
  async (page) => {
    const check = async (id, ...filter) =>
      assert.deepEqual(paths(parseCsv(await savedCsv(page, page))), paths(treeOf(id, ...filter)));
    const filter = ["-e", "instructions", "--tid", "102"];
    await check("call_tree", "-e", "cycles");
    await settled(page, page.getByLabel("Event").selectOption("instructions"));
    await settled(page, page.getByLabel("Thread").selectOption("parse 102"));
    await check("call_tree", ...filter);
    await settled(page, page.getByLabel("Invert").click());
    await check("inverted_tree", ...filter);

    const [first, itsCaller] = treeOf("inverted_tree", ...filter);
    assert.equal((await details(page)).Total, amount(first));
    assert.equal((await press(page, "ArrowRight", "ArrowDown")).Total, amount(itsCaller));
  },
);

pageTest("a thread's functions are the filtered report's", "stacks", "view=functions", async (page) => {
  await settled(page, page.getByLabel("Thread").selectOption("parse 102"));
  const figures = (rows) =>
    rows.map((row) => [row.function, Number(row.self), Number(row.inclusive), Number(row.self_share).toFixed(5)]);
  assert.deepEqual(
    figures(parseCsv(await savedCsv(page, card(page, "functions of parse 102")))),
    figures(tablesOf("stacks", "report", "stacks.data", "-e", "cycles", "--tid", "102").functions),
  );
});

pageTest(
  "a tree beyond the limit is merged and says so, but loses no cost",
  "deep",
  "view=tree",
  async (page, json) => {
    for (const isInverted of [false, true]) {
      await settled(page, page.getByLabel("Invert").setChecked(isInverted));
      assert.match(await page.locator("main > .note").innerText(), /Paths that cost under .* are merged/);
      const rows = parseCsv(await savedCsv(page, page));
      assert.ok(rows.length > 100 && rows.length <= 50_000);
      assert.equal(
        sum(
          rows.filter(({ depth }) => depth === "0"),
          "inclusive",
        ),
        json.tables.events[0].total,
      );
    }
  },
);

for (const [run, file, name] of [
  ["stacks", "stacks.data", "solve"],
  ["counted", "hotlens.data", "main"],
]) {
  pageTest(`${run}: callers and callees are those of report --function`, run, "view=functions", async (page, json) => {
    await card(page, "Functions").getByText(name, { exact: true }).click();
    const tables = tablesOf(run, "report", file, "--function", name);
    for (const id of ["callers", "callees"]) {
      const expected = tables[id].filter(({ event }) => event === json.tables.events[0].event);
      const saved = parseCsv(await savedCsv(page, card(page, id)));
      const lines = (rows) =>
        rows.map((row) => ["function", "inclusive", "samples", "calls"].map((key) => row[key] ?? "").join());
      assert.ok(expected.length);
      assert.deepEqual(lines(saved).sort(), lines(expected).sort());
    }
  });
}

pageTest("a table sorts both ways", "stacks", "view=functions", async (page, json) => {
  const samples = json.tables.functions.filter(({ event }) => event === "cycles").map((row) => row.samples);
  for (const direction of [-1, 1]) {
    await card(page, "Functions").getByRole("button", { name: "Samples" }).click();
    const shown = (await shownRows(card(page, "Functions"))).map((row) => Number(row.Samples));
    assert.deepEqual(
      shown,
      [...samples].sort((a, b) => direction * (a - b)),
    );
  }
});

pageTest("a source line and its instructions mark each other", "annotated", "view=code", async (page) => {
  const hottest = card(page, "Source").locator(".hottest");
  assert.match(await hottest.innerText(), /100%.*the fault/s);
  await hottest.click();
  assert.match(await card(page, "Instructions").locator(".chosen.hottest").innerText(), /100%.*mov/s);
  assert.match(await page.getByLabel("Instruction mix").innerText(), /store 100%/);
});

pageTest("a report's listings are annotate's", "counted", "view=code&function=main", async (page) => {
  const tables = tablesOf("counted", "annotate", "hotlens.data", "main", "--table", "source,disassembly");
  for (const [id, title] of Object.entries({ source: "Source", disassembly: "Instructions" })) {
    const counts = (rows) => rows.filter((row) => Number(row.Ir)).map((row) => `${row.place ?? ""} ${row.Ir}`);
    assert.ok(counts(tables[id]).length > 5);
    assert.deepEqual(counts(parseCsv(await savedCsv(page, card(page, title)))), counts(tables[id]));
  }
});

pageTest(
  "a comparison shows each change's interval, and both costs of a path",
  "compared",
  "view=changes",
  async (page, json) => {
    const worse = json.tables.changes.find((row) => row.name === "hash");
    await settled(page, page.getByLabel("Only what clearly changed").click());
    const [shown] = await shownRows(card(page, "Functions"));
    assert.deepEqual(
      [shown.Name, shown.Verdict, shown.Before, shown.After, shown.From, shown.To],
      [
        "hash",
        "▲ worse",
        commas(worse.before),
        commas(worse.after),
        `+${percent(worse.relative_low)}`,
        `+${percent(worse.relative_high)}`,
      ],
    );
    await settled(page, page.getByRole("link", { name: "hash" }).first().click());
    const folded = hotlens("compared", "diff", "a.data", "b.data", "--folded");
    const [, before, after] = /^main;hash (\d+) (\d+)$/m.exec(folded).map(Number);
    assert.equal((await press(page, "ArrowDown", "ArrowDown")).Self, `${commas(before)} → ${commas(after)}`);
  },
);
