/** Names come from the profiled program, and stay text wherever they go. */
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  card,
  hotlens,
  openTab,
  pageTest,
  parseCsv,
  percent,
  savedCsv,
  settled,
  shownRows,
  tablesOf,
  visit,
} from "./harness.mjs";

const NAMES = [
  "</script><img src=x onerror=alert(1)>",
  "operator<<",
  "计算热点",
  "bad\\xff\\xfe",
  "=SUM(A1:A9)",
  'a,"b";c',
  "\\x1b[31mred",
  "]]><!--&amp;",
];

function assertHasNames(shown) {
  assert.deepEqual(
    NAMES.filter((name) => !shown.includes(name)),
    [],
  );
}

pageTest("names stay text in every view", "hostile", "", async (page) => {
  assert.equal(await page.title(), "<b>.data – hotlens");
  for (const title of ["Flame graph", "Call tree", "Code", "Tables", "Overview", "Functions"]) {
    await openTab(page, title);
    assert.equal(await page.locator("img, .subject b").count(), 0);
  }
  assertHasNames((await shownRows(card(page, "Functions"))).map((row) => row.Function));
  await card(page, "Functions").getByRole("cell", { name: NAMES[0] }).click();
  await settled(page, page.locator("aside").getByRole("link", { name: "Flame graph" }).click());
  await page.reload();
  assert.equal(await page.getByLabel("Search").inputValue(), NAMES[0]);
  assert.doesNotMatch(await page.locator("output").textContent(), /^0%/);
});

pageTest("a saved table is the command's own CSV, with no formula in it", "hostile", "view=functions", async (page) => {
  const saved = await savedCsv(page, card(page, "Functions"));
  assert.ok(parseCsv(saved).some((row) => row.function === "'=SUM(A1:A9)"));
  assert.equal(saved, hotlens("hostile", "report", "<b>.data", "-e", "cycles", "--format", "csv"));
});

test("the SVG keeps names as text, zooms and searches", async () => {
  hotlens("hostile", "export", "<b>.data", "--to", "svg", "-o", "../hostile.svg");
  const row = tablesOf("hostile", "report", "<b>.data").functions.find((each) => each.function === "operator<<");
  await visit("hostile.svg", "", async (page) => {
    assert.equal(await page.locator("img, parsererror").count(), 0);
    assertHasNames(
      await page
        .locator("#frames > svg")
        .evaluateAll((all) => all.map((frame) => frame.firstChild.textContent.replace(/ \([^(]*$/, ""))),
    );
    page.once("dialog", (dialog) => dialog.accept("operator"));
    await page.locator("#search").click();
    assert.equal(await page.locator("#search").textContent(), `${percent(row.inclusive_share)} matched`);
    const frame = page.locator("#frames > svg").nth(2);
    await frame.locator("rect").click({ position: { x: 2, y: 2 } });
    assert.ok(Number.parseFloat(await frame.getAttribute("width")) > 99.99);
  });
});
