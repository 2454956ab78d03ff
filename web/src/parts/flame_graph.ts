/** Draws a tree with its root at the top, each frame as wide as its cost. */
import { css, INK, type Rgb, themeColour } from "../colours";
import type { Child } from "../dom";
import { go, recallNumber } from "../state";
import { Pane } from "./pane";
import { hideTooltip, showTooltip } from "./tooltip";
import type { Tree } from "./tree";

const ROW = 19;
const MARGIN = 8;
const LEAST_WIDTH = 0.35;

interface FlameStyle {
  colour: (node: number) => Rgb;
  tooltip: (node: number) => Child;
  onSelect: (node: number) => void;
}

export class FlameGraph {
  readonly pane = new Pane("Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.", () => this.paint());
  private readonly zoomed: number;
  private selected: number;
  private matches?: (node: number) => boolean;
  private hasScrolled = false;

  constructor(
    private readonly tree: Tree,
    private readonly style: FlameStyle,
  ) {
    const zoomed = recallNumber("zoom", 0);
    this.selected = this.zoomed = zoomed in tree.depth ? zoomed : 0;
    style.onSelect(this.selected);
    const { canvas, element } = this.pane;
    canvas.onmousemove = (event) => {
      const node = this.nodeAt(event);
      canvas.style.cursor = node < 0 ? "" : "pointer";
      if (node < 0) hideTooltip();
      else showTooltip(event, style.tooltip(node));
    };
    canvas.onclick = (event) => this.zoom(this.nodeAt(event));
    element.onkeydown = (event) => this.press(event);
  }

  /** Returns the cost of the stacks that have a match. */
  search(text: string): number {
    const { tree } = this;
    this.matches = text ? tree.matcher(text) : undefined;
    this.pane.redraw();
    let cost = 0;
    for (let node = 1; this.matches && node < tree.count; ) {
      const isMatch = this.matches(node);
      cost += isMatch ? tree.inclusive[node] : 0;
      node = isMatch ? tree.end[node] : node + 1;
    }
    return cost;
  }

  private zoom(node: number): void {
    if (node >= 0) go({ zoom: node || undefined });
  }

  private get scale(): number {
    return (this.pane.width - 2 * MARGIN) / (this.tree.inclusive[this.zoomed] || 1);
  }

  private nodeAt(event: MouseEvent): number {
    const { tree } = this;
    const depth = Math.floor((event.offsetY + this.pane.top - MARGIN) / ROW);
    const cost = tree.offset[this.zoomed] + (event.offsetX - MARGIN) / this.scale;
    let node: number | undefined = this.zoomed;
    while (node > 0 && tree.depth[node] > depth) node = tree.parent[node];
    while (node !== undefined && tree.depth[node] < depth)
      node = tree.children(node).find((child) => cost < tree.offset[child] + tree.inclusive[child]);
    return node === undefined || depth < 0 ? -1 : node;
  }

  private press(event: KeyboardEvent): void {
    const { tree, selected } = this;
    const siblings = tree.depth[selected] > tree.depth[this.zoomed] ? tree.children(tree.parent[selected]) : [];
    const holdsZoomed = (node: number) => node <= this.zoomed && this.zoomed < tree.end[node];
    const children = tree.children(selected);
    const next = {
      ArrowUp: tree.parent[selected],
      ArrowDown: children.find(holdsZoomed) ?? children[0],
      ArrowLeft: siblings[siblings.indexOf(selected) - 1],
      ArrowRight: siblings[siblings.indexOf(selected) + 1],
    }[event.key];
    if (event.key === "Enter" || event.key === "Escape") this.zoom(event.key === "Enter" ? selected : 0);
    if (event.key.startsWith("Arrow")) event.preventDefault();
    if (next === undefined || next < 0) return;
    this.selected = next;
    this.style.onSelect(next);
    this.pane.reveal(tree.depth[next] * ROW, (tree.depth[next] + 2) * ROW);
    this.pane.redraw();
  }

  private paintFrame(node: number, left: number, width: number, opacity: number, outline: string): void {
    const { context, top, height } = this.pane;
    const y = MARGIN + this.tree.depth[node] * ROW - top;
    if (y < -ROW || y > height) return;
    const isDimmed = this.matches && !this.matches(node);
    context.globalAlpha = isDimmed ? 0.28 : opacity;
    context.fillStyle = css(this.style.colour(node));
    const [x, inner] =
      width > 3 ? [Math.round(left), Math.round(left + width) - Math.round(left) - 1] : [left, width * 0.8];
    context.fillRect(x, y, inner, ROW - 1);
    if (width > 28) {
      context.globalAlpha = isDimmed ? 0.55 : 1;
      context.fillStyle = isDimmed || opacity < 1 ? outline : INK;
      this.pane.label(this.tree.shortName(node), x + 4, y + ROW / 2, inner - 7);
    }
    context.globalAlpha = 1;
    if (node && node === this.selected) context.strokeRect(x + 0.5, y + 0.5, Math.max(inner - 1, 1), ROW - 2);
  }

  private paint(): void {
    const { tree, pane, zoomed, scale } = this;
    const isDrawn = (node: number) => tree.inclusive[node] * scale >= LEAST_WIDTH;
    let deepest = 0;
    for (let node = zoomed; node < tree.end[zoomed]; node = isDrawn(node) ? node + 1 : tree.end[node])
      deepest = Math.max(deepest, tree.depth[node]);
    pane.setContentHeight((deepest + 1) * ROW + 2 * MARGIN);
    if (!this.hasScrolled) pane.reveal((tree.depth[zoomed] - 3) * ROW, tree.depth[zoomed] * ROW + pane.height / 2);
    this.hasScrolled = true;

    const outline = themeColour("text");
    Object.assign(pane.context, { fillStyle: themeColour("card"), strokeStyle: outline });
    pane.context.fillRect(0, 0, pane.width, pane.height);
    for (let node = tree.parent[zoomed]; node >= 0; node = tree.parent[node])
      this.paintFrame(node, MARGIN, pane.width - 2 * MARGIN, 0.4, outline);
    for (let node = zoomed; node < tree.end[zoomed]; node = isDrawn(node) ? node + 1 : tree.end[node]) {
      const left = MARGIN + (tree.offset[node] - tree.offset[zoomed]) * scale;
      if (isDrawn(node)) this.paintFrame(node, left, tree.inclusive[node] * scale, 1, outline);
    }
  }
}
