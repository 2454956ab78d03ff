/** The frame of the page: its tabs, its theme, and the view that the URL names. */
import { isDark } from "./colours";
import { type Page, unpack } from "./data";
import { button, fill, h, leaveView, link } from "./dom";
import { hideTooltip } from "./parts/tooltip";
import { go, recall, recallChoice, remember } from "./state";
import { views } from "./views";
import { overview } from "./views/overview";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const bar = h("header", "bar");
const main = h("main");

function titleOf({ report }: Page): string {
  if (report.table("changes")) return `${report.fact("before")} → ${report.fact("after")}`;
  return report.fact("command") || report.fact("file") || report.headlines[0]?.text || "";
}

/** Choosing something draws the view anew, which should not lose the user's place in it. */
function keepingPlace(isSameView: boolean, redraw: () => void): void {
  const scrollers = () => [...main.querySelectorAll(".sheet, .index, .filled [data-table$=functions] .scroll")];
  const focused = document.activeElement?.id;
  const tops = isSameView ? scrollers().map((each) => each.scrollTop) : [];
  redraw();
  for (const [i, each] of scrollers().entries()) each.scrollTop = tops[i] ?? 0;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function showEvidence(): void {
  const target = [...main.querySelectorAll<HTMLElement>("[data-table]")].find(
    (each) => each.dataset.table === recall("at"),
  );
  target?.classList.add("sought");
  target?.scrollIntoView({ block: "nearest" });
  if (recall("at")) remember({ at: undefined });
}

function draw(page: Page): void {
  document.documentElement.dataset.theme = recallChoice(
    "theme",
    ["light", "dark"],
    prefersDark.matches ? "dark" : "light",
  );
  const available = [overview, ...views.filter((view) => view.hasData(page))];
  const current = available.find(({ id }) => id === recall("view")) ?? overview;
  const tabs = available.map(({ id, title }) =>
    Object.assign(link(title, { view: id }), { id: `tab-${id}`, ariaCurrent: id === current.id ? "page" : null }),
  );
  const other = isDark() ? "light" : "dark";
  const theme = button("◐", () => go({ theme: other }), `Switch to the ${other} theme`);
  Object.assign(theme, { id: "theme", ariaLabel: theme.title });
  leaveView();
  hideTooltip();
  keepingPlace(main.dataset.view === current.id, () => {
    const subject = h("span", { className: "subject", title: titleOf(page) }, titleOf(page));
    fill(bar, h("h1", "", "hotlens"), h("nav", { ariaLabel: "Views" }, tabs), subject, theme);
    fill(main, current.draw(page)).dataset.view = current.id;
  });
  showEvidence();
}

function pressAnywhere(event: KeyboardEvent): void {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") main.querySelector<HTMLElement>("input[type=search]")?.focus();
  else if (/^[1-9]$/.test(event.key)) bar.querySelectorAll("a")[Number(event.key) - 1]?.click();
  else return;
  event.preventDefault();
}

async function start(): Promise<void> {
  const data = document.getElementById("data");
  document.body.append(bar, main);
  const page = await unpack(data?.textContent ?? "").catch((error) => {
    main.append(h("p", "note", "This report is damaged, or the browser is too old to unpack it."));
    throw error;
  });
  data?.remove();
  document.title = [titleOf(page), "hotlens"].filter(Boolean).join(" – ");
  addEventListener("hashchange", () => draw(page));
  prefersDark.addEventListener("change", () => draw(page));
  addEventListener("keydown", pressAnywhere);
  draw(page);
}

void start();
