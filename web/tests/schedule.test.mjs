import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { card, details, folder, pageTest, parseCsv, savedCsv, settled, shownRows, tablesOf } from "./harness.mjs";

const seconds = (ns) => `${(ns / 1e9).toFixed(9)} s`;
const column = async (locator, heading) => (await shownRows(locator, true)).map((row) => Number(row[heading]));

/** On the ring of a pie, just clockwise of the top: its first wedge. */
async function clickFirstWedge(page, label) {
  const pie = page.getByRole("img", { name: label, exact: true });
  await settled(page, pie.scrollIntoViewIfNeeded());
  const { width, height } = await pie.boundingBox();
  await pie.click({ position: { x: width / 2 + 3, y: height / 8 } });
}

pageTest(
  "a CPU's pie opens its table, and a frequency its threads",
  "scheduled",
  "view=scheduling",
  async (page, { tables }) => {
    assert.deepEqual(
      await column(card(page, "CPUs"), "Busy"),
      tables.cpus.map((row) => row.busy_ns),
    );
    await clickFirstWedge(page, "CPU 2");
    const levels = tables.cpu_frequency.filter(({ cpu }) => cpu === 2);
    assert.deepEqual(
      await column(card(page, "Time at each frequency: CPU 2"), "Total"),
      levels.map((row) => row.total_ns),
    );
    await card(page, "Time at each frequency: CPU 2").getByText("2400 MHz").click();
    const threads = tables.frequency_threads.filter(({ cpu, khz }) => cpu === 2 && khz === 2_400_000);
    assert.deepEqual(
      await column(card(page, "Threads on CPU 2 at 2400 MHz"), "Ran"),
      threads.map((row) => row.run_ns),
    );

    for (const [id, title] of Object.entries({ cpu_idle: "idle state: CPU 2", cpu_irq: "Interrupts: CPU 2" })) {
      await settled(page, page.getByLabel("Show").selectOption(id));
      assert.deepEqual(
        await column(card(page, title), "Total"),
        tables[id].filter(({ cpu }) => cpu === 2).map((row) => row.total_ns),
      );
    }
  },
);

pageTest(
  "a wedge of the open pie lists its frequency's threads",
  "scheduled",
  "view=scheduling&cpu=0&khz=1800000",
  async (page) => {
    await clickFirstWedge(page, "CPU 0 in detail");
    await card(page, "Threads on CPU 0 at 600 MHz").waitFor();
  },
);

pageTest(
  "ticking classes gives what --cores gives",
  "scheduled",
  "view=scheduling&part=classes",
  async (page, { tables }) => {
    const times = (rows) =>
      rows.map((row) => ["tid", "run_ns", "big_ns", "middle_ns", "little_ns"].map((id) => Number(row[id])));
    const shown = async () => times(parseCsv(await savedCsv(page, card(page, "Time on each class"))));
    assert.deepEqual(await shown(), times(tables.thread_cores));
    await settled(page, page.getByLabel("CPU 2 is middle").press("Space"));
    await settled(page, page.getByLabel("CPU 0 is little").click());
    const chosen = tablesOf("scheduled", "report", "trace.txt", "--cores", "big=3,middle=2,little=1");
    assert.deepEqual(await shown(), times(chosen.thread_cores));
    assert.equal(await page.getByRole("img", { name: /^Top threads on/ }).count(), 3);
  },
);

pageTest(
  "a thread is found by name, and shows its frequencies",
  "scheduled",
  "view=scheduling&part=threads",
  async (page, { tables }) => {
    await page.getByLabel("Find a thread").fill("计");
    await page.getByLabel("Find a thread").press("Enter");
    const expected = tables.thread_frequency.filter(({ thread }) => thread === "计算").map((row) => row.run_ns);
    assert.deepEqual(await column(card(page, "Frequencies of 计算"), "Ran"), expected.slice(0, 10));
    for (const title of ["Longest runs", "Most switches", "Processes by number of threads"])
      assert.equal(await card(page, title).locator("canvas").count(), 1);
  },
);

for (const run of ["scheduled", "public_trace"]) {
  pageTest(
    `${run}: a longest run jumps to its place`,
    run,
    "view=scheduling&part=threads",
    async (page, { tables }) => {
      const longest = tables.longest_runs[1];
      const length = (await shownRows(card(page, "Longest runs")))[1].Run;
      await card(page, "Longest runs").getByRole("link", { name: "Timeline" }).nth(1).click();
      await page.locator(".details strong").waitFor();
      const shown = await details(page);
      assert.deepEqual(
        [shown.name, shown.TID, shown.Track, shown.Start, shown.Length],
        [longest.thread, String(longest.tid), `CPU ${longest.cpu}, runs`, seconds(longest.start_ns), length],
      );
    },
  );
}

pageTest(
  "the timeline zooms, pans and steps through slices",
  "scheduled",
  "view=timeline&tracks=CPU+1",
  async (page) => {
    const pane = page.locator("#pane");
    const rangeAfter = async (action) => {
      const known = page.url();
      await action();
      await page.waitForFunction((url) => location.href !== url && location.href.includes("from="), known);
      const state = new URLSearchParams(await page.evaluate(() => location.hash.slice(1)));
      return [Number(state.get("from")), Number(state.get("to"))];
    };
    // The names take 190 pixels and the 100 ms the other 1210.
    await pane.hover({ position: { x: 795, y: 10 } });
    await page.mouse.down();
    await pane.hover({ position: { x: 916, y: 10 } });
    const [from, to] = await rangeAfter(() => page.mouse.up());
    assert.ok(Math.abs(from - 50e6) < 1e6 && Math.abs(to - 60e6) < 1e6, `${from} ${to}`);
    const [panned] = await rangeAfter(() => pane.press("d"));
    assert.ok(Math.abs(panned - from - (to - from) / 8) < 3);

    // The trace's own lines say who ran on CPU 1, and from when.
    const text = readFileSync(join(folder, "scheduled/trace.txt"), "utf8");
    const switches = [...text.matchAll(/\[001\].* 100\.(\d+): .*next_pid=([1-9]\d*)/g)].slice(0, 3);
    assert.equal(switches.length, 3);
    for (const key of ["Escape", "ArrowDown", "ArrowDown"]) await pane.press(key);
    for (const [, microseconds, tid] of switches) {
      const shown = await details(page);
      assert.deepEqual([shown.TID, shown.Start], [tid, seconds(1000 * microseconds)]);
      await pane.press("ArrowRight");
    }
  },
);

pageTest(
  "a worst frame jumps to its place, above its GPU span, gauge and zones",
  "framed",
  "view=zones",
  async (page, { tables }) => {
    const own = tables.zones.filter(({ kind }) => kind === "thread");
    assert.deepEqual(
      await column(card(page, "Zones"), "Self"),
      own.map((row) => row.self_ns),
    );
    assert.equal(await card(page, "Frames").locator("canvas").count(), 1);
    await card(page, "Worst frames").getByRole("link", { name: "Timeline" }).first().click();
    await page.locator(".details strong").waitFor();
    const [{ frame, start_ns }] = tables.worst_frames;
    const shown = await details(page);
    assert.deepEqual([shown.name, shown.Start], [`frame ${frame}`, seconds(start_ns)]);

    const below = [];
    for (let step = 0; step < 6; step++) {
      await page.locator("#pane").press("ArrowDown");
      below.push((await details(page)).name);
    }
    const [span, gauge, zone] = below.filter(Boolean);
    assert.deepEqual([span, gauge], ["shade", String((frame * 5) % 12)]);
    assert.match(zone, /^(update|render)$/);
  },
);
