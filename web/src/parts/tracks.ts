/** The timeline's tracks, and what their slices are called and look like. */
import { mix, nameColour, type Rgb } from "../colours";
import type { Report, Row, Table } from "../data";
import type { Fact } from "../dom";
import { duration, frequency, Kind, readable, withCommas } from "../format";

export const STATES: Readonly<Record<string, Rgb>> = {
  running: [104, 160, 236],
  runnable: [250, 200, 100],
  blocked: [213, 94, 40],
};
const FRAME_COLOURS: readonly Rgb[] = [
  [150, 186, 240],
  [184, 210, 248],
];

/** Every slice of every lane, lane after lane, each in time order. */
export class Slices {
  readonly starts: Float64Array;
  readonly lengths: Float64Array;
  readonly values: Float64Array;
  /** The lengths of all before it in its lane, added up. */
  readonly before: Float64Array;
  readonly tracks: readonly Track[];
  start = Number.POSITIVE_INFINITY;
  end = 0;

  constructor(readonly drawings: Report) {
    const table = drawings.table("slices") as Table;
    const gaps = table.numbers("gap");
    this.lengths = table.numbers("length");
    this.values = table.numbers("value");
    this.starts = new Float64Array(table.rowCount);
    this.before = new Float64Array(table.rowCount);
    let next = 0;
    const lanes = drawings.rows("lanes").map((row) => {
      const lane = { first: next, end: next + row.number("slices") };
      for (let [time, sum] = [0, 0]; next < lane.end; next++) {
        this.starts[next] = time + gaps[next];
        this.before[next] = sum;
        time = this.starts[next] + this.lengths[next];
        sum += this.lengths[next];
        if (next === lane.first) this.start = Math.min(this.start, this.starts[next]);
        if (time > this.end) this.end = time;
      }
      return lane;
    });
    let taken = 0;
    this.tracks = drawings.rows("tracks").map((row) => {
      taken += row.number("lanes");
      return new Track(this, row, lanes.slice(taken - row.number("lanes"), taken));
    });
  }

  endOf(slice: number): number {
    return this.starts[slice] + this.lengths[slice];
  }

  /** The first from `from` on that ends after `time`, or else `end`. */
  firstAfter(time: number, from: number, end: number): number {
    let [low, step] = [from, 1];
    for (; low + step < end && this.endOf(low + step - 1) <= time; step *= 2) low += step;
    for (let high = Math.min(low + step, end); low < high; ) {
      const middle = (low + high) >>> 1;
      if (this.endOf(middle) <= time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

export interface Lane {
  first: number;
  end: number;
}

interface Label {
  text: string;
  colour: Rgb;
  row: Row;
}

const knownLabels: Label[] = [];

export class Track {
  readonly kind: string;
  readonly name: string;
  readonly group: string;
  /** Its slices are drawn as high as their values. */
  readonly isGraph: boolean;
  readonly laneHeight: number;
  private knownRange?: readonly [number, number];

  constructor(
    private readonly slices: Slices,
    readonly row: Row,
    readonly lanes: readonly Lane[],
  ) {
    this.kind = row.text("kind");
    this.name = row.text("name");
    this.group = row.text("group");
    this.isGraph = this.kind === "gauge" || this.kind === "frequency";
    this.laneHeight = { gauge: 44, frequency: 24, runs: 22, state: 14, idle: 14, irq: 14 }[this.kind] ?? 18;
  }

  /** Frequencies share one, so that CPUs can be compared. */
  get range(): readonly [number, number] {
    if (!this.knownRange) {
      const peers = this.kind === "frequency" ? this.slices.tracks.filter(({ kind }) => kind === this.kind) : [this];
      let [least, most] = [0, 0];
      for (const { first, end } of peers.flatMap(({ lanes }) => lanes)) {
        for (const value of this.slices.values.subarray(first, end)) {
          least = Math.min(least, value);
          most = Math.max(most, value);
        }
      }
      for (const peer of peers) peer.knownRange = [least, most];
    }
    return this.knownRange ?? [0, 0];
  }

  private get hasLabels(): boolean {
    return !this.isGraph && this.kind !== "frames" && this.kind !== "idle";
  }

  private label(value: number): Label {
    if (!knownLabels[value]) {
      const row = (this.slices.drawings.table("labels") as Table).row(value);
      const text = row.text("name") || `thread ${row.text("tid")}`;
      knownLabels[value] = { text, row, colour: (this.kind === "state" && STATES[text]) || nameColour(text) };
    }
    return knownLabels[value];
  }

  text(value: number): string {
    if (this.hasLabels) return this.label(value).text;
    if (this.kind === "frequency") return frequency(value);
    if (this.kind !== "gauge") return `${this.kind === "idle" ? "state" : "frame"} ${value}`;
    const number = Number.isInteger(value) ? withCommas(value) : readable(Kind.Real, value);
    return `${number} ${this.row.text("unit")}`.trim();
  }

  colour(value: number): Rgb {
    if (this.hasLabels) return this.label(value).colour;
    if (this.kind === "idle") return mix([190, 205, 226], [110, 130, 176], Math.min(value / 3, 1));
    return FRAME_COLOURS[this.kind === "frames" ? value % 2 : 0];
  }

  facts(slice: number): (Fact | false)[] {
    const { starts, lengths, values, drawings } = this.slices;
    const label = this.hasLabels ? this.label(values[slice]).row : undefined;
    const count = drawings.table("slices")?.numbers("count")[slice] ?? 1;
    return [
      ["Track", this.row.number("cpu") < 0 ? this.name : `${this.name}, ${this.kind}`],
      ["Start", `${(starts[slice] / 1e9).toFixed(9)} s`],
      ["Length", duration(lengths[slice])],
      label?.has("tid") === true && [this.kind === "runs" ? "TID" : "PID", label.text("tid")],
      label?.has("process") === true && ["Process", label.text("process")],
      label?.has("kind") === true && ["Kind", label.text("kind")],
      count > 1 && ["Merged", `${withCommas(count)} slices, named after the longest`],
    ];
  }
}
