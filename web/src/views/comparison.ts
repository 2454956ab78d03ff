/** What changed between two runs: each change with its interval, and where in the call tree. */
import { css, mix, type Rgb, themed } from "../colours";
import { distinct, type Page, type Row, type Table, where } from "../data";
import { type Child, h, link, note, picker, sheet, tickBox, toolbar, wide } from "../dom";
import { percent, shortName } from "../format";
import { badge, omittedNote, tableCard } from "../parts/table";
import { mergedNote, Tree } from "../parts/tree";
import { go, recall, recallChoice } from "../state";
import { type Colouring, drawFlame } from "./flame";
import type { View } from "./view";

const LOWER: Rgb = [84, 150, 236];
const SAME: Rgb = [228, 230, 234];
const HIGHER: Rgb = [242, 120, 70];
const TITLES: Readonly<Record<string, string>> = { inclusive: "Functions with their calls" };

function relative(share: number): string {
  if (Number.isNaN(share)) return "–";
  if (!Number.isFinite(share)) return "new";
  if (share >= 9.995) return `${(1 + share).toFixed(share < 99 ? 1 : 0)}x`;
  return `${share > 0 ? "+" : share < 0 ? "-" : ""}${percent(Math.abs(share))}`;
}

/** The interval as a line and the change as a dot, on either side of no change. */
function intervalPlot(row: Row, reach: number): Child {
  if (!row.has("relative_low") || !row.has("relative_high")) return "";
  const place = (id: string) => 50 + 50 * Math.max(-1, Math.min(row.number(id) / reach, 1));
  const line = h("i", { style: `left:${place("relative_low")}%;right:${100 - place("relative_high")}%` });
  return h("span", `interval ${row.text("verdict")}`, line, h("b", { style: `left:${place("relative")}%` }));
}

export function changeCard(page: Page, kind: string, rows: readonly Row[], length: number): HTMLElement | undefined {
  const sizes = rows.slice(0, length).map((row) => Math.abs(row.number("relative")) || 0);
  const reach = Math.min(Math.max(0.05, ...sizes) * 1.3, 1);
  const signed = (id: string) => (row: Row) => (row.has(id) ? relative(row.number(id)) : row.text("presence") || "–");
  const isSingle = ["total", "metric"].includes(kind);
  const isInTree = ["function", "inclusive"].includes(kind) && diffFlame.hasData(page);
  const name = (row: Row) =>
    link(shortName(row.text("name")), { view: diffFlame.id, search: row.text("name"), zoom: undefined });
  return tableCard(page.report.table("changes"), {
    title: TITLES[kind] ?? `${kind[0].toUpperCase()}${kind.slice(1)}s`,
    key: `changes.${kind}`,
    rows,
    length,
    isPart: true,
    columns: [
      "verdict",
      "relative",
      isSingle ? "event" : "name",
      "low",
      "relative_low",
      "relative_high",
      "before",
      "after",
      isSingle ? "" : "event",
      "module",
      "file",
    ],
    headings: { low: `Interval, ±${Math.round(100 * reach)}%`, relative_low: "From", relative_high: "To" },
    cells: {
      verdict: (row) =>
        row.text("verdict") === "unclear" && row.has("direction") ? badge(row.text("direction")) : undefined,
      low: (row) => intervalPlot(row, reach),
      relative: signed("relative"),
      relative_low: signed("relative_low"),
      relative_high: signed("relative_high"),
      name: (row) => (isInTree ? name(row) : undefined),
    },
  });
}

function drawChanges(page: Page): Child {
  const all = page.report.rows("changes");
  const events = ["all", ...distinct(all, "event")];
  const event = recallChoice("event", events);
  const isChanged = (row: Row) => row.has("direction");
  const rows = all.filter(
    (row) => [row.text("event"), "all"].includes(event) && (!recall("changed") || isChanged(row)),
  );
  const kinds = distinct(rows, "kind").sort((a, b) => Number(a === "metric") - Number(b === "metric"));
  return [
    toolbar(
      events.length > 2 && picker("Measure", events, event, (value) => go({ event: value })),
      tickBox("Only what clearly changed", Boolean(recall("changed")), (is) => go({ changed: is ? 1 : undefined })),
    ),
    !rows.length && note("Nothing has clearly changed."),
    omittedNote(page.report.table("changes") as Table),
    sheet(kinds.map((kind) => wide(changeCard(page, kind, where(rows, "kind", kind), 15)))),
  ];
}

/** A colour is as strong as the change is relative to its frame, but stays pale if it is little of the whole. */
function byChange(tree: Tree, sides: readonly Row[]): Colouring {
  const cost = (node: number, side: string) =>
    node ? tree.row(node).number(side) : sides[Number(side === "after")].number("total");
  const changes = Float64Array.from(tree.depth, (_, node) => cost(node, "after") - cost(node, "before"));
  const strength = (node: number) => {
    const size = Math.abs(changes[node]);
    const ofFrame = size / Math.max(cost(node, "before"), cost(node, "after"));
    return Math.min(1.5 * ofFrame, 1) * Math.min(Math.sqrt(100 * tree.share(size)), 1) || 0;
  };
  const both = (before: number, after: number) => `${tree.cost(before)} → ${tree.cost(after)}`;
  return {
    colour: (node) => themed(mix(SAME, changes[node] > 0 ? HIGHER : LOWER, strength(node))),
    key: Object.entries({ "costs less": LOWER, "the same": SAME, "costs more": HIGHER }).map(([label, colour]) => ({
      label,
      colour: css(themed(colour)),
    })),
    facts: (node) => [
      ["Total", both(cost(node, "before"), cost(node, "after"))],
      ["Change", relative(changes[node] && changes[node] / cost(node, "before"))],
      node > 0 && ["Self", both(cost(node, "self_before"), cost(node, "self_after"))],
    ],
  };
}

function drawDifference(page: Page): Child {
  const sides = page.drawings.rows("trees");
  const side = recallChoice("widths", ["after", "before"]);
  const [nodes, names] = ["nodes", "names"].map((id) => page.drawings.table(id) as Table);
  const tree = new Tree(sides[Number(side === "after")], nodes, names, side);
  const tools = [
    picker("Widths", ["after", "before"], side, (widths) => go({ widths, zoom: undefined })),
    h("span", "faint", tree.about.text("event")),
  ];
  const notes = [
    note("Colours show the plain difference, noise included. Changes has the verdicts."),
    mergedNote(tree),
  ];
  return drawFlame(page, { tree, tools, notes }, byChange(tree, sides));
}

export const changes: View = {
  id: "changes",
  title: "Changes",
  hasData: (page) => page.report.table("changes"),
  draw: drawChanges,
};

export const diffFlame: View = {
  id: "difference",
  title: "Flame graph",
  hasData: (page) => page.drawings.table("nodes")?.column("before"),
  draw: drawDifference,
};
