import { css, hashOf, mix, type Rgb, themed } from "../colours";
import type { Page } from "../data";
import { button, type Child, type Fact, factList, fill, h, searchBox, toolbar } from "../dom";
import { percent } from "../format";
import { legend } from "../parts/charts";
import { FlameGraph } from "../parts/flame_graph";
import { chooseTree, functionLinks, type Tree, type TreeChoice } from "../parts/tree";
import { go, recall, remember } from "../state";
import type { View } from "./view";

/** The two ends of each layer's shades; src/render/svg.c has the same. */
const LAYERS: Readonly<Record<string, readonly [Rgb, Rgb]>> = {
  application: [
    [248, 170, 90],
    [252, 214, 130],
  ],
  library: [
    [128, 176, 240],
    [176, 214, 248],
  ],
  kernel: [
    [104, 196, 176],
    [164, 222, 200],
  ],
  generated: [
    [200, 160, 228],
    [228, 194, 240],
  ],
  unknown: [
    [190, 195, 203],
    [212, 216, 222],
  ],
};

export interface Colouring {
  colour: (node: number) => Rgb;
  key: readonly { label: string; colour: string }[];
  facts: (node: number) => (Fact | false)[];
}

function byLayer(tree: Tree): Colouring {
  const known = new Map<number, Rgb>();
  const layers = new Set<string>();
  for (let node = 0; node < tree.count; node++) {
    if (known.has(tree.nameId(node))) continue;
    const layer = tree.nameRow(node)?.text("layer") ?? "";
    layers.add(layer);
    known.set(tree.nameId(node), themed(mix(...(LAYERS[layer] ?? LAYERS.unknown), hashOf(tree.name(node)))));
  }
  return {
    colour: (node) => known.get(tree.nameId(node)) as Rgb,
    key: Object.entries(LAYERS)
      .filter(([label]) => layers.has(label))
      .map(([label, shades]) => ({ label, colour: css(themed(mix(...shades, 0.4))) })),
    facts: (node) => tree.facts(node),
  };
}

export function drawFlame(page: Page, { tree, tools, notes }: TreeChoice, { colour, key, facts }: Colouring): Child {
  const details = h("div", { className: "details", role: "status" });
  const title = (node: number) => h("strong", { title: tree.name(node) }, tree.name(node));
  const graph = new FlameGraph(tree, {
    colour,
    tooltip: (node) => [title(node), factList(facts(node))],
    onSelect: (node) =>
      fill(details, title(node), factList(facts(node), "inline"), node > 0 && functionLinks(page, tree.name(node))),
  });
  const matched = h("output", "faint");
  const search = (text: string) => {
    const share = percent(tree.share(graph.search(text)));
    matched.value = text ? `${tree.about.has("merged_below") ? "at least " : ""}${share} matched` : "";
    remember({ search: text });
  };
  search(recall("search"));
  const zoomOut = recall("zoom") && button("Reset zoom", () => go({ zoom: undefined }), "Escape");
  const find = searchBox("Search", recall("search"), search);
  return [toolbar(tools, find, matched, zoomOut, legend(key)), notes, graph.pane.element, details];
}

export const flame: View = {
  id: "flame",
  title: "Flame graph",
  hasData: (page) => page.drawings.table("nodes")?.column("inclusive"),
  draw: (page) => {
    const choice = chooseTree(page);
    return drawFlame(page, choice, byLayer(choice.tree));
  },
};
