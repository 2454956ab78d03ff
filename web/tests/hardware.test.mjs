import assert from "node:assert/strict";
import { card, pageTest, parseCsv, percent, savedCsv, settled, shownRows, sum } from "./harness.mjs";

pageTest(
  "the overview has the health check, the top-down tree and bandwidth over time",
  "counters",
  "",
  async (page, json) => {
    // 1000M instructions in 1300M cycles.
    assert.match(await card(page, "Health check").locator(".tile").first().innerText(), /0\.77\s+● severe/);
    const nodes = await card(page, "Top-down")
      .locator("li")
      .evaluateAll((items) => items.map((item) => `${item.children[0].textContent} ${item.children[2].textContent}`));
    assert.deepEqual(
      nodes,
      json.tables.topdown.map((row) => `${row.title} ${percent(row.share)}`),
    );
    assert.equal(await card(page, "Memory bandwidth").locator("canvas").count(), 1);
    await settled(page, page.locator(".findings li", { hasText: "is backend bound" }).getByText("Evidence").click());
    assert.equal(await page.locator(".sought h2").textContent(), "Top-down");
    await settled(page, page.getByLabel("Figure").selectOption("memory_read_gb_per_s"));
    const rates = (await shownRows(card(page, "Intervals"))).map((row) => row.Value);
    assert.deepEqual(
      rates,
      [1, 2, 3, 4, 5].map((n) => (((50 * n + 100) * 32) / 500).toFixed(2)),
    );
  },
);

pageTest("a latency histogram holds every sample of its level", "memory", "view=memory", async (page, json) => {
  await settled(page, page.getByLabel("Level", { exact: true }).selectOption("RAM"));
  const bars = parseCsv(await savedCsv(page, card(page, "Samples by latency")));
  for (const { operation, level, samples, p50_latency } of json.tables.memory_levels) {
    const own = bars.filter((bar) => bar.operation === operation && bar.level === level);
    assert.equal(sum(own, "samples"), samples);
    assert.ok(
      sum(
        own.filter((bar) => bar.below <= p50_latency),
        "samples",
      ) <
        samples / 2,
    );
    assert.ok(
      sum(
        own.filter((bar) => bar.from <= p50_latency),
        "samples",
      ) >=
        samples / 2,
    );
  }
});

pageTest("the core map has each core in its place", "sunway", "view=sunway", async (page, json) => {
  const cells = () => page.locator(".cores span").allTextContents();
  const cores = json.tables.cores.filter(({ region }) => region === "force").sort((a, b) => a.core - b.core);
  assert.equal(cores.length, 64);
  assert.deepEqual(
    await cells(),
    cores.map((core) => core.of_mean.toFixed(2)),
  );
  assert.equal(await card(page, "Stalls").locator("canvas").count(), 1);
  await settled(page, card(page, "Regions").getByText("halo").click());
  assert.deepEqual(await cells(), Array(64).fill("1.00"));
});
