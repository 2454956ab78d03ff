import { heatColour } from "../colours";
import { distinct, type Page, type Row, type Table, where } from "../data";
import { type Child, card, h, note, picker, sheet, wide } from "../dom";
import { percent } from "../format";
import { bars } from "../parts/charts";
import { tableCard } from "../parts/table";
import { go, recallChoice } from "../state";
import type { View } from "./view";

const SIDE = 8;
const FIGURES = { of_mean: "Cycles, of the mean", ipc: "IPC", peak_share: "Share of peak" };

function coreMap(cores: readonly Row[]): Child {
  if (!cores.length) return card("Cores", "", note("The log has only a summary of this region, not its cores."));
  const choices = Object.entries(FIGURES).filter(([id]) => cores.some((row) => row.has(id)));
  const figure = recallChoice(
    "figure",
    choices.map(([id]) => id),
  );
  const values = cores.filter((row) => row.has(figure)).map((row) => row.number(figure));
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const cells = Array.from({ length: SIDE * SIDE }, (_, place) => {
    const core = cores.find((row) => row.number("row") * SIDE + row.number("column") === place);
    // Differences of a few percent are noise, and should not look like a pattern.
    const heat = core?.has(figure)
      ? 0.1 + (0.9 * (core.number(figure) - least)) / (Math.max(most - least, most / 5) || 1)
      : 0;
    const title = core ? `Core ${core.text("core")}: ${core.readable("cycles")} cycles` : "";
    return h(
      "div",
      { title, style: `background:${heatColour(heat)}` },
      h("small", "", String(place)),
      h("span", "", core?.readable(figure) ?? "–"),
    );
  });
  const tools = picker("Figure", choices, figure, (value) => go({ figure: value }));
  return card("Core map", tools, h("div", "cores", cells));
}

function stalls(metrics: readonly Row[]): Child {
  const rows = metrics
    .filter((row) => /^stall_|_conflicts$|^gld_cost$/.test(row.text("metric")) && row.has("value"))
    .sort((a, b) => b.number("value") - a.number("value"));
  const names = rows.map((row) => row.text("metric").replace("stall_", "").replaceAll("_", " "));
  const series = [{ label: "Share of the cycles", values: rows.map((row) => row.number("value")) }];
  return (
    rows.length > 0 &&
    card(
      "Stalls",
      "",
      bars("Stalls", names, series, { format: percent }),
      note("Shares of all cycles. Causes overlap, so they do not add up."),
    )
  );
}

function draw({ report }: Page): Child {
  const regions = report.table("regions") as Table;
  const region = recallChoice("region", distinct(regions.rows, "region"));
  const own = (id: string) => where(report.rows(id), "region", region);
  const onPick = (row: Row) => go({ region: row.text("region") });
  return sheet(
    wide(tableCard(regions, { rows: regions.rows, picked: own("regions")[0], onPick, length: 8 })),
    coreMap(own("cores")),
    stalls(own("metrics")),
    ["metrics", "counters", "cores"].map((id) => {
      const table = report.table(id);
      return tableCard(table, { title: `${table?.title}: ${region}`, rows: own(id) });
    }),
  );
}

export const sunway: View = { id: "sunway", title: "Sunway", hasData: (page) => page.report.table("regions"), draw };
