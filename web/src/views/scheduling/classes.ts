/** The busiest threads by class of core. The user may move CPUs between classes, so their times are added up here. */
import { seriesColour, themeColour } from "../../colours";
import type { Page, Row } from "../../data";
import { type Child, card, h, note, swatch, wide } from "../../dom";
import { csvField, duration, Kind } from "../../format";
import { bars } from "../../parts/charts";
import { csvButton } from "../../parts/table";
import { go, recall } from "../../state";

const TOP = 20;
const CLASSES = [
  { name: "big", colour: seriesColour(1) },
  { name: "middle", colour: seriesColour(2) },
  { name: "little", colour: seriesColour(0) },
];

interface Thread {
  row: Row;
  total: number;
  /** By class, and then on the other CPUs. */
  times: number[];
}

export function threadName(row: Row): string {
  return `${row.text("thread")} ${row.text("tid")}`.trim();
}

/** The URL has a letter for each CPU, by number: its class's first, or "-". */
function lettersOf(cpus: readonly Row[]): string[] {
  const letters = Array.from({ length: Math.max(...cpus.map((row) => row.number("cpu"))) + 1 }, () => "-");
  for (const row of cpus) letters[row.number("cpu")] = row.text("class")[0] ?? "-";
  return recall("classes").length === letters.length ? [...recall("classes")] : letters;
}

function tickBoxes(cpus: readonly Row[], letters: readonly string[]): HTMLElement {
  const box = (name: string, cpu: number) => {
    const checked = letters[cpu] === name[0];
    const changed = letters.map((letter, i) => (i !== cpu ? letter : checked ? "-" : name[0]));
    const onchange = () => go({ classes: changed.join("") });
    return h("input", {
      type: "checkbox",
      id: `${name}-${cpu}`,
      ariaLabel: `CPU ${cpu} is ${name}`,
      checked,
      onchange,
    });
  };
  const numbers = cpus.map((row) => row.number("cpu"));
  const lines = CLASSES.map(({ name, colour }) =>
    h(
      "tr",
      "",
      h("th", "", swatch(colour), name),
      numbers.map((cpu) => h("td", "", box(name, cpu))),
    ),
  );
  const head = h(
    "tr",
    "",
    h("th", "", "CPU"),
    numbers.map((cpu) => h("th", "", String(cpu))),
  );
  return h("div", "scroll", h("table", "ticks", head, lines));
}

/** A thread's rows are together, the busiest thread first. */
function threadsOf(rows: readonly Row[], letters: readonly string[]): Thread[] {
  const threads = new Map<string, Thread>();
  for (const row of rows) {
    const key = `${threadName(row)} ${row.text("pid")}`;
    const thread = threads.get(key) ?? { row, total: 0, times: [0, 0, 0, 0] };
    const index = CLASSES.findIndex(({ name }) => name[0] === letters[row.number("cpu")]);
    thread.times[index < 0 ? CLASSES.length : index] += row.number("run_ns");
    thread.total += row.number("run_ns");
    threads.set(key, thread);
  }
  return [...threads.values()];
}

function threadTable(threads: readonly Thread[]): HTMLElement {
  const head = ["Ran", "Big", "Middle", "Little"].map((text) => h("th", "number", text));
  const lines = threads.slice(0, TOP).map(({ row, total, times }) => {
    const cells = [total, ...times.slice(0, CLASSES.length)].map((time) =>
      h("td", { className: time ? "number" : "number faint", title: String(time) }, time ? duration(time) : "–"),
    );
    return h("tr", "", h("td", "name", threadName(row)), cells);
  });
  const csv = () => [
    ["run_ns", "big_ns", "middle_ns", "little_ns", "tid", "thread"],
    ...threads.map(({ row, total, times }) => [
      ...[total, ...times.slice(0, CLASSES.length)].map(String),
      row.text("tid"),
      csvField(Kind.Text, row.text("thread")),
    ]),
  ];
  const table = h("table", "", h("thead", "", h("tr", "", h("th", "", "Thread"), head)), h("tbody", "", lines));
  return card("Time on each class of core", csvButton("thread_cores", csv), h("div", "scroll", table));
}

export function classCards({ report }: Page): Child {
  const cpus = report.rows("cpus");
  if (!cpus.length || !report.table("thread_cpus")) return undefined;
  const letters = lettersOf(cpus);
  const threads = threadsOf(report.rows("thread_cpus"), letters);
  const chart = (title: string, shown: readonly Thread[], classes: readonly number[]) => {
    const series = classes.map((i) => ({
      label: CLASSES[i]?.name ?? "no class",
      colour: CLASSES[i]?.colour ?? themeColour("muted"),
      values: shown.map(({ times }) => times[i]),
    }));
    return bars(
      title,
      shown.map(({ row }) => threadName(row)),
      series,
      { format: duration },
    );
  };
  const used = [0, 1, 2, 3].filter((i) => threads.some(({ times }) => times[i]));
  const ofEachClass = used
    .filter((i) => i < CLASSES.length)
    .map((i) => {
      const title = `Top threads on ${CLASSES[i].name} cores`;
      const top = threads.filter(({ times }) => times[i]).sort((a, b) => b.times[i] - a.times[i]);
      return card(title, "", chart(title, top.slice(0, TOP), [i]));
    });
  const title = `Top ${Math.min(threads.length, TOP)} threads by class of core`;
  const hint = !ofEachClass.length && note("The trace shows no classes of core. Tick the boxes to make some.");
  return [
    card(title, "", tickBoxes(cpus, letters), hint, chart(title, threads.slice(0, TOP), used)),
    threadTable(threads),
    ofEachClass.length > 0 && wide(h("div", "abreast", ofEachClass)),
  ];
}
