import type { Page } from "../data";
import { button, type Child, factList, fill, h, searchBox, toolbar } from "../dom";
import { csvField, Kind, percent, plural } from "../format";
import { csvButton, inlinedMark, shareBar } from "../parts/table";
import { chooseTree, functionLinks, type Tree } from "../parts/tree";
import { recall, remember } from "../state";
import { flame } from "./flame";
import type { View } from "./view";

const OPEN_SHARE = 0.1;
const OPEN_ROWS = 40;
const MORE_ROWS = 400;

class Outline {
  readonly body = h("tbody");
  readonly details = h("div", { className: "details", role: "status" });
  readonly more = h("footer");
  private readonly open = new Set<number>([0]);
  private shown: number[] = [];
  private selected = 1;
  private length = MORE_ROWS;
  private matches?: (node: number) => boolean;
  /** While searching: the nodes on a path to a match. */
  private leadsToMatch?: Uint8Array;

  constructor(
    private readonly page: Page,
    private readonly tree: Tree,
  ) {
    const opensAtFirst = (node: number) =>
      !tree.about.value("inverted") && tree.share(tree.inclusive[node]) >= OPEN_SHARE;
    for (let node = 1; node < tree.count && this.open.size < OPEN_ROWS; node++)
      if (opensAtFirst(node)) this.open.add(node);
  }

  search(text: string): void {
    const { tree } = this;
    this.matches = text ? tree.matcher(text) : undefined;
    const leads = new Uint8Array(tree.count);
    for (let node = 1; this.matches && node < tree.count; node = this.matches(node) ? tree.end[node] : node + 1) {
      if (!this.matches(node)) continue;
      leads.fill(1, node, tree.end[node]);
      for (let above = tree.parent[node]; above > 0 && !leads[above]; above = tree.parent[above]) {
        leads[above] = 1;
        this.open.add(above);
      }
    }
    this.leadsToMatch = text ? leads : undefined;
    remember({ search: text });
    this.draw();
  }

  press(event: KeyboardEvent): void {
    const { tree, selected, shown } = this;
    const isOpen = this.open.has(selected) && tree.end[selected] > selected + 1;
    if (event.key === "Enter" || event.key === (isOpen ? "ArrowLeft" : "ArrowRight")) this.toggle(selected);
    else if (event.key === "ArrowLeft") this.select(tree.parent[selected] || selected);
    else if (event.key === "ArrowUp") this.select(shown[shown.indexOf(selected) - 1] ?? selected);
    else if (event.key.startsWith("Arrow")) this.select(shown[shown.indexOf(selected) + 1] ?? selected);
    else return;
    event.preventDefault();
    this.body.children[this.shown.indexOf(this.selected)]?.scrollIntoView({ block: "nearest" });
  }

  /** A chain of only children opens at once. */
  private toggle(node: number): void {
    if (!this.open.delete(node)) {
      this.open.add(node);
      for (let at = node; this.tree.children(at).length === 1; at++) this.open.add(at + 1);
    }
    this.selected = node;
    this.draw();
  }

  private select(node: number): void {
    const { tree } = this;
    this.selected = node;
    for (const [i, line] of [...this.body.children].entries()) line.ariaSelected = String(this.shown[i] === node);
    const name = tree.name(node);
    fill(this.details, h("strong", "", name), factList(tree.facts(node), "inline"), functionLinks(this.page, name));
  }

  private line(node: number): HTMLElement {
    const { tree } = this;
    const self = tree.row(node).number("self");
    const share = tree.share(tree.inclusive[node]);
    const isLeaf = tree.end[node] === node + 1;
    const twisty = h("span", { className: "twisty", style: `margin-left:${(tree.depth[node] - 1) * 11}px` });
    twisty.append(isLeaf ? "" : this.open.has(node) ? "▾" : "▸");
    twisty.onclick = () => this.toggle(node);
    const name = h(this.matches?.(node) ? "mark" : "span", { title: tree.name(node) }, tree.shortName(node));
    return h(
      "tr",
      {
        ariaLevel: String(tree.depth[node]),
        ariaExpanded: isLeaf ? null : String(this.open.has(node)),
        onclick: () => this.select(node),
        ondblclick: () => this.toggle(node),
      },
      h("td", "bar", shareBar(share, percent(share))),
      h("td", "number", tree.cost(tree.inclusive[node])),
      h("td", self ? "number" : "number faint", self ? tree.cost(self) : "–"),
      h("td", "name", twisty, name, inlinedMark(tree.nameRow(node)?.value("inlined"))),
      h("td", "path", tree.nameRow(node)?.text("module")),
    );
  }

  private draw(): void {
    const { tree } = this;
    const visible = [];
    for (let node = 1; node < tree.count; ) {
      const isWanted = this.leadsToMatch?.[node] ?? true;
      if (isWanted) visible.push(node);
      node = isWanted && this.open.has(node) ? node + 1 : tree.end[node];
    }
    this.shown = visible.slice(0, this.length);
    fill(
      this.body,
      this.shown.map((node) => this.line(node)),
    );
    const showMore = () => {
      this.length += MORE_ROWS;
      this.draw();
    };
    const left = visible.length - this.length;
    fill(this.more, left > 0 && [plural(left, "more row"), button("Show more", showMore)]);
    this.select(this.selected);
  }
}

function csvOf(tree: Tree): string[][] {
  const rows = Array.from({ length: tree.count - 1 }, (_, i) => [
    ...["depth", "inclusive", "self", "samples"].map((id) => tree.row(i + 1).text(id)),
    ...["function", "module"].map((id) => csvField(Kind.Text, tree.nameRow(i + 1)?.text(id) ?? "")),
  ]);
  return [["depth", "inclusive", "self", "samples", "function", "module"], ...rows];
}

function draw(page: Page): Child {
  const { tree, tools, notes } = chooseTree(page);
  const outline = new Outline(page, tree);
  outline.search(recall("search"));
  const headings = { Total: "bar", Cost: "number", Self: "number", Function: "name", Module: "path" };
  const head = Object.entries(headings).map(([text, className]) => h("th", className, text));
  const grid = h("table", { role: "treegrid", id: "tree", tabIndex: 0, onkeydown: (event) => outline.press(event) });
  return [
    toolbar(
      tools,
      searchBox("Search", recall("search"), (text) => outline.search(text)),
      csvButton("call_tree", () => csvOf(tree)),
    ),
    notes,
    h("div", "outline", fill(grid, h("thead", "", h("tr", "", head)), outline.body), outline.more),
    outline.details,
  ];
}

export const callTree: View = { id: "tree", title: "Call tree", hasData: flame.hasData, draw };
