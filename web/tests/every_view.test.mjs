import assert from "node:assert/strict";
import { card, drawn, openTab, pageTest, parseCsv, settled } from "./harness.mjs";

const PROFILE = ["Flame graph", "Call tree", "Functions", "Code"];
const TABS = {
  recorded: [...PROFILE, "Counters", "Timeline"],
  counted: PROFILE,
  annotated: ["Code"],
  compared: ["Changes", "Flame graph"],
  memory: [...PROFILE, "Memory"],
  counters: ["Counters"],
  sunway: ["Sunway"],
  scheduled: ["Scheduling", "Zones", "Timeline"],
  framed: ["Zones", "Timeline"],
  public_trace: ["Scheduling", "Zones", "Timeline"],
};

/** What each table's CSV button would save, for its first group. Real downloads are tested apart, being slow. */
function everyCsv(page) {
  return page.evaluate(async () => {
    const saved = {};
    let blob;
    URL.createObjectURL = (given) => {
      blob = given;
      return "#";
    };
    HTMLAnchorElement.prototype.click = () => {};
    for (const { id } of [...document.querySelectorAll(".index a:not(#table-facts)")]) {
      location.hash = `view=tables&table=${id.slice("table-".length)}`;
      await new Promise((done) => addEventListener("hashchange", done, { once: true }));
      [...document.querySelectorAll("button")].find(({ textContent }) => textContent === "CSV").click();
      const group = document.querySelector(".card select");
      saved[id.slice("table-".length)] = { text: await blob.text(), group: group && [group.ariaLabel, group.value] };
    }
    return saved;
  });
}

function assertSameRows(id, saved, expected) {
  assert.equal(saved.length, expected.length, id);
  for (const [index, row] of expected.entries()) {
    for (const [column, value] of Object.entries(row)) {
      const field = saved[index][column];
      const isSame =
        typeof value === "number"
          ? field !== "" && Math.abs(field - value) <= (Number.isInteger(value) ? 0 : 2e-8 * Math.abs(value))
          : field.replace(/^'(?=[=+\-@])/, "") === String(value ?? "");
      assert.ok(isSame, `${id}[${index}].${column} is ${field}, not ${value}`);
    }
  }
}

for (const [index, [run, tabs]] of Object.entries(TABS).entries()) {
  const theme = index % 2 ? "dark" : "light";
  pageTest(`${run}: every view opens, and the tables are the JSON's`, run, `theme=${theme}`, async (page, json) => {
    const all = ["Overview", ...tabs, "Tables"];
    assert.deepEqual(await page.locator(".bar nav a").allTextContents(), all);
    const messages = await page.locator(".findings .message").allTextContents();
    assert.equal(await page.getByRole("link", { name: "Evidence" }).count(), messages.length);
    assert.deepEqual(
      messages,
      json.findings.map(({ message, location }) => (location ? `${message} ${location}` : message)),
    );
    for (const title of all) {
      await openTab(page, title);
      assert.equal(await page.locator("[aria-current=page]").textContent(), title);
      assert.doesNotMatch(await page.locator("main").innerText(), /\bNaN|\bundefined\b|\[object|^$/, title);
    }
    if (run === "annotated") return; // Its JSON has other tables than its listings.
    const saved = await everyCsv(page);
    const expected = Object.entries(json.tables).filter(([, rows]) => rows.length);
    assert.deepEqual(
      Object.keys(saved),
      expected.map(([id]) => id),
    );
    for (const [id, rows] of expected) {
      const { text, group } = saved[id];
      assertSameRows(id, parseCsv(text), group ? rows.filter((row) => String(row[group[0]]) === group[1]) : rows);
    }
  });
}

pageTest("the trust line is on the overview, and a finding leads to its evidence", "stacks", "", async (page, json) => {
  assert.match(await card(page, "Run").innerText(), /Trust\s+400 samples/);
  await settled(page, page.locator(".findings li", { hasText: " takes " }).getByText("Evidence").click());
  assert.equal(await page.locator("aside h2").first().textContent(), json.tables.functions[0].function);
});

pageTest("every tab is in sight on a phone", "recorded", "", async (page) => {
  await settled(page, page.setViewportSize({ width: 390, height: 800 }));
  const hidden = await page.locator(".bar nav").evaluate((nav) => nav.scrollWidth - nav.clientWidth);
  assert.equal(hidden, 0);
});

pageTest("the theme follows the system until it is chosen, and the URL keeps the view", "stacks", "", async (page) => {
  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await ground();
  await settled(page, page.emulateMedia({ colorScheme: "dark" }));
  assert.notEqual(await ground(), light);
  await settled(page, page.getByLabel("Switch to the light theme").click());
  await settled(page, page.keyboard.press("4"));
  await page.getByRole("button", { name: "Function", exact: true }).press("Enter");
  await page.reload();
  await drawn(page);
  assert.equal(await page.locator("th[aria-sort=ascending]").textContent(), "Function");
  assert.equal(await ground(), light);
  await settled(page, page.goBack());
  assert.equal(await page.locator("[aria-current=page]").textContent(), "Overview");
});
