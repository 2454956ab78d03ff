/** The table of functions, beside the callers and callees of the chosen one. */
import { distinct, type Page, type Row, type Table, where } from "../data";
import { type Child, card, factList, fill, h, link, note, picker, toolbar } from "../dom";
import { csvField, Kind, percent, shortName } from "../format";
import { csvButton, inlinedMark, shareBar, tableCard } from "../parts/table";
import { chooseThread, chosenEvent } from "../parts/tree";
import { go, recall, remember } from "../state";
import type { View } from "./view";

function neighboursOf(page: Page, event: string, name: string): Row[] {
  const table = page.drawings.table("neighbours");
  const id = page.drawings.rows("names").findIndex((row) => row.text("function") === name);
  const rows: Row[] = [];
  table?.numbers("of").forEach((of, index) => {
    if (of === id) rows.push(table.row(index));
  });
  return where(rows, "event", event);
}

function neighbourCard(page: Page, title: string, rows: readonly Row[], total: number): Child {
  const nameOf = (row: Row) => (page.drawings.table("names") as Table).row(row.number("name"));
  const counted = rows[0]?.has("calls") ? "calls" : "samples";
  const lines = rows.map((row) => {
    const name = nameOf(row).text("function");
    const share = row.number("inclusive") / total;
    return h(
      "tr",
      "",
      h("td", "bar", row.has("inclusive") ? shareBar(share, percent(share)) : h("span", "faint", "recursive")),
      h("td", { className: "number", title: row.text("inclusive") }, row.readable("inclusive")),
      h("td", "number", row.readable(counted)),
      h(
        "td",
        { className: "name", title: name },
        link(shortName(name), { function: name }),
        inlinedMark(nameOf(row).value("inlined")),
      ),
    );
  });
  const headings = {
    Share: "bar",
    Cost: "number",
    [counted === "calls" ? "Calls" : "Samples"]: "number",
    Function: "name",
  };
  const head = Object.entries(headings).map(([text, className]) => h("th", className, text));
  const figures = ["inclusive", "samples", "calls"];
  const csv = () => [
    ["function", ...figures],
    ...rows.map((row) => [csvField(Kind.Text, nameOf(row).text("function")), ...figures.map((id) => row.text(id))]),
  ];
  if (!rows.length) return card(title, "", note("None."));
  const table = h("table", "", h("thead", "", h("tr", "", head)), h("tbody", "", lines));
  return card(title, csvButton(title.toLowerCase(), csv), h("div", "scroll short", table));
}

function describe(page: Page, row: Row): Child {
  const [name, event] = [row.text("function"), row.text("event")];
  const neighbours = neighboursOf(page, event, name);
  const total = where(page.drawings.rows("trees"), "event", event)[0]?.number("total");
  const amount = (id: string) => `${row.readable(`${id}_share`)} · ${row.readable(id)}`;
  const about = card(
    shortName(name),
    [
      page.drawings.table("nodes") && link("Flame graph", { view: "flame", search: name, zoom: undefined }),
      page.annotations.some((each) => each.fact("function") === name) && link("Code", { view: "code", function: name }),
    ],
    factList([
      shortName(name) !== name && ["Name", name],
      ["Self", amount("self")],
      row.has("inclusive") && ["Inclusive", amount("inclusive")],
      row.has("calls") && ["Calls", row.readable("calls")],
      ["Module", [row.text("module"), inlinedMark(row.value("inlined"))]],
      row.has("file") && ["File", row.text("file")],
    ]),
  );
  const isOfThread = row.has("thread");
  if (!row.has("inclusive") && !neighbours.length) return [about, note("Callers were not recorded.")];
  if (!neighbours.length && page.drawings.table("neighbours")?.omittedRows)
    return [about, note("Only costlier functions have their callers in this page. Use hotlens report --function.")];
  return [
    about,
    neighbourCard(
      page,
      isOfThread ? "Callers, in all threads" : "Callers",
      where(neighbours, "is_caller", "true"),
      total,
    ),
    neighbourCard(
      page,
      isOfThread ? "Callees, in all threads" : "Callees",
      where(neighbours, "is_caller", "false"),
      total,
    ),
  ];
}

function draw(page: Page): Child {
  const whole = page.report.table("functions") as Table;
  const events = distinct(whole.rows, "event");
  const event = chosenEvent(page, events);
  const trees = where(page.drawings.rows("trees"), "event", event).filter((row) => !row.value("inverted"));
  const choice = trees.length ? chooseThread(trees) : undefined;
  const thread = choice?.about.text("thread");
  const table = thread ? (page.drawings.table("thread_functions") as Table) : whole;
  const rows = where(thread ? where(table.rows, "thread", thread) : table.rows, "event", event);
  const title = thread ? `The costliest functions of ${thread}` : undefined;
  const picked = where(rows, "function", recall("function"))[0] ?? rows[0];
  const side = h("aside", "", describe(page, picked));
  const onPick = (row: Row) => {
    remember({ function: row.text("function") });
    fill(side, describe(page, row));
  };
  const tools = [picker("Event", events, event, (value) => go({ event: value })), choice?.tool];
  return [
    tools.some(Boolean) && toolbar(tools),
    h(
      "div",
      "split",
      h("div", "filled", tableCard(table, { title, key: whole.id, rows, length: 200, picked, onPick })),
      side,
    ),
  ];
}

export const functions: View = {
  id: "functions",
  title: "Functions",
  hasData: (page) => page.report.table("functions")?.column("self"),
  draw,
};
