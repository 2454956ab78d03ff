import { seriesColour } from "../colours";
import { distinct, type Page, type Row, where } from "../data";
import { type Child, card, link, picker, sheet, wide } from "../dom";
import { percent, withCommas } from "../format";
import { bars } from "../parts/charts";
import { csvButton, csvLines, tableCard } from "../parts/table";
import { go, recallChoice } from "../state";
import type { View } from "./view";

function levelColour(page: Page, level: string): string {
  return seriesColour(distinct(page.report.rows("memory_levels"), "level").indexOf(level));
}

/** Where the samples are, above where the time is: the difference is the story. */
function levels(page: Page): Child {
  const rows = page.report.rows("memory_levels").filter((row) => row.has("level"));
  const operations = distinct(rows, "operation");
  const isTimed = rows.some((row) => row.has("latency_share"));
  const series = distinct(rows, "level").map((level) => {
    const own = (operation: string) => where(where(rows, "level", level), "operation", operation)[0];
    const shares = (id: string) => operations.map((operation) => own(operation)?.number(id) ?? 0);
    return {
      label: level,
      colour: levelColour(page, level),
      values: [...shares("share"), ...(isTimed ? shares("latency_share") : [])],
    };
  });
  const names = [
    ...operations.map((each) => `${each}s`),
    ...(isTimed ? operations.map((each) => `${each} latency`) : []),
  ];
  const above = rows.length > 0 && bars("Levels", names, series, { format: percent });
  return tableCard(page.report.table("memory_levels"), { above });
}

function histogram(page: Page): Child {
  const table = page.drawings.table("latencies");
  if (!table) return undefined;
  const operations = distinct(table.rows, "operation");
  const operation = recallChoice("operation", operations);
  const all = where(table.rows, "operation", operation);
  const choices = ["all", ...distinct(all, "level")];
  const chosen = recallChoice("level", choices);
  const rows = chosen === "all" ? all : where(all, "level", chosen);
  const next = (edge: number) =>
    edge < 2 ? edge + 1 : Number.isInteger(Math.log2(edge)) ? edge * 1.5 : (edge * 4) / 3;
  const edges = [Math.min(...all.map((row) => row.number("from")))];
  while (all.some((row) => row.number("from") > edges[edges.length - 1])) edges.push(next(edges[edges.length - 1]));
  const series = distinct(rows, "level").map((level) => ({
    label: level,
    colour: levelColour(page, level),
    values: edges.map((edge) => where(where(rows, "level", level), "from", String(edge))[0]?.number("samples") ?? 0),
  }));
  const tools = [
    picker("Operation", operations, operation, (value) => go({ operation: value })),
    picker("Level", choices, chosen, (level) => go({ level })),
    csvButton(table.id, () => csvLines(table, table.rows)),
  ];
  const options = { format: withCommas, isUpright: true, axisTitle: "at least so many cycles" };
  return card("Samples by latency", tools, bars("Latency histogram", edges.map(withCommas), series, options));
}

function draw(page: Page): Child {
  const toCode = (row: Row) => {
    const name = row.text("function");
    const isAnnotated = page.annotations.some((each) => each.fact("function") === name);
    return isAnnotated ? link(name, { view: "code", function: name }) : undefined;
  };
  const table = (id: string) =>
    tableCard(page.report.table(`memory_${id}`), { length: 10, cells: { function: toCode } });
  return sheet(
    levels(page),
    histogram(page),
    ["functions", "instructions", "data", "sharing", "branches"].map((id) => wide(table(id))),
    ["caches", "pages"].map(table),
  );
}

export const memory: View = {
  id: "memory",
  title: "Memory",
  hasData: (page) => page.report.tables.some(({ id }) => id.startsWith("memory_")),
  draw,
};
