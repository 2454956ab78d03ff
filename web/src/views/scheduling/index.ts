import type { Page } from "../../data";
import { type Child, link, sheet, toolbar, wide } from "../../dom";
import { tableCard } from "../../parts/table";
import { type Changes, recall } from "../../state";
import type { View } from "../view";
import { classCards } from "./classes";
import { cpuCards } from "./cpus";
import { threadCards, threadSearch } from "./threads";

function hasSwitches({ report }: Page): boolean {
  return Boolean(report.table("cpus")?.column("idle_ns") ?? report.table("longest_runs"));
}

const PARTS = [
  {
    id: "cpus",
    title: "CPUs",
    draw: (page: Page) => [
      hasSwitches(page) && wide(tableCard(page.report.table("cpus"), { length: 16 })),
      cpuCards(page),
    ],
  },
  { id: "classes", title: "Big and little cores", draw: classCards },
  { id: "threads", title: "Threads", draw: (page: Page) => [threadSearch(page), threadCards(page)] },
];

/** Where in this view a table is, if it is here. */
export function schedulingPlace(table: string): Changes {
  if (table.startsWith("cpu_")) return { part: "cpus", pies: table };
  return { part: table === "thread_cpus" ? "classes" : /^(thread|wakeup)_/.test(table) ? "threads" : undefined };
}

function draw(page: Page): Child {
  const parts = hasSwitches(page) ? PARTS : PARTS.slice(0, 1);
  const current = parts.find(({ id }) => id === recall("part")) ?? parts[0];
  const tabs = parts.map(({ id, title }) =>
    Object.assign(link(title, { part: id }), { id: `part-${id}`, ariaCurrent: id === current.id ? "true" : null }),
  );
  return [parts.length > 1 && Object.assign(toolbar(tabs), { className: "toolbar parts" }), sheet(current.draw(page))];
}

export const scheduling: View = {
  id: "scheduling",
  title: "Scheduling",
  hasData: (page) => hasSwitches(page) || ["cpu_frequency", "cpu_idle", "cpu_irq"].some((id) => page.report.table(id)),
  draw,
};
