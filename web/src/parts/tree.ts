/** One of the call trees that the page was given, and the choice among them. Node 0 is the root above all stacks. */
import { distinct, type Page, type Row, type Table, where } from "../data";
import { type Child, type Fact, link, note, picker, tickBox } from "../dom";
import { Kind, percent, readable, shortName, withCommas } from "../format";
import { go, recall, recallChoice } from "../state";

export class Tree {
  readonly count: number;
  readonly depth: Float64Array;
  readonly inclusive: Float64Array;
  readonly parent: Int32Array;
  /** The node after all that a node holds, since they are in depth-first order. */
  readonly end: Int32Array;
  /** The cost of all that lies to the left. */
  readonly offset: Float64Array;
  private readonly nameIds: Float64Array;
  private readonly shortNames = new Map<number, string>();

  constructor(
    readonly about: Row,
    private readonly nodes: Table,
    private readonly names: Table,
    widthColumn = "inclusive",
  ) {
    this.count = about.number("count") + 1;
    this.depth = this.columnWithRoot("depth", -1).map((depth) => depth + 1);
    this.inclusive = this.columnWithRoot(widthColumn, about.number("total"));
    this.nameIds = this.columnWithRoot("name", -1);
    this.parent = new Int32Array(this.count).fill(-1);
    this.end = new Int32Array(this.count).fill(this.count);
    this.offset = new Float64Array(this.count);
    for (let node = 1; node < this.count; node++) {
      let above = node - 1;
      let offset = this.offset[above];
      for (; this.depth[above] >= this.depth[node]; above = this.parent[above]) {
        this.end[above] = node;
        offset = this.offset[above] + this.inclusive[above];
      }
      this.parent[node] = above;
      this.offset[node] = offset;
    }
  }

  private columnWithRoot(id: string, root: number): Float64Array {
    const first = this.about.number("first");
    const values = new Float64Array(this.count).fill(root, 0, 1);
    values.set(this.nodes.numbers(id).subarray(first, first + this.count - 1), 1);
    return values;
  }

  nameId(node: number): number {
    return this.nameIds[node];
  }

  /** Its function, module and layer. */
  nameRow(node: number): Row | undefined {
    return node ? this.names.row(this.nameIds[node]) : undefined;
  }

  row(node: number): Row {
    return node ? this.nodes.row(this.about.number("first") + node - 1) : this.about;
  }

  name(node: number): string {
    return this.nameRow(node)?.text("function") ?? (this.about.text("thread") || "all");
  }

  shortName(node: number): string {
    const short = this.shortNames.get(this.nameIds[node]) ?? shortName(this.name(node));
    this.shortNames.set(this.nameIds[node], short);
    return short;
  }

  children(node: number): number[] {
    const children = [];
    for (let child = node + 1; child < this.end[node]; child = this.end[child]) children.push(child);
    return children;
  }

  share(cost: number): number {
    return cost / this.inclusive[0] || 0;
  }

  cost(cost: number): string {
    return readable(this.about.kind("total"), cost);
  }

  /** Whether a node's function or module has the text in its name. */
  matcher(text: string): (node: number) => boolean {
    const wanted = text.toLowerCase();
    const known = new Uint8Array(this.names.rowCount);
    return (node) => {
      if (!node) return false;
      const has = (id: string) => this.nameRow(node)?.text(id).toLowerCase().includes(wanted);
      known[this.nameIds[node]] ||= has("function") || has("module") ? 2 : 1;
      return known[this.nameIds[node]] === 2;
    };
  }

  facts(node: number): (Fact | false)[] {
    const row = this.row(node);
    const amount = (cost: number) => `${percent(this.share(cost))} · ${this.cost(cost)}`;
    const name = this.nameRow(node);
    return [
      ["Total", amount(this.inclusive[node])],
      row.has("self") && !this.about.value("inverted") && ["Self", amount(row.number("self"))],
      row.kind("samples") === Kind.Count && ["Samples", withCommas(row.number("samples"))],
      name?.has("module") === true && ["Module", name.text("module") + (name.value("inlined") ? ", inlined" : "")],
    ];
  }
}

export function functionLinks(page: Page, name: string): Child {
  return [
    page.report.table("functions") && link("Callers and callees", { view: "functions", function: name }),
    page.annotations.some((each) => each.fact("function") === name) && link("Code", { view: "code", function: name }),
  ];
}

/** The remembered one, or else the first with a fair part of the samples, which is the one that findings are about. */
export function chosenEvent(page: Page, events: readonly string[]): string {
  const rows = page.report.rows("events");
  const most = Math.max(...rows.map((row) => row.number("samples") || 0));
  const main = rows.find((row) => events.includes(row.text("event")) && (row.number("samples") || 0) * 4 >= most);
  return recallChoice("event", events, main?.text("event"));
}

export function mergedNote(tree: Tree): Child {
  const least = tree.about.number("merged_below");
  const share = Number((100 * tree.share(least)).toPrecision(1));
  return (
    least > 0 &&
    note(`Paths that cost under ${tree.cost(least)} (${share}%) are merged into the frame above. The tables are exact.`)
  );
}

export interface TreeChoice {
  tree: Tree;
  tools: Child;
  notes: Child;
}

/** Of one event's trees, the remembered thread's or else that of all threads, and a list to choose another from. */
export function chooseThread(candidates: readonly Row[]): { about: Row; tool: Child } {
  const about = where(candidates, "thread", recall("thread"))[0] ?? candidates[0];
  const threads = candidates.map((row) => {
    const share = percent(row.number("total") / candidates[0].number("total"));
    return [row.text("thread"), row.has("thread") ? `${row.text("thread")} (${share})` : "All threads"] as const;
  });
  return { about, tool: picker("Thread", threads, about.text("thread"), (thread) => go({ thread, zoom: undefined })) };
}

export function chooseTree(page: Page): TreeChoice {
  const all = page.drawings.rows("trees");
  const events = distinct(all, "event");
  const event = chosenEvent(page, events);
  const isInverted = recall("invert") === "1" && all.some((row) => row.value("inverted"));
  const candidates = where(all, "event", event).filter((row) => row.value("inverted") === isInverted);
  const { about, tool } = chooseThread(candidates);
  const change = (key: string, value: string) => go({ [key]: value, zoom: undefined });
  const tree = new Tree(about, page.drawings.table("nodes") as Table, page.drawings.table("names") as Table);
  return {
    tree,
    tools: [
      picker("Event", events, event, (value) => change("event", value)),
      tool,
      all.some((row) => row.value("inverted")) &&
        tickBox("Invert", isInverted, (is) => change("invert", is ? "1" : "")),
    ],
    notes: [
      about.value("estimate") === true &&
        note("These stacks are an estimate from call arcs. Each function's own cost is exact."),
      mergedNote(tree),
    ],
  };
}
