import { seriesColour } from "../colours";
import { distinct, type Page, type Row, where } from "../data";
import { type Child, card, h, picker, sheet, wide } from "../dom";
import { duration, Kind, readable } from "../format";
import { bars, lines } from "../parts/charts";
import { badge, csvButton, csvLines, tableCard } from "../parts/table";
import { go, recallChoice } from "../state";
import type { View } from "./view";

const BANDWIDTH = { memory_read_gb_per_s: "Read", memory_write_gb_per_s: "Write" };

export function healthCheck(page: Page): Child {
  const tiles = page.report
    .rows("metrics")
    .filter((row) => row.has("verdict") && row.has("value"))
    .map((row) =>
      h(
        "div",
        `tile ${row.text("verdict")}`,
        h("span", { title: row.text("title") }, row.text("title")),
        h("div", "", h("strong", "", row.readable("value")), badge(row.text("verdict"))),
        row.has("healthy") && h("small", "faint", `healthy: ${row.text("healthy")}`),
      ),
    );
  return tiles.length > 0 && card("Health check", "", h("div", "tiles", tiles));
}

export function topDown(page: Page): Child {
  const table = page.report.table("topdown");
  if (!table) return undefined;
  let branch = -1;
  const items = table.rows.map((row) => {
    const depth = row.number("depth");
    branch += depth ? 0 : 1;
    const style = `width:${Math.min(row.number("share") * 100 || 0, 100)}%;background:${seriesColour(branch)}`;
    const base = row.has("of") && row.text("of") !== "slots" && `of ${row.text("of")}`;
    return h(
      "li",
      { className: depth ? "" : "top", ariaLevel: String(depth + 1), title: row.text("note") },
      h("span", { style: `padding-left:${depth * 16}px` }, row.text("title")),
      h("span", "track", h("i", { style: `${style};opacity:${Math.max(1 - depth * 0.28, 0.4)}` })),
      h("span", "number", row.readable("share")),
      h("small", "faint", [base, row.text("note")].filter(Boolean).join("; ")),
    );
  });
  const save = csvButton(table.id, () => csvLines(table, table.rows));
  const element = card(table.title, save, h("ul", "topdown", items));
  element.dataset.table = table.id;
  return element;
}

function overTime(title: string, series: readonly { label: string; rows: readonly Row[] }[]): Child {
  const rows = series.flatMap((each) => each.rows);
  const ends = distinct(rows, "end_ns").map(Number);
  const kind = rows.find((row) => row.has("value"))?.kind("value") ?? Kind.Real;
  const drawn = series.map(({ label, rows: own }) => {
    const values = new Map(own.map((row) => [row.number("end_ns"), row.number("value")]));
    return { label, values: ends.map((end) => values.get(end) ?? Number.NaN) };
  });
  return lines(title, ends, drawn, duration, (value) => readable(kind, value));
}

export function bandwidthOverTime(page: Page): Child {
  const title = "Memory bandwidth, GB/s, machine-wide";
  const series = Object.entries(BANDWIDTH)
    .map(([id, label]) => ({ label, rows: where(page.report.rows("intervals"), "metric", id) }))
    .filter(({ rows }) => rows.length);
  if (series.length) return card(title, "", overTime(title, series));
  const all = page.report.rows("bandwidth");
  const rows = (all.length > 24 ? all.filter((row) => row.text("level") !== "channel") : all).filter((row) =>
    row.has("read_gb_per_s"),
  );
  const rates = Object.entries(BANDWIDTH).map(([id, label]) => ({
    label,
    values: rows.map((row) => row.number(id.replace("memory_", ""))),
  }));
  const names = rows.map((row) => row.text("name"));
  return rows.length > 0 && card(title, "", bars(title, names, rates, { format: (rate) => rate.toFixed(1) }));
}

function intervals(page: Page): Child {
  const table = page.report.table("intervals");
  if (!table) return undefined;
  const figures = [...distinct(table.rows, "metric"), ...distinct(table.rows, "event")];
  const label = recallChoice("figure", figures);
  const rows = table.rows.filter((row) => (row.text("metric") || row.text("event")) === label);
  const tools = picker("Figure", figures, label, (figure) => go({ figure }));
  return wide(tableCard(table, { rows, tools, length: 5, above: overTime(label, [{ label, rows }]) }));
}

function draw(page: Page): Child {
  return sheet(
    healthCheck(page),
    topDown(page),
    bandwidthOverTime(page),
    ["metrics", "counters", "bandwidth", "l3_hits", "scopes"].map((id) =>
      tableCard(page.report.table(id), { length: 30 }),
    ),
    intervals(page),
  );
}

export const counters: View = {
  id: "counters",
  title: "Counters",
  hasData: ({ report }) =>
    !report.table("regions") && ["metrics", "topdown", "counters"].some((id) => report.table(id)),
  draw,
};
