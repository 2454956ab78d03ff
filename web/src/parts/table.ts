/** Any table: sorted by a click, searched, and saved as CSV. */
import { type Column, type Row, type Table, where } from "../data";
import { button, type Child, card, fill, h, note, picker, searchBox } from "../dom";
import { csvField, Kind, plural, shortName, withCommas } from "../format";
import { go, recall, recallChoice, remember } from "../state";

const SEARCHED_ROWS = 12;
const SHORT_NAME = 30;
const LONG_NAME = 60;
const MORE_ROWS = 200;

/** What a view works out for a row from its choices, such as a link. */
interface ExtraColumn {
  heading: string;
  cell: (row: Row) => Child;
}

export interface TableOptions {
  title?: string;
  /** Under which its order and filter are remembered, if not its id. */
  key?: string;
  /** Without them, the table offers its groups, such as events, to choose from. */
  rows?: readonly Row[];
  /** By default those that have a heading. */
  columns?: readonly string[];
  headings?: Readonly<Record<string, string>>;
  cells?: Readonly<Record<string, (row: Row) => Child>>;
  extra?: ExtraColumn;
  /** How many rows are shown at first. */
  length?: number;
  onPick?: (row: Row) => void;
  picked?: Row;
  tools?: Child;
  above?: Child;
  /** It is one of several cards of a table, whose view tells of the rows that were left out. */
  isPart?: boolean;
}

export function csvButton(name: string, lines: () => readonly (readonly string[])[]): HTMLElement {
  const save = () => {
    const text = lines().map((fields) => `${fields.join(",")}\n`);
    const href = URL.createObjectURL(new Blob(text, { type: "text/csv" }));
    h("a", { href, download: `${name}.csv` }).click();
    URL.revokeObjectURL(href);
  };
  return button("CSV", save, "Save every row and column as CSV");
}

export function csvLines(table: Table, rows: readonly Row[]): string[][] {
  return [
    table.columns.map((column) => csvField(Kind.Text, column.id)),
    ...rows.map(({ index }) => table.columns.map((column) => csvField(column.kinds[index], column.value(index)))),
  ];
}

export function shareBar(share: number, text: string): HTMLElement {
  const width = Math.max(0, Math.min(share, 1)) * 100;
  return h("span", "share", h("span", "", text), h("span", "track", h("i", { style: `width:${width || 0}%` })));
}

export function inlinedMark(isInlined: unknown): Child {
  return isInlined === true && h("small", "mark", "inlined");
}

const MARKS: Readonly<Record<string, string>> = {
  healthy: "✓",
  warning: "▲",
  severe: "●",
  better: "▼",
  worse: "▲",
  lower: "▼",
  higher: "▲",
  same: "=",
  unclear: "?",
};

export function badge(verdict: string): Child {
  return h("span", `badge ${verdict}`, verdict === "info" ? "note" : `${MARKS[verdict] ?? ""} ${verdict}`);
}

function cellContent(row: Row, column: Column, isIndented: boolean): Child {
  const text = row.readable(column.id);
  if (!row.has(column.id)) return h("span", "faint", text);
  if (column.role === "bar") return shareBar(row.number(column.id), text);
  if (column.id === "verdict") return badge(text);
  if (column.role !== "name") return text;
  const shown = text.length > LONG_NAME ? shortName(text) : text;
  const depth = isIndented ? row.table.columns.find(({ role }) => role === "indent")?.numbers[row.index] : 0;
  return [
    h("span", { style: `margin-left:${Math.min(depth || 0, 24) * 14}px` }, shown),
    inlinedMark(row.value("inlined")),
  ];
}

function compareRows(column: Column, direction: number): (a: Row, b: Row) => number {
  const collator = new Intl.Collator("en", { numeric: true });
  return (a, b) => {
    const [x, y] = [column.value(a.index), column.value(b.index)];
    if (x === null || y === null) return Number(x === null) - Number(y === null);
    const isText = column.kinds[a.index] === Kind.Text;
    return direction * (isText ? collator.compare(String(x), String(y)) : Number(x) - Number(y));
  };
}

class TableView {
  readonly body = h("div", "scroll");
  readonly footer = h("footer");
  private length: number;
  private picked?: Row;

  constructor(
    private readonly table: Table,
    private readonly allRows: readonly Row[],
    private readonly options: TableOptions,
  ) {
    this.length = options.length ?? 15;
    this.picked = options.picked;
    this.draw();
  }

  key(setting: string): string {
    return `${this.options.key ?? this.table.id}.${setting}`;
  }

  change(setting: string, value: string): void {
    remember({ [this.key(setting)]: value });
    this.draw();
  }

  /** As searched and sorted. */
  rows(): readonly Row[] {
    const wanted = this.allRows.length > SEARCHED_ROWS ? recall(this.key("find")).toLowerCase() : "";
    const searched = this.table.columns.filter(({ role }) => role !== "group");
    const has = (row: Row, column: Column) =>
      [Kind.Text, Kind.Address, Kind.Integer].includes(column.kinds[row.index]) &&
      String(column.value(row.index)).toLowerCase().includes(wanted);
    const rows = wanted ? this.allRows.filter((row) => searched.some((column) => has(row, column))) : this.allRows;
    const order = recall(this.key("sort"));
    const column = this.table.column(order.replace(/^-/, ""));
    return column ? [...rows].sort(compareRows(column, order.startsWith("-") ? -1 : 1)) : rows;
  }

  private columns(wantsAll: boolean): Column[] {
    const { table, options } = this;
    const usual = options.columns
      ? options.columns.flatMap((id) => table.column(id) ?? [])
      : table.columns.filter(({ heading }) => heading);
    return (wantsAll || !usual.length ? table.columns : usual).filter(({ kinds }) =>
      this.allRows.some(({ index }) => kinds[index] !== Kind.Null),
    );
  }

  private classOf(column: Column): string {
    const first = this.allRows.find((row) => row.has(column.id));
    const kind = first?.kind(column.id);
    if (kind === Kind.Text) return column.role === "group" || !column.role ? "text" : column.role;
    return column.role === "bar" ? "bar" : "number";
  }

  private heading(column: Column, className: string, wantsAll: boolean): HTMLElement {
    const order = recall(this.key("sort"));
    const isNumber = className === "number" || className === "bar";
    const orders = isNumber ? [`-${column.id}`, column.id, ""] : [column.id, `-${column.id}`, ""];
    const ariaSort = order === column.id ? "ascending" : order === `-${column.id}` ? "descending" : "none";
    const text = wantsAll ? column.id : (this.options.headings?.[column.id] ?? (column.heading || column.id));
    const sort = button(text, () => {
      this.change("sort", orders[(orders.indexOf(order) + 1) % orders.length]);
      [...this.body.querySelectorAll<HTMLElement>("th button")].find(({ title }) => title === column.id)?.focus();
    });
    sort.title = column.id;
    return h("th", { className, ariaSort, scope: "col" }, sort);
  }

  private makePickable(line: HTMLElement, row: Row, onPick: (row: Row) => void): void {
    line.tabIndex = 0;
    line.ariaSelected = String(row === this.picked);
    line.onclick = () => {
      this.picked = row;
      for (const other of this.body.querySelectorAll("tbody tr")) other.ariaSelected = String(other === line);
      onPick(row);
    };
    line.onkeydown = (event) => {
      const next = { ArrowDown: line.nextElementSibling, ArrowUp: line.previousElementSibling }[event.key];
      if (next instanceof HTMLElement) next.focus();
      else if (event.key === "Enter" && event.target === line) line.click();
      else return;
      event.preventDefault();
    };
  }

  private draw(): void {
    const { options } = this;
    const rows = this.rows();
    const wantsAll = recall(this.key("columns")) === "all";
    const columns = this.columns(wantsAll);
    const classes = columns.map((column) => this.classOf(column));
    const lines = rows.slice(0, this.length).map((row) => {
      const cells = columns.map((column, i) => {
        const content = options.cells?.[column.id]?.(row) ?? cellContent(row, column, rows === this.allRows);
        return h("td", { className: classes[i], title: row.text(column.id) }, content);
      });
      const line = h("tr", "", cells, options.extra && h("td", "text", options.extra.cell(row)));
      if (options.onPick) this.makePickable(line, row, options.onPick);
      return line;
    });
    const headings = columns.map((column, i) => this.heading(column, classes[i], wantsAll));
    const head = h("tr", "", headings, options.extra && h("th", "text", options.extra.heading));
    const isLong = (row: Row) =>
      columns.some(({ id, role }) => role === "prose" || (role === "name" && row.text(id).length > SHORT_NAME));
    fill(
      this.body,
      h("table", rows.slice(0, this.length).some(isLong) ? "" : "compact", h("thead", "", head), h("tbody", "", lines)),
    );
    this.drawFooter(rows.length, wantsAll);
  }

  private drawFooter(count: number, wantsAll: boolean): void {
    const showMore = () => {
      this.length += MORE_ROWS;
      this.draw();
    };
    const hasHidden = wantsAll || this.columns(true).length > this.columns(false).length;
    fill(
      this.footer,
      count > this.length ? `${withCommas(this.length)} of ${plural(count, "row")}` : plural(count, "row"),
      count > this.length && button("Show more", showMore),
      hasHidden &&
        button(wantsAll ? "Fewer columns" : "All columns", () => this.change("columns", wantsAll ? "" : "all")),
    );
  }
}

export function omittedNote({ omittedRows }: Table): Child {
  return omittedRows > 0 && note(`${plural(omittedRows, "further row")} did not go into this page.`);
}

export function tableCard(table: Table | undefined, options: TableOptions = {}): HTMLElement | undefined {
  if (!table || options.rows?.length === 0) return undefined;
  const group = options.rows ? undefined : table.columns.find(({ role }) => role === "group");
  const groups = group ? [...new Set(table.rows.map((row) => row.text(group.id)))] : [];
  const chosen = group ? recallChoice(group.id, groups) : "";
  const rows = options.rows ?? (group && groups.length > 1 ? where(table.rows, group.id, chosen) : table.rows);
  const view = new TableView(table, rows, options);
  const element = card(
    options.title ?? table.title,
    [
      options.tools,
      group && picker(group.id, groups, chosen, (value) => go({ [group.id]: value })),
      rows.length > SEARCHED_ROWS && searchBox("Filter", recall(view.key("find")), (text) => view.change("find", text)),
      csvButton(table.id, () => csvLines(table, view.rows())),
    ],
    options.above,
    view.body,
    view.footer,
    !options.isPart && omittedNote(table),
  );
  element.dataset.table = table.id;
  return element;
}
