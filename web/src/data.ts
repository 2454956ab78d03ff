/** Unpacks what src/render/html.c packs. A column stays packed until it is first read. */
import { Kind, readable, type Value } from "./format";

class Reader {
  private readonly view: DataView;

  constructor(
    readonly bytes: Uint8Array,
    readonly texts: readonly string[],
    public at: number,
  ) {
    this.view = new DataView(bytes.buffer);
  }

  size(): number {
    this.at += 4;
    return this.view.getUint32(this.at - 4, true);
  }

  number(): number {
    let sum = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.bytes[this.at++];
      sum += (byte & 127) * weight;
      if (byte < 128) return sum;
    }
  }

  text(): string {
    return this.texts[this.number()];
  }

  /** Text comes as its number. */
  cell(kind: Kind): number {
    if (kind === Kind.Null) return Number.NaN;
    if (kind === Kind.Share || kind === Kind.Real) {
      this.at += 8;
      return this.view.getFloat64(this.at - 8, true);
    }
    const number = this.number();
    return kind !== Kind.Integer ? number : number % 2 ? -(number + 1) / 2 : number / 2;
  }

  value(kind: Kind, cell: number): Value {
    if (kind === Kind.Text || kind === Kind.Address) return this.texts[cell];
    return kind === Kind.Null ? null : kind === Kind.Flag ? cell === 1 : cell;
  }

  list<Item>(read: () => Item): Item[] {
    return Array.from({ length: this.number() }, read);
  }
}

export class Column {
  readonly id: string;
  /** Empty for one that text reports leave out. */
  readonly heading: string;
  readonly role: string;
  readonly kinds: Uint8Array;
  private readonly reader: Reader;
  private unpacked?: Float64Array;

  constructor(reader: Reader, rowCount: number) {
    this.id = reader.text();
    this.heading = reader.text().trim();
    this.role = reader.text();
    const size = reader.size();
    this.kinds = reader.bytes.subarray(reader.at, reader.at + rowCount);
    this.reader = new Reader(reader.bytes, reader.texts, reader.at + rowCount);
    reader.at += size;
  }

  /** NaN where nothing was measured. */
  get numbers(): Float64Array {
    if (!this.unpacked) {
      this.unpacked = new Float64Array(this.kinds.length);
      for (let row = 0; row < this.kinds.length; row++) this.unpacked[row] = this.reader.cell(this.kinds[row]);
    }
    return this.unpacked;
  }

  value(row: number): Value {
    return this.reader.value(this.kinds[row], this.numbers[row]);
  }
}

/** A column that the table lacks reads as null. */
export class Row {
  constructor(
    readonly table: Table,
    readonly index: number,
  ) {}

  value(id: string): Value {
    return this.table.column(id)?.value(this.index) ?? null;
  }

  kind(id: string): Kind {
    return this.table.column(id)?.kinds[this.index] ?? Kind.Null;
  }

  has(id: string): boolean {
    return this.kind(id) !== Kind.Null;
  }

  text(id: string): string {
    return String(this.value(id) ?? "");
  }

  number(id: string): number {
    return this.table.column(id)?.numbers[this.index] ?? Number.NaN;
  }

  readable(id: string): string {
    return readable(this.kind(id), this.value(id));
  }
}

export class Table {
  readonly id: string;
  readonly title: string;
  readonly rowCount: number;
  readonly omittedRows: number;
  readonly columns: readonly Column[];
  private readonly byId: ReadonlyMap<string, Column>;
  private allRows?: Row[];

  constructor(reader: Reader) {
    this.id = reader.text();
    this.title = reader.text();
    this.rowCount = reader.number();
    this.omittedRows = reader.number();
    this.columns = reader.list(() => new Column(reader, this.rowCount));
    this.byId = new Map(this.columns.map((column) => [column.id, column]));
  }

  get rows(): readonly Row[] {
    this.allRows ??= Array.from({ length: this.rowCount }, (_, index) => this.row(index));
    return this.allRows;
  }

  row(index: number): Row {
    return new Row(this, index);
  }

  column(id: string): Column | undefined {
    return this.byId.get(id);
  }

  numbers(id: string): Float64Array {
    return this.column(id)?.numbers ?? new Float64Array(this.rowCount);
  }
}

export interface Finding {
  id: string;
  severity: string;
  message: string;
  evidence: string;
  advice: string;
  location: string;
}

export class Report {
  readonly facts: ReadonlyMap<string, { kind: Kind; value: Value }>;
  readonly headlines: readonly { label: string; text: string }[];
  readonly findings: readonly Finding[];
  /** Those that have rows. */
  readonly tables: readonly Table[];

  constructor(reader: Reader) {
    this.facts = new Map(
      reader.list(() => {
        const id = reader.text();
        const kind = reader.number();
        return [id, { kind, value: reader.value(kind, reader.cell(kind)) }] as const;
      }),
    );
    this.headlines = reader.list(() => ({ label: reader.text(), text: reader.text() }));
    this.findings = reader.list(() => ({
      id: reader.text(),
      severity: reader.text(),
      message: reader.text(),
      evidence: reader.text(),
      advice: reader.text(),
      location: reader.text(),
    }));
    this.tables = reader.list(() => new Table(reader)).filter((table) => table.rowCount);
  }

  table(id: string): Table | undefined {
    return this.tables.find((table) => table.id === id);
  }

  rows(id: string): readonly Row[] {
    return this.table(id)?.rows ?? [];
  }

  fact(id: string): string {
    return String(this.facts.get(id)?.value ?? "");
  }
}

export interface Page {
  report: Report;
  drawings: Report;
  annotations: readonly Report[];
}

export async function unpack(base64: string): Promise<Page> {
  const binary = atob(base64);
  const compressed = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) compressed[i] = binary.charCodeAt(i);
  const stream = new Response(compressed).body?.pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const textsStart = new Reader(bytes, [], 0).size();
  const reader = new Reader(bytes, `\0${new TextDecoder().decode(bytes.subarray(textsStart))}`.split("\0"), 4);
  return {
    report: new Report(reader),
    drawings: new Report(reader),
    annotations: reader.list(() => new Report(reader)),
  };
}

export function distinct(rows: readonly Row[], id: string): string[] {
  return [...new Set(rows.filter((row) => row.has(id)).map((row) => row.text(id)))];
}

export function where(rows: readonly Row[], id: string, text: string): Row[] {
  return rows.filter((row) => row.text(id) === text);
}
