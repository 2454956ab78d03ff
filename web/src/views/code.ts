/** Source beside disassembly. Choosing a row on one side marks its counterparts on the other. */
import { heatColour, seriesColour } from "../colours";
import type { Column, Page, Report, Row, Table } from "../data";
import { type Child, card, h, note, picker, toolbar } from "../dom";
import { Kind, percent, shortName } from "../format";
import { legend } from "../parts/charts";
import { findingList } from "../parts/findings";
import { csvButton, csvLines } from "../parts/table";
import { go, recall } from "../state";
import type { View } from "./view";

const CLASSES = ["load", "store", "fma", "fp", "alu", "control", "other"];
const JUMPS: Readonly<Record<string, string>> = { up: "↑", down: "↓", leaves: "→" };

/** Elements by "file:line". */
type Places = Map<string, HTMLElement[]>;

function annotationsOf(page: Page): readonly Report[] {
  return [page.report, ...page.annotations].filter((each) => each.table("source") ?? each.table("disassembly"));
}

function figureCell(row: Row, column: Column, hottest: number): HTMLElement {
  const value = row.number(column.id);
  const isOwn = ["source", "instruction"].includes(row.text("kind"));
  const style = column.role === "heat" && value && isOwn ? `background:${heatColour(Math.sqrt(value / hottest))}` : "";
  const isShown = row.kind(column.id) === Kind.Text || value;
  return h("td", { className: "number", style }, isShown ? row.readable(column.id) : "");
}

function codeCells(row: Row, place: string): Child {
  const mark = row.text("mark");
  const isInstruction = row.text("kind") === "instruction";
  const loops = Array.from({ length: row.number("loop_depth") || 0 }, () => h("i", "loop-line"));
  const [, mnemonic, operands] = /^(\S*)(.*)$/.exec(row.text("text")) as string[];
  return [
    h("td", mark.includes("target") ? "place target" : "place", row.text("place").replace(/^0x/, "")),
    h(
      "td",
      "code",
      loops,
      isInstruction && h("span", "jump", JUMPS[mark.replace("target ", "")] ?? " "),
      isInstruction ? [h("b", "", mnemonic), operands] : row.text("text") || (row.text("kind") === "gap" && "⋯"),
    ),
    row.has("source") && h("td", { className: "aside", title: row.text("source") }, place),
  ];
}

function listing(table: Table, places: Places, choose: (place: string) => void): HTMLElement {
  const isOwn = (row: Row) => ["source", "instruction"].includes(row.text("kind"));
  const figures = table.columns.filter(({ heading, kinds }) => heading && kinds.some((kind) => kind !== Kind.Null));
  const peaks = figures.map(({ numbers }) =>
    table.rows.reduce((most, row) => (isOwn(row) && numbers[row.index] > most ? numbers[row.index] : most), 0),
  );
  const heat = figures.findIndex(({ role }) => role === "heat");
  let [file, place] = ["", ""];
  const lines = table.rows.map((row) => {
    const kind = row.text("kind");
    if (kind === "heading") {
      [file, place] = [row.text("text").replace(/^.*\//, ""), ""];
      return h("tr", kind, h("td", { colSpan: figures.length + 3 }, h("div", "", row.text("text"))));
    }
    if (kind === "source") place = `${file}:${row.text("place")}`;
    else if (row.has("source")) place = row.text("source").replace(/^(.*?:\d+) {2}.*$/, "$1");
    const cells = figures.map((column, i) => figureCell(row, column, peaks[i]));
    const line = h("tr", kind, cells, codeCells(row, place));
    if (!isOwn(row)) return line;
    const own = place;
    const isHot = figures[heat]?.numbers[row.index] > 0;
    if (isHot && figures[heat].numbers[row.index] === peaks[heat]) line.classList.add("hottest");
    if (isHot) line.tabIndex = 0;
    if (own)
      places
        .set(own, places.get(own) ?? [])
        .get(own)
        ?.push(line);
    line.onclick = line.onfocus = () => choose(own);
    return line;
  });
  const head = [...figures.map(({ heading }) => h("th", "number", heading)), h("th", { colSpan: 3 })];
  const body = h("div", "scroll", h("table", "listing", h("thead", "", h("tr", "", head)), h("tbody", "", lines)));
  const element = card(
    table.title,
    csvButton(table.id, () => csvLines(table, table.rows)),
    body,
  );
  element.dataset.table = table.id;
  return element;
}

function instructionMix(row: Row | undefined): Child {
  const parts = CLASSES.map((id, i) => ({ id, share: row?.number(id) ?? 0, colour: seriesColour(i) })).filter(
    ({ share }) => share > 0,
  );
  if (!row || !parts.length) return undefined;
  const stripes = parts.map(({ share, colour }) => h("i", { style: `flex:${share};background:${colour}` }));
  const key = parts.map(({ id, share, colour }) => ({ label: `${id} ${percent(share)}`, colour }));
  const width = row.has("width") && h("span", "faint", `width: ${row.text("width")}`);
  return h("div", { className: "mix", ariaLabel: "Instruction mix" }, h("div", "stripes", stripes), legend(key), width);
}

function listings(annotation: Report): HTMLElement {
  const places: Places = new Map();
  const both = h("div", "split even");
  const choose = (place: string) => {
    for (const line of both.querySelectorAll(".chosen")) line.classList.remove("chosen");
    const lines = places.get(place) ?? [];
    for (const line of lines) line.classList.add("chosen");
    for (const side of both.children) {
      const own = lines.filter((line) => side.contains(line));
      const best = own.find((line) => line.tabIndex === 0) ?? own[0];
      if (!side.matches(":hover, :focus-within")) best?.scrollIntoView({ block: "nearest" });
    }
  };
  for (const table of [annotation.table("source"), annotation.table("disassembly")])
    if (table) both.append(h("div", "filled", listing(table, places, choose)));
  requestAnimationFrame(() => {
    for (const line of both.querySelectorAll(".hottest")) line.scrollIntoView({ block: "center" });
  });
  return both;
}

function draw(page: Page): Child {
  const all = annotationsOf(page);
  const nameOf = (each: Report) => each.fact("function") || each.fact("source");
  const named = all.filter((each) => nameOf(each) === recall("function"));
  const chosen = named.find((each) => String(all.indexOf(each)) === recall("copy")) ?? named[0] ?? all[0];
  const choices = all.map((each, i) => [String(i), shortName(nameOf(each)) || "Source files"] as const);
  const choose = (copy: string) => go({ function: nameOf(all[Number(copy)]), copy });
  const cost = chosen.headlines.filter(({ label }) => label === "Cost" || !label).map(({ text }) => text);
  return [
    toolbar(
      picker("Function", choices, String(all.indexOf(chosen)), choose) || h("strong", "", choices[0][1]),
      h("span", "faint", cost.join("; ")),
      instructionMix(chosen.rows("mix")[0]),
    ),
    chosen !== page.report && chosen.findings.length > 0 && h("div", "remarks", findingList(chosen.findings)),
    !chosen.table("source") && !chosen.findings.length && note("This page has no source for this function."),
    listings(chosen),
  ];
}

export const code: View = { id: "code", title: "Code", hasData: (page) => annotationsOf(page).length, draw };
