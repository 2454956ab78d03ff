/** Draws tracks. The work follows the number of pixels, not of slices: a lane is one row of pixels, stretched. */
import { css, INK, isDark, themeColour } from "../colours";
import type { Pane } from "./pane";
import type { Lane, Slices, Track } from "./tracks";

export const NAMES_WIDTH = 190;
export const RULER_HEIGHT = 26;
export const HEADING_HEIGHT = 24;
export const TRACK_PADDING = 2;
/** A lone slice must be seen however short it is, but a mist of them must not look like a full lane. */
const LEAST_OPACITY = { few: 0.45, many: 0.2 };

/** A group's heading, or a track. */
export interface Band {
  top: number;
  height: number;
  group: string;
  track?: Track;
  isOpen?: boolean;
}

export interface Choice {
  band: Band;
  lane: number;
  /** -1 on a heading. */
  slice: number;
}

export interface Scene {
  bands: readonly Band[];
  from: number;
  to: number;
  chosen?: Choice;
  /** Two times between which the user is dragging. */
  marked?: readonly [number, number];
}

export class Painter {
  private readonly strip = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
  private from = 0;
  private nsPerPixel = 1;

  constructor(
    private readonly pane: Pane,
    private readonly slices: Slices,
  ) {}

  get width(): number {
    return Math.max(this.pane.width - NAMES_WIDTH, 1);
  }

  paint(scene: Scene): void {
    const { context, top, height, width } = this.pane;
    this.from = scene.from;
    this.nsPerPixel = (scene.to - scene.from) / this.width;
    this.fill("card", 0, 0, width, height);
    const ticks = this.ticks();
    for (const { x } of ticks) this.fill("grid", x, 0, 1, height);
    const shown = scene.bands.filter((band) => band.top + band.height > top && band.top < top + height);
    const lanes = shown.flatMap(({ track, top: y }) =>
      (track?.lanes ?? []).map((lane, i) => ({
        track: track as Track,
        lane,
        y: y - top + TRACK_PADDING + i * (track?.laneHeight ?? 0),
      })),
    );
    this.paintLanes(lanes.filter(({ y, track }) => !track.isGraph && y + track.laneHeight > 0 && y < height));
    for (const { track, lane, y } of lanes) if (track.isGraph) this.paintGraph(track, lane, y);
    if (scene.chosen) this.outline(scene.chosen);
    for (const [i, band] of shown.entries()) this.paintName(band, shown[i - 1], band === scene.chosen?.band);
    if (scene.marked) {
      context.globalAlpha = 0.2;
      this.fill("accent", this.xOf(scene.marked[0]), 0, this.xOf(scene.marked[1]) - this.xOf(scene.marked[0]), height);
      context.globalAlpha = 1;
    }
    this.paintRuler(ticks);
  }

  private fill(colour: string, x: number, y: number, width: number, height: number): void {
    this.pane.context.fillStyle = themeColour(colour);
    this.pane.context.fillRect(x, y, width, height);
  }

  private xOf(time: number): number {
    return NAMES_WIDTH + Math.max(-2, Math.min((time - this.from) / this.nsPerPixel, this.width + 2));
  }

  private ticks(): { x: number; text: string }[] {
    const least = this.nsPerPixel * 120;
    const decade = 10 ** Math.max(Math.floor(Math.log10(least)), 0);
    const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
    const end = this.from + this.width * this.nsPerPixel;
    const [power, unit] = end >= 1e9 ? [9, "s"] : end >= 1e6 ? [6, "ms"] : [3, "µs"];
    const decimals = Math.max(power - Math.floor(Math.log10(step) + 1e-9), 0);
    const ticks = [];
    for (let time = Math.ceil(this.from / step) * step; time < end; time += step)
      ticks.push({ x: Math.round(this.xOf(time)), text: `${(time / 10 ** power).toFixed(decimals)} ${unit}` });
    return ticks;
  }

  private paintRuler(ticks: readonly { x: number; text: string }[]): void {
    this.fill("card", 0, 0, this.pane.width, RULER_HEIGHT);
    this.fill("line", 0, RULER_HEIGHT - 1, this.pane.width, 1);
    for (const { x } of ticks) this.fill("line", x, 6, 1, RULER_HEIGHT - 6);
    this.pane.context.fillStyle = themeColour("muted");
    for (const { x, text } of ticks) this.pane.context.fillText(text, x + 5, RULER_HEIGHT / 2);
  }

  private paintName(band: Band, above: Band | undefined, isChosen: boolean): void {
    const { pane } = this;
    const y = band.top - pane.top;
    const isSameThread = band.track?.kind === "zones" && above?.track?.name === band.track.name;
    this.fill(
      isChosen ? "chosen" : band.track ? "card" : "ground",
      0,
      y,
      band.track ? NAMES_WIDTH : pane.width,
      band.height,
    );
    if (!isSameThread) this.fill("grid", 0, y, pane.width, 1);
    if (band.track) this.fill("line", NAMES_WIDTH - 1, y, 1, band.height);
    pane.context.fillStyle = themeColour(band.track ? "muted" : "text");
    if (!band.track)
      pane.label(`${band.isOpen ? "▾" : "▸"}  ${band.group}`, 10, y + HEADING_HEIGHT / 2 + 1, pane.width);
    else if (!isSameThread) pane.label(band.track.name, 24, y + Math.min(band.height, 26) / 2 + 1, NAMES_WIDTH - 30);
    if (band.track?.kind === "gauge")
      pane.label(`up to ${band.track.text(band.track.range[1])}`, 24, y + 32, NAMES_WIDTH - 30);
  }

  /** Calls `visit` for each column of pixels that has any slices, with the first and the one after the last. */
  private eachColumn(
    lane: Lane,
    visit: (x: number, first: number, end: number, from: number, to: number) => void,
  ): void {
    const { slices, nsPerPixel, width } = this;
    let first = slices.firstAfter(this.from - 1e-3, lane.first, lane.end);
    for (let x = 0; x < width && first < lane.end; x++) {
      const from = this.from + x * nsPerPixel;
      const to = from + nsPerPixel;
      if (slices.starts[first] >= to) continue;
      const next = slices.endOf(first) > to ? first : slices.firstAfter(to, first, lane.end);
      visit(x, first, next < lane.end && slices.starts[next] < to ? next + 1 : next, from, to);
      first = next;
    }
  }

  /** A pixel is as strong as it is full, and has the colour of the slice at the middle of what fills it. */
  private fillPixels(track: Track, lane: Lane, pixels: Uint8ClampedArray, wide: number[]): void {
    const { slices, nsPerPixel } = this;
    const { starts, lengths, before, values } = slices;
    const strength = isDark() ? 225 : 255;
    this.eachColumn(lane, (x, first, end, from, to) => {
      const last = end - 1;
      const outside = Math.max(from - starts[first], 0) + Math.max(slices.endOf(last) - to, 0);
      let fullness = (before[last] + lengths[last] - before[first] - outside) / nsPerPixel;
      const slice = first === last ? first : Math.min(slices.firstAfter((from + to) / 2, first, end), last);
      if (lengths[last] > 4 * nsPerPixel && (starts[last] >= from || !x)) {
        wide.push(last);
        if (x && first < last) fullness = 0;
      }
      const colour = track.colour(values[slice]);
      pixels[4 * x] = colour[0];
      pixels[4 * x + 1] = colour[1];
      pixels[4 * x + 2] = colour[2];
      const least = end - first > 3 ? LEAST_OPACITY.many : LEAST_OPACITY.few;
      pixels[4 * x + 3] = strength * (least + (1 - least) * fullness);
    });
  }

  private paintLanes(lanes: readonly { track: Track; lane: Lane; y: number }[]): void {
    if (!lanes.length) return;
    const { pane, width, slices } = this;
    const image = new ImageData(width, lanes.length);
    const wides = lanes.map(({ track, lane }, row) => {
      const wide: number[] = [];
      this.fillPixels(track, lane, image.data.subarray(4 * width * row), wide);
      return wide;
    });
    Object.assign(this.strip.canvas, { width, height: lanes.length });
    this.strip.putImageData(image, 0, 0);
    pane.context.fillStyle = INK;
    for (const [row, { track, y }] of lanes.entries()) {
      pane.context.drawImage(this.strip.canvas, 0, row, width, 1, NAMES_WIDTH, y, width, track.laneHeight - 1);
      for (const slice of wides[row]) {
        const left = Math.max(this.xOf(slices.starts[slice]), NAMES_WIDTH);
        const room = this.xOf(slices.endOf(slice)) - left - 7;
        if (room > 20) pane.label(track.text(slices.values[slice]), left + 4, y + track.laneHeight / 2, room);
      }
    }
  }

  /** A pixel that has many values shows the highest of them. */
  private paintGraph(track: Track, lane: Lane, y: number): void {
    const { context } = this.pane;
    const { values } = this.slices;
    const [least, most] = track.range;
    const heightOf = (value: number) => Math.round(((value - least) / (most - least || 1)) * (track.laneHeight - 2));
    const steps: { x: number; width: number; height: number }[] = [];
    this.eachColumn(lane, (x, first, end) => {
      let value = values[first];
      for (let slice = first + 1; slice < end; slice++) if (values[slice] > value) value = values[slice];
      const last = steps[steps.length - 1];
      if (last && last.x + last.width === x && last.height === heightOf(value)) last.width++;
      else steps.push({ x, width: 1, height: heightOf(value) });
    });
    const bottom = y + track.laneHeight - 1;
    context.fillStyle = css(track.colour(0));
    context.globalAlpha = isDark() ? 0.3 : 0.45;
    for (const { x, width, height } of steps) context.fillRect(NAMES_WIDTH + x, bottom - height, width, height);
    context.globalAlpha = 1;
    context.fillStyle = themeColour("accent");
    for (const { x, width, height } of steps) context.fillRect(NAMES_WIDTH + x, bottom - height - 1, width, 1);
  }

  private outline({ band, lane, slice }: Choice): void {
    if (!band.track || slice < 0) return;
    const left = this.xOf(this.slices.starts[slice]);
    const y = band.top - this.pane.top + TRACK_PADDING + lane * band.track.laneHeight;
    Object.assign(this.pane.context, { strokeStyle: themeColour("text"), lineWidth: 2 });
    this.pane.context.strokeRect(left, y, this.xOf(this.slices.endOf(slice)) - left, band.track.laneHeight - 1);
  }
}
