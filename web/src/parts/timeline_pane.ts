/** Zooming, panning and choosing on the timeline. */
import { type Child, factList, h, onLeave } from "../dom";
import { duration } from "../format";
import { recall, recallNumber, remember } from "../state";
import { Pane } from "./pane";
import {
  type Band,
  type Choice,
  HEADING_HEIGHT,
  NAMES_WIDTH,
  Painter,
  RULER_HEIGHT,
  type Scene,
  TRACK_PADDING,
} from "./timeline_painter";
import { hideTooltip, showTooltip } from "./tooltip";
import type { Slices, Track } from "./tracks";

const LEAST_SPAN_NS = 50;
const OPEN_TRACKS = 60;
const LABEL = "Timeline. W and S zoom, A and D pan, arrow keys choose a slice, Enter zooms to it, Escape shows all.";

export class TimelinePane {
  readonly pane = new Pane(LABEL, () => this.painter.paint(this.scene));
  private readonly painter: Painter;
  private readonly scene: Scene = { bands: [], from: 0, to: 1 };
  private readonly openGroups = new Set<string>();
  private wanted = "";
  private timer = 0;
  /** Going up or down keeps to it. */
  private chosenTime = 0;

  constructor(
    private readonly slices: Slices,
    private readonly onChoose: (content: Child) => void,
    private readonly onRange: (text: string) => void,
  ) {
    this.painter = new Painter(this.pane, slices);
    // In a large trace, the details of CPUs and the many gauges would push the threads out of sight.
    const isCrowded = slices.tracks.length > OPEN_TRACKS;
    const main = slices.tracks.filter(({ kind }) => !isCrowded || !["idle", "irq", "gauge"].includes(kind));
    for (const track of main.slice(0, OPEN_TRACKS)) this.openGroups.add(track.group);
    this.show(recallNumber("from", slices.start), recallNumber("to", slices.end));
    const { canvas, element } = this.pane;
    canvas.onpointerdown = (event) => event.button === 0 && this.drag(event);
    canvas.onmousemove = (event) => this.hover(event);
    canvas.ondblclick = () => this.zoomToChosen();
    canvas.addEventListener("wheel", (event) => this.turn(event), { passive: false });
    element.onkeydown = (event) => this.press(event);
    onLeave(() => clearTimeout(this.timer));
  }

  filter(text: string): void {
    this.wanted = text.toLowerCase();
    const has = (track: Track) => `${track.group} ${track.name}`.toLowerCase().includes(this.wanted);
    const bands: Band[] = [];
    let top = RULER_HEIGHT;
    const add = (band: Omit<Band, "top">) => {
      bands.push({ ...band, top });
      top += band.height;
    };
    for (const track of this.slices.tracks.filter(has)) {
      const { group } = track;
      const isOpen = Boolean(text) || this.openGroups.has(group);
      if (bands[bands.length - 1]?.group !== group) add({ group, isOpen, height: HEADING_HEIGHT });
      if (isOpen) add({ group, track, height: track.lanes.length * track.laneHeight + 2 * TRACK_PADDING - 1 });
    }
    const { chosen } = this.scene;
    const band = bands.find(({ group, track }) => group === chosen?.band.group && track === chosen.band.track);
    Object.assign(this.scene, { bands, chosen: band && { ...chosen, band } });
    this.pane.setContentHeight(top + HEADING_HEIGHT);
    this.pane.redraw();
  }

  /** Chooses the slice that a link names, as "kind:cpu or tid:start". */
  followLink(): void {
    const [kind, id, start] = recall("slice").split(":");
    const track = this.slices.tracks.find(
      (each) => each.kind === kind && [each.row.text("cpu"), each.row.text("tid")].includes(id),
    );
    if (!track) return;
    this.openGroups.add(track.group);
    this.filter(this.wanted);
    const band = this.scene.bands.find((each) => each.track === track);
    if (band)
      requestAnimationFrame(() => requestAnimationFrame(() => this.choose(this.nearest(band, 0, Number(start)))));
  }

  zoom(factor: number, around = (this.scene.from + this.scene.to) / 2): void {
    const { from, to } = this.scene;
    const held = Math.max(factor, LEAST_SPAN_NS / (to - from));
    this.show(around - (around - from) * held, around + (to - around) * held);
  }

  showAll(): void {
    this.show(this.slices.start, this.slices.end);
  }

  private show(from: number, to: number): void {
    const { start, end } = this.slices;
    const span = Math.max(Math.min(to - from, end - start), LEAST_SPAN_NS);
    this.scene.from = Math.max(start, Math.min(from, end - span));
    this.scene.to = this.scene.from + span;
    this.onRange(`${duration(span)} of ${duration(end - start)}`);
    this.pane.redraw();
    // Browsers limit how often the URL may change.
    clearTimeout(this.timer);
    const range = span < end - start ? [this.scene.from, this.scene.to].map(Math.round) : [];
    this.timer = setTimeout(() => remember({ from: range[0], to: range[1] }), 150);
  }

  private pan(pixels: number): void {
    const ns = pixels * this.nsPerPixel;
    this.show(this.scene.from + ns, this.scene.to + ns);
  }

  private get nsPerPixel(): number {
    return (this.scene.to - this.scene.from) / this.painter.width;
  }

  private timeAt(event: MouseEvent): number {
    return this.scene.from + Math.max(event.offsetX - NAMES_WIDTH, 0) * this.nsPerPixel;
  }

  private nearest(band: Band, lane: number, time: number): Choice {
    const { slices } = this;
    const { first, end } = band.track?.lanes[lane] ?? { first: 0, end: 0 };
    if (first === end) return { band, lane, slice: -1 };
    const after = Math.min(slices.firstAfter(time, first, end), end - 1);
    const isEarlierNearer = after > first && time - slices.endOf(after - 1) < slices.starts[after] - time;
    return { band, lane, slice: isEarlierNearer ? after - 1 : after };
  }

  private choiceAt(event: MouseEvent): Choice | undefined {
    const y = event.offsetY + this.pane.top;
    const band = this.scene.bands.find(({ top, height }) => top <= y && y < top + height);
    if (!band || event.offsetY < RULER_HEIGHT) return undefined;
    if (!band.track) return { band, lane: 0, slice: -1 };
    const lane = Math.min(
      Math.floor(Math.max(y - band.top - TRACK_PADDING, 0) / band.track.laneHeight),
      band.track.lanes.length - 1,
    );
    const time = this.timeAt(event);
    const choice = this.nearest(band, lane, time);
    const distance = Math.max(this.slices.starts[choice.slice] - time, time - this.slices.endOf(choice.slice));
    return event.offsetX >= NAMES_WIDTH && distance < 3 * this.nsPerPixel ? choice : undefined;
  }

  private describe({ band: { track }, slice }: Choice, className: string): Child {
    return (
      track &&
      slice >= 0 && [h("strong", "", track.text(this.slices.values[slice])), factList(track.facts(slice), className)]
    );
  }

  private choose(choice: Choice | undefined): void {
    this.scene.chosen = choice;
    this.onChoose(choice && this.describe(choice, "inline"));
    if (choice) {
      this.chosenTime = this.slices.starts[choice.slice] + this.slices.lengths[choice.slice] / 2 || 0;
      const top = choice.band.top + choice.lane * (choice.band.track?.laneHeight ?? 0);
      this.pane.reveal(top - RULER_HEIGHT - HEADING_HEIGHT, top + 3 * HEADING_HEIGHT);
    }
    this.pane.redraw();
  }

  private zoomToChosen(): void {
    const slice = this.scene.chosen?.slice ?? -1;
    const margin = this.slices.lengths[slice] / 2;
    if (slice >= 0) this.show(this.slices.starts[slice] - margin, this.slices.endOf(slice) + margin);
  }

  private toggle(group: string): void {
    if (!this.openGroups.delete(group)) this.openGroups.add(group);
    this.filter(this.wanted);
  }

  private hover(event: MouseEvent): void {
    const choice = event.buttons ? undefined : this.choiceAt(event);
    this.pane.canvas.style.cursor = choice ? "pointer" : event.offsetY < RULER_HEIGHT ? "col-resize" : "";
    if (choice?.band.track) showTooltip(event, this.describe(choice, "facts"));
    else hideTooltip();
  }

  private turn(event: WheelEvent): void {
    const { element } = this.pane;
    const scrolls = element.scrollHeight > element.clientHeight && event.offsetY >= RULER_HEIGHT;
    const delta = event.deltaY * (event.deltaMode ? 20 : 1);
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX || delta);
    else if (event.ctrlKey || event.metaKey || !scrolls)
      this.zoom(2 ** (Math.max(-60, Math.min(delta, 60)) / 120), this.timeAt(event));
    else return;
    event.preventDefault();
    hideTooltip();
  }

  /** On the ruler, or with Shift, it marks a stretch to zoom to. Otherwise it pans, or is a click. */
  private drag(down: PointerEvent): void {
    const { canvas, element } = this.pane;
    const marks = down.shiftKey || down.offsetY < RULER_HEIGHT;
    const anchor = this.timeAt(down);
    let last = down;
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (move) => {
      if (last === down && Math.hypot(move.x - down.x, move.y - down.y) < 4) return;
      if (marks) this.scene.marked = [anchor, this.timeAt(move)];
      else element.scrollTop += last.y - move.y;
      this.pan(marks ? 0 : last.x - move.x);
      last = move;
    };
    canvas.onpointerup = (up) => {
      const { marked } = this.scene;
      canvas.onpointermove = canvas.onpointerup = null;
      this.scene.marked = undefined;
      if (marked) this.show(Math.min(...marked), Math.max(...marked));
      if (last !== down) return;
      const choice = this.choiceAt(up);
      if (choice && !choice.band.track) this.toggle(choice.band.group);
      else this.choose(choice);
    };
  }

  private moveAlong(step: number): void {
    const { chosen, from, to } = this.scene;
    const lane = chosen?.band.track?.lanes[chosen.lane];
    const slice = (chosen?.slice ?? 0) + step;
    if (!chosen || !lane || slice < lane.first || slice >= lane.end) return;
    this.choose({ ...chosen, slice });
    const start = this.slices.starts[slice];
    if (start > to || this.slices.endOf(slice) < from) this.show(start - (to - from) / 2, start + (to - from) / 2);
  }

  private moveAcross(step: number): void {
    const { chosen, bands, from, to } = this.scene;
    const places = bands.flatMap((band) => (band.track?.lanes ?? [0]).map((_, lane) => ({ band, lane })));
    const place = places[places.findIndex(({ band, lane }) => band === chosen?.band && lane === chosen.lane) + step];
    const time = Math.max(from, Math.min(this.chosenTime, to));
    if (place) this.choose(this.nearest(place.band, place.lane, time));
    this.chosenTime = time;
  }

  private press(event: KeyboardEvent): void {
    const { chosen } = this.scene;
    const actions: Readonly<Record<string, () => void>> = {
      w: () => this.zoom(2 / 3),
      s: () => this.zoom(3 / 2),
      a: () => this.pan(-this.painter.width / 8),
      d: () => this.pan(this.painter.width / 8),
      arrowleft: () => this.moveAlong(-1),
      arrowright: () => this.moveAlong(1),
      arrowup: () => this.moveAcross(-1),
      arrowdown: () => this.moveAcross(1),
      enter: () => (chosen && !chosen.band.track ? this.toggle(chosen.band.group) : this.zoomToChosen()),
      escape: () => this.showAll(),
    };
    const action = event.ctrlKey || event.metaKey || event.altKey ? undefined : actions[event.key.toLowerCase()];
    action?.();
    if (action) event.preventDefault();
  }
}
