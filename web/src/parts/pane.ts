/** A canvas that fills its place and scrolls over taller content, of which it only ever holds what is in sight. */
import { h, onLeave } from "../dom";
import { hideTooltip } from "./tooltip";

const FONT = '11.5px Inter, system-ui, "Noto Sans", sans-serif';
const LEAST_LABEL_WIDTH = 22;

export class Pane {
  readonly canvas = h("canvas");
  readonly element: HTMLElement;
  readonly context = this.canvas.getContext("2d", { alpha: false }) as CanvasRenderingContext2D;
  width = 0;
  height = 0;
  private readonly content = h("div", "", this.canvas);
  private readonly textWidths = new Map<string, number>();
  private request = 0;

  constructor(
    label: string,
    private readonly paint: () => void,
  ) {
    this.element = h("div", { className: "pane", id: "pane", tabIndex: 0, role: "application", ariaLabel: label });
    this.element.append(this.content);
    this.element.onscroll = () => this.redraw();
    this.canvas.onmouseleave = hideTooltip;
    const observer = new ResizeObserver(() => this.resize());
    observer.observe(this.element, { box: "border-box" });
    onLeave(() => {
      observer.disconnect();
      cancelAnimationFrame(this.request);
    });
  }

  get top(): number {
    return this.element.scrollTop;
  }

  setContentHeight(height: number): void {
    this.content.style.height = `${height}px`;
  }

  /** Scrolls no further than it must. */
  reveal(top: number, bottom: number): void {
    this.element.scrollTop = Math.min(top, Math.max(this.top, bottom - this.height));
  }

  redraw(): void {
    this.request ||= requestAnimationFrame(() => {
      this.request = 0;
      if (this.width) this.paint();
    });
  }

  /** Writes as much of `text` as fits. A name first loses its outer scopes. */
  label(text: string, x: number, y: number, room: number): void {
    if (room < LEAST_LABEL_WIDTH) return;
    let width = this.textWidths.get(text);
    if (width === undefined) {
      width = this.context.measureText(text).width;
      this.textWidths.set(text, width);
    }
    const scopeEnd = text.indexOf("::");
    if (width > room && scopeEnd > 0) {
      this.label(text.slice(scopeEnd + 2), x, y, room);
      return;
    }
    const length = Math.floor((text.length * (room - 11)) / width);
    this.context.fillText(width <= room ? text : `${text.slice(0, length)}…`, x, y, room);
  }

  private resize(): void {
    this.width = this.element.clientWidth;
    this.height = this.element.clientHeight;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    this.canvas.style.cssText = `width:${this.width}px;height:${this.height}px`;
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = FONT;
    this.context.textRendering = "optimizeSpeed"; // No ligatures: 0x1 is no product.
    this.context.textBaseline = "middle";
    this.context.imageSmoothingEnabled = false;
    if (this.width) this.paint();
  }
}
