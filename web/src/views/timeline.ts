import { css } from "../colours";
import type { Page } from "../data";
import { button, type Child, fill, h, link, note, searchBox, toolbar } from "../dom";
import { duration, plural } from "../format";
import { legend } from "../parts/charts";
import { TimelinePane } from "../parts/timeline_pane";
import { Slices, STATES } from "../parts/tracks";
import { recall, remember } from "../state";
import type { View } from "./view";

let unpacked: Slices | undefined;

export function slicesOf({ drawings }: Page): Slices {
  unpacked ??= new Slices(drawings);
  return unpacked;
}

/** To the slice that starts at `start` on the track of that kind and that CPU or thread. */
export function timelineLink(page: Page, kind: string, id: string, start: number, length: number): Child {
  const [from, to] = [Math.max(start - length, 0), start + 2 * length];
  const changes = { view: "timeline", from, to, slice: `${kind}:${id}:${start}`, tracks: undefined };
  return Boolean(timeline.hasData(page)) && link("Timeline", changes);
}

function draw(page: Page): Child {
  const { drawings } = page;
  const slices = slicesOf(page);
  const details = h("div", { className: "details", role: "status" });
  const choose = (content: Child) => fill(details, content || h("span", "faint", "Click a slice for its details."));
  const range = h("output", "faint");
  const view = new TimelinePane(slices, choose, (text) => fill(range, text));
  const filter = (text: string) => {
    remember({ tracks: text });
    view.filter(text);
  };
  choose(undefined);
  filter(recall("tracks"));
  view.followLink();
  const resolution = Number(drawings.fact("resolution_ns"));
  const states = Object.entries(STATES).map(([label, colour]) => ({ label, colour: css(colour) }));
  const tooDeep = drawings.table("slices")?.omittedRows ?? 0;
  return [
    toolbar(
      searchBox("Filter tracks", recall("tracks"), filter),
      h(
        "div",
        "tools",
        button("+", () => view.zoom(1 / 2), "Zoom in"),
        button("−", () => view.zoom(2), "Zoom out"),
        button("All", () => view.showAll(), "Show all"),
      ),
      range,
      slices.tracks.some(({ kind }) => kind === "state") && legend(states),
      h("span", "hint", "Ctrl+wheel or W, S zooms · drag or A, D pans · Shift+drag picks a stretch"),
    ),
    resolution > 0 &&
      note(
        `There are too many slices to hold, so those within ${duration(resolution)} are merged. The tables are exact.`,
      ),
    tooDeep > 0 && note(`Too deep to draw: ${plural(tooDeep, "slice")}. The tables are exact.`),
    view.pane.element,
    details,
  ];
}

export const timeline: View = {
  id: "timeline",
  title: "Timeline",
  hasData: (page) => page.drawings.table("slices"),
  draw,
};
