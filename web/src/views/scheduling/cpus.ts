/** A pie for each CPU. One of them opens with its table, and one of its frequencies with the threads that ran at it. */
import { css, mix, seriesColour, themeColour } from "../../colours";
import { distinct, type Page, type Row, where } from "../../data";
import { button, type Child, card, h, note, picker, swatch, wide } from "../../dom";
import { duration, frequency } from "../../format";
import { legend, pie, type Wedge } from "../../parts/charts";
import { tableCard } from "../../parts/table";
import { go, recall, recallChoice } from "../../state";

const SUBJECTS = { cpu_frequency: "Frequency", cpu_idle: "Idle states", cpu_irq: "Interrupts" };
const NAMED_INTERRUPTS = 11;

export function khzText(row: Row): string {
  return row.has("khz") ? frequency(row.number("khz")) : "unknown";
}

function labelOf(row: Row): string {
  if (row.table.id === "cpu_idle") return `state ${row.text("state")}`;
  return row.table.id === "cpu_irq" ? `${row.text("name")} (${row.text("kind")})` : khzText(row);
}

/** From blue at the lowest to orange at the highest, and grey where it is not known. */
export function khzColours(rows: readonly Row[]): (row: Row) => string {
  const levels = distinct(rows, "khz").map(Number);
  const [least, most] = [Math.min(...levels), Math.max(...levels)];
  return (row) => {
    const part = (2 * (row.number("khz") - least)) / (most - least || 1);
    if (!row.has("khz")) return themeColour("line");
    return css(part < 1 ? mix([44, 84, 170], [160, 205, 230], part) : mix([250, 214, 130], [214, 96, 28], part - 1));
  };
}

/** The same thing has the same colour on every CPU. */
function coloursOf(rows: readonly Row[]): (row: Row) => string {
  if (rows[0].table.id === "cpu_frequency") return khzColours(rows);
  if (rows[0].table.id === "cpu_idle") return (row) => seriesColour(row.number("state"));
  const labels = [...new Set([...rows].sort((a, b) => b.number("total_ns") - a.number("total_ns")).map(labelOf))];
  return (row) => {
    const rank = labels.indexOf(labelOf(row));
    return rank < NAMED_INTERRUPTS ? seriesColour(rank) : themeColour("line");
  };
}

function threadsAt(page: Page, level: Row): Child {
  const table = page.report.table("frequency_threads");
  const rows = where(where(table?.rows ?? [], "cpu", level.text("cpu")), "khz", level.text("khz"));
  const title = `Threads on CPU ${level.text("cpu")} at ${khzText(level)}`;
  const columns = ["share", "run_ns", "tid", "thread", "process"];
  return tableCard(table, { title, rows, columns, length: 22 }) ?? card(title, "", note("No thread ran there."));
}

export function cpuCards(page: Page): Child {
  const subjects = Object.entries(SUBJECTS).filter(([id]) => page.report.table(id));
  const subject = recallChoice(
    "pies",
    subjects.map(([id]) => id),
  );
  const table = page.report.table(subject);
  if (!table) return undefined;
  const colourOf = coloursOf(table.rows);
  const inOrder = (rows: readonly Row[]) => [...rows].sort((a, b) => (a.number("khz") || 0) - (b.number("khz") || 0));
  const wedge = (row: Row): Wedge => ({ label: labelOf(row), value: row.number("total_ns"), colour: colourOf(row) });
  const cpus = distinct(table.rows, "cpu");
  const chosen = recallChoice("cpu", cpus, "");
  const pies = cpus.map((cpu) => {
    const open = () => go({ cpu, khz: undefined, at: subject });
    const name = Object.assign(button(`CPU ${cpu}`, open), { id: `cpu-${cpu}`, ariaPressed: String(cpu === chosen) });
    const wedges = inOrder(where(table.rows, "cpu", cpu)).map(wedge);
    return h("figure", "", pie(`CPU ${cpu}`, 112, wedges, duration, open), name);
  });
  const keys = [...new Map(inOrder(table.rows).map((row) => [labelOf(row), wedge(row)])).values()];
  const named = subject === "cpu_irq" ? keys.filter(({ colour }) => colour !== themeColour("line")) : keys;
  const step = Math.ceil(named.length / 12);
  const tools = picker("Show", subjects, subject, (value) => go({ pies: value, khz: undefined }));
  const key = legend(named.filter((_, i) => i % step === 0 || i === named.length - 1));
  const all = wide(card(`${table.title}, by CPU`, tools, h("div", "pies", pies), key));
  if (!chosen) return all;

  const rows = where(table.rows, "cpu", chosen);
  const hasThreads = subject === "cpu_frequency" && page.report.table("frequency_threads");
  const pick = (row: Row) => go({ khz: row.text("khz") || "unknown", at: "frequency_threads" });
  const picked = hasThreads && (rows.find((row) => (row.text("khz") || "unknown") === recall("khz")) ?? rows[0]);
  const pickWedge = hasThreads ? (index: number) => pick(inOrder(rows)[index]) : undefined;
  const withSwatch = (row: Row) => [
    swatch(colourOf(row)),
    row.table.id === "cpu_irq" ? row.text("name") : labelOf(row),
  ];
  const detail = tableCard(table, {
    title: `${table.title}: CPU ${chosen}`,
    rows,
    above: pie(`CPU ${chosen} in detail`, 200, inOrder(rows).map(wedge), duration, pickWedge),
    columns: ["khz", "state", "name", "kind", "share", "total_ns", "count", "min_ns", "avg_ns", "max_ns"],
    headings: { khz: "Frequency" },
    cells: { khz: withSwatch, state: withSwatch, name: withSwatch },
    onPick: hasThreads ? pick : undefined,
    picked: picked || undefined,
  });
  return [all, picked ? [detail, threadsAt(page, picked)] : wide(detail)];
}
