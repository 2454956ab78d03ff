/** What is shown lives in the URL's fragment, so that a link or the Back button brings it back. */

export type Changes = Record<string, string | number | undefined>;

function fragmentWith(changes: Changes): string {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) {
    if (value === undefined || value === "") state.delete(key);
    else state.set(key, String(value));
  }
  return `#${state}`;
}

export function recall(key: string): string {
  return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
}

export function recallNumber(key: string, otherwise: number): number {
  const number = Number.parseFloat(recall(key));
  return Number.isFinite(number) ? number : otherwise;
}

/** The one of `choices` that is remembered, or else `usual`. */
export function recallChoice(key: string, choices: readonly string[], usual = choices[0] ?? ""): string {
  return choices.includes(recall(key)) ? recall(key) : usual;
}

/** For a change that the view has drawn itself. */
export function remember(changes: Changes): void {
  history.replaceState(null, "", fragmentWith(changes));
}

/** Makes a step in the browser's history, and has the view drawn anew. */
export function go(changes: Changes): void {
  location.hash = fragmentWith(changes);
}
