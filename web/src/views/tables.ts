/** Every table of the report as it is, so that none is ever missing. */
import type { Page } from "../data";
import { type Child, card, factList, h, link } from "../dom";
import { readable, withCommas } from "../format";
import { tableCard } from "../parts/table";
import { type Changes, recallChoice } from "../state";
import type { View } from "./view";

export function tableView(table: string): Changes {
  return { view: "tables", table };
}

function facts({ report }: Page): HTMLElement {
  const known = [...report.facts].filter(([, { value }]) => value !== null);
  const list = factList(known.map(([id, { kind, value }]) => [id, readable(kind, value)]));
  return card("Facts about the run", "", h("div", "scroll", list));
}

function draw(page: Page): Child {
  const { report } = page;
  const ids = [...report.tables.map(({ id }) => id), ...(report.facts.size ? ["facts"] : [])];
  const chosen = recallChoice("table", ids);
  const entries = ids.map((id) => {
    const table = report.table(id);
    const entry = link([id, table && h("small", "faint", withCommas(table.rowCount))], tableView(id));
    return Object.assign(entry, { id: `table-${id}`, ariaCurrent: id === chosen ? "true" : null });
  });
  const content = tableCard(report.table(chosen), { length: 200 }) ?? facts(page);
  return h(
    "div",
    "split indexed",
    h("nav", { className: "index", ariaLabel: "Tables" }, entries),
    h("div", "filled", content),
  );
}

export const tables: View = {
  id: "tables",
  title: "Tables",
  hasData: ({ report }) => report.tables.length || report.facts.size,
  draw,
};
