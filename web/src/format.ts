/** Values as text, rounded as the text report rounds them. */

/** As enum value_kind in src/model/document.h. */
export enum Kind {
  Null,
  Text,
  Count,
  Integer,
  Nanoseconds,
  Address,
  Share,
  Real,
  Flag,
}

export type Value = string | number | boolean | null;

export function withCommas(count: number): string {
  return count.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function duration(ns: number): string {
  if (ns <= 0) return ns ? `-${duration(-ns)}` : "0 s";
  const units = ["ns", "µs", "ms", "s"];
  let unit = 0;
  let value = ns;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  return `${value.toFixed(!unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

export function percent(share: number): string {
  if (share === 0 || share === 1) return `${100 * share}%`;
  if (share > 0 && share < 0.0005) return "<0.1%";
  return `${(100 * (share < 1 ? Math.min(share, 0.999) : share)).toFixed(1)}%`;
}

export function frequency(khz: number): string {
  return `${Number((khz / 1000).toFixed(1))} MHz`;
}

export function readable(kind: Kind, value: Value): string {
  if (typeof value !== "number") return value === null ? "–" : value === true ? "yes" : value === false ? "no" : value;
  switch (kind) {
    case Kind.Count:
      return withCommas(value);
    case Kind.Nanoseconds:
      return duration(value);
    case Kind.Share:
      return percent(value);
    case Kind.Real:
      return Math.abs(value) >= 1000 ? withCommas(value) : value.toFixed(Math.abs(value) >= 100 ? 1 : 2);
    default:
      return String(value);
  }
}

export function plural(count: number, noun: string): string {
  return `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Without template arguments and parameters, for places that have little room. */
export function shortName(name: string): string {
  let short = "";
  let level = 0;
  for (const [part] of name.matchAll(/\(anonymous namespace\)::|operator(?:\(\)|[<>=-]+)|->|./gu)) {
    if (part === "<" || part === "(") level++;
    else if (level && (part === ">" || part === ")")) level--;
    else if (!level && !part.startsWith("(anon")) short += part;
  }
  return level || !/^\w/.test(short) ? name : short.replace(/ const$/, "").replace(/^[\w:*& ]+ (?=\w+::)/, "");
}

/** As `--format csv` writes it: what a spreadsheet would run as a formula gets a quote in front. */
export function csvField(kind: Kind, value: Value): string {
  if (kind === Kind.Share || kind === Kind.Real) return String(Number(Number(value).toPrecision(9)));
  if (kind !== Kind.Text) return String(value ?? "");
  const text = String(value).replace(/^(?= *[=+\-@])/, "'");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
