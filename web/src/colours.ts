/** Colours that differ in lightness as well as hue, and never set red against green. Text says the same as they do. */

export type Rgb = readonly [number, number, number];

export function isDark(): boolean {
  return document.documentElement.dataset.theme === "dark";
}

const known = new Map<string, string>();

/** One of the variables of styles/theme.css. */
export function themeColour(name: string): string {
  const key = `${isDark()} ${name}`;
  const colour = known.get(key) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  known.set(key, colour);
  return colour;
}

const SERIES = "4477cc ee9933 33aa99 cc5566 88ccee 8866bb ddcc66 117755 ee99aa 886644 334488 aabb55".split(" ");

export function seriesColour(index: number): string {
  return `#${SERIES[index % SERIES.length]}`;
}

export function css([red, green, blue]: Rgb): string {
  return `rgb(${red} ${green} ${blue})`;
}

export function mix(from: Rgb, to: Rgb, part: number): Rgb {
  const channel = (i: number) => Math.round(from[i] + (to[i] - from[i]) * part);
  return [channel(0), channel(1), channel(2)];
}

/** Spread evenly over [0, 1). */
export function hashOf(text: string): number {
  let hash = 2166136261;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  return (Math.imul(hash ^ (hash >>> 15), 2246822507) >>> 0) / 2 ** 32;
}

/** What is drawn on them is dark in both themes. */
export const INK = "#15181d";

const PASTELS: readonly Rgb[] = [
  [138, 180, 248],
  [250, 190, 110],
  [122, 208, 190],
  [240, 150, 160],
  [170, 218, 242],
  [190, 165, 232],
  [232, 218, 130],
  [140, 190, 140],
  [236, 176, 216],
  [204, 172, 140],
  [160, 170, 220],
  [196, 214, 130],
];

export function themed(colour: Rgb): Rgb {
  return isDark() ? mix(colour, [40, 44, 52], 0.14) : colour;
}

export function nameColour(name: string): Rgb {
  return PASTELS[Math.floor(hashOf(name) * PASTELS.length)];
}

/** From nothing to the most, for cells whose text keeps the theme's colour. */
export function heatColour(part: number): string {
  return `rgb(238 119 34 / ${(Math.min(part, 1) * (isDark() ? 0.62 : 0.72)).toFixed(3)})`;
}
