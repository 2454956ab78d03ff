/** Elements are built from nodes and text, never from markup, so a name is always text. */
import { type Changes, go } from "./state";

export type Child = Node | string | false | undefined | readonly Child[];

function flatten(children: readonly Child[]): (Node | string)[] {
  return children.flatMap((child) =>
    !child ? [] : typeof child === "string" || child instanceof Node ? [child] : flatten(child),
  );
}

type Properties<Element> = Partial<Omit<Element, "style">> & { style?: string };

/** `properties` may be just the class. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: string | Properties<HTMLElementTagNameMap[Tag]> = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (properties) Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  return fill(element, children);
}

export function fill<Parent extends Element>(parent: Parent, ...children: Child[]): Parent {
  parent.replaceChildren(...flatten(children));
  return parent;
}

export function button(label: Child, onclick: () => void, title = ""): HTMLButtonElement {
  return h("button", { type: "button", onclick, title }, label);
}

export function link(label: Child, changes: Changes): HTMLAnchorElement {
  const own = Object.entries(changes).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  const onclick = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    go(changes);
  };
  return h("a", { href: `#${new URLSearchParams(own)}`, onclick }, label);
}

/** A list to choose from, unless there is no choice. Each is a value, or a value and its text. */
export function picker(
  label: string,
  choices: readonly (string | readonly [string, string])[],
  chosen: string,
  onChoose: (value: string) => void,
): Child {
  const options = choices.map((choice) => {
    const [value, text] = typeof choice === "string" ? [choice, choice] : choice;
    return h("option", { value, selected: value === chosen }, text);
  });
  const list = h("select", { id: `pick-${label}`, ariaLabel: label, onchange: () => onChoose(list.value) }, options);
  return choices.length > 1 && h("label", "field", label, list);
}

export function tickBox(label: string, checked: boolean, onChange: (checked: boolean) => void): HTMLElement {
  const box = h("input", { type: "checkbox", id: `tick-${label}`, checked, onchange: () => onChange(box.checked) });
  return h("label", "field", box, label);
}

export function searchBox(label: string, value: string, onInput: (text: string) => void): HTMLInputElement {
  const box = h("input", { type: "search", placeholder: label, ariaLabel: label, value, spellcheck: false });
  box.oninput = () => onInput(box.value);
  return box;
}

export function card(title: string, tools: Child, ...body: Child[]): HTMLElement {
  const header = h("header", "", h("h2", { title }, title), h("div", "tools", tools));
  return h("section", { className: "card", ariaLabel: title }, header, body);
}

export function wide(element: HTMLElement | undefined | false): Child {
  if (element) element.classList.add("wide");
  return element;
}

/** A view that scrolls, with its cards in one or two columns. */
export function sheet(...cards: Child[]): HTMLElement {
  return h("div", "sheet", h("div", "cards", cards));
}

export function toolbar(...tools: Child[]): HTMLElement {
  return h("div", "toolbar", tools);
}

export function note(...text: Child[]): HTMLElement {
  return h("p", "note", text);
}

export function swatch(colour: string): HTMLElement {
  return h("i", { className: "swatch", style: `background:${colour}` });
}

export type Fact = readonly [label: string, value: Child];

export function factList(facts: readonly (Fact | false)[], className = "facts"): HTMLElement {
  return h(
    "dl",
    className,
    facts.map((fact) => fact && h("div", "", h("dt", "", fact[0]), h("dd", "", fact[1]))),
  );
}

const cleanups: (() => void)[] = [];

/** For what would outlive its view's elements. */
export function onLeave(cleanup: () => void): void {
  cleanups.push(cleanup);
}

export function leaveView(): void {
  for (const cleanup of cleanups.splice(0)) cleanup();
}
