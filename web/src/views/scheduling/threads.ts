import { type Page, type Row, where } from "../../data";
import { button, type Child, card, fill, h, note, searchBox, swatch, wide } from "../../dom";
import { duration, withCommas } from "../../format";
import { bars } from "../../parts/charts";
import { type TableOptions, tableCard } from "../../parts/table";
import { go, recall, remember } from "../../state";
import { timelineLink } from "../timeline";
import { threadName } from "./classes";
import { khzColours, khzText } from "./cpus";

const CHARTED_ROWS = 10;
const OFFERED_THREADS = 12;

function frequenciesOf(page: Page, thread: Row): Child {
  const table = page.report.table("thread_frequency");
  const rows = where(where(table?.rows ?? [], "tid", thread.text("tid")), "thread", thread.text("thread"));
  if (!table || !rows.length) return undefined;
  const colourOf = khzColours(table.rows);
  const top = rows.slice(0, CHARTED_ROWS);
  const names = top.map((row) => `CPU ${row.text("cpu")}, ${khzText(row)}`);
  const series = [{ label: "Ran", values: top.map((row) => row.number("run_ns")) }];
  return tableCard(table, {
    title: `Frequencies of ${threadName(thread)}`,
    rows,
    above: bars("The thread's frequencies", names, series, { format: duration }),
    columns: ["cpu", "khz", "share", "run_ns"],
    headings: { khz: "Frequency" },
    cells: { khz: (row) => [swatch(colourOf(row)), khzText(row)] },
    length: CHARTED_ROWS,
  });
}

export function threadSearch(page: Page): Child {
  const table = page.report.table("threads");
  if (!table || !page.report.table("thread_frequency")) return wide(tableCard(table));
  const chosen = where(table.rows, "tid", recall("tid"))[0] ?? table.rows[0];
  const onPick = (row: Row) => go({ tid: row.text("tid") });
  const matches = h("div", "matches");
  const search = (text: string) => {
    remember({ who: text });
    const found = text ? table.rows.filter((row) => threadName(row).toLowerCase().includes(text.toLowerCase())) : [];
    const offers = found.slice(0, OFFERED_THREADS).map((row) => button(threadName(row), () => onPick(row)));
    fill(matches, offers, Boolean(text) && !found.length && note("No thread has that name or number."));
    return found;
  };
  const box = Object.assign(searchBox("Find a thread", recall("who"), search), { id: "who" });
  box.onkeydown = (event) => event.key !== "Enter" || search(box.value).slice(0, 1).map(onPick);
  search(box.value);
  const columns = ["usage", "run_ns", "switches", "tid", "thread", "process"];
  const list = tableCard(table, { rows: table.rows, columns, onPick, picked: chosen, length: 20 });
  const detail = frequenciesOf(page, chosen) ?? card(threadName(chosen), "", note("It ran for no measurable time."));
  if (detail instanceof HTMLElement) {
    detail.querySelector(".tools")?.prepend(box);
    detail.querySelector("header")?.after(matches);
  }
  return [list, detail];
}

/** A table beneath a chart of its first rows. */
function charted(page: Page, id: string, figure: string, options: TableOptions = {}): Child {
  const table = page.report.table(id);
  if (!table) return undefined;
  const top = table.rows.slice(0, CHARTED_ROWS);
  const names = top.map((row) => threadName(row) || `${row.text("process")} ${row.text("pid")}`.trim() || "unknown");
  const series = [{ label: table.column(figure)?.heading ?? figure, values: top.map((row) => row.number(figure)) }];
  const above = bars(table.title, names, series, { format: figure.endsWith("_ns") ? duration : withCommas });
  return tableCard(table, { above, length: CHARTED_ROWS, ...options });
}

export function threadCards(page: Page): Child {
  const jump = (kind: string, id: string, start: string, length: string) => ({
    heading: "",
    cell: (row: Row) => timelineLink(page, kind, row.text(id), row.number(start), row.number(length)),
  });
  return [
    charted(page, "longest_runs", "longest_run_ns", {
      columns: ["longest_run_ns", "start_ns", "cpu", "tid", "thread"],
      extra: jump("runs", "cpu", "start_ns", "longest_run_ns"),
    }),
    charted(page, "thread_switches", "switches", {
      columns: ["switches", "preemptions", "migrations", "mean_run_ns", "tid", "thread"],
    }),
    charted(page, "process_threads", "threads"),
    charted(page, "wakeup_latency", "max_ns", {
      columns: ["max_ns", "p50_ns", "p99_ns", "wakeups", "tid", "thread"],
      extra: jump("state", "tid", "max_at_ns", "max_ns"),
    }),
    wide(tableCard(page.report.table("thread_states"), { length: CHARTED_ROWS })),
    ["wakeups", "preemptions"].map((id) => tableCard(page.report.table(id), { length: CHARTED_ROWS })),
  ];
}
