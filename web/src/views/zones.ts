import type { Page, Row } from "../data";
import { type Child, sheet, wide } from "../dom";
import { duration, withCommas } from "../format";
import { lines } from "../parts/charts";
import { shareBar, tableCard } from "../parts/table";
import { slicesOf, timeline, timelineLink } from "./timeline";
import type { View } from "./view";

const CHARTED_FRAMES = 1500;

/** Of the thread that has the most. Where a point stands for several frames, it is the longest of them. */
function frameTimes(page: Page): Child {
  if (!timeline.hasData(page) || page.drawings.fact("resolution_ns")) return undefined;
  const slices = slicesOf(page);
  const tid = page.report.rows("frames")[0].text("tid");
  const lane = slices.tracks.find(({ kind, row }) => kind === "frames" && row.text("tid") === tid)?.lanes[0];
  if (!lane) return undefined;
  const step = Math.ceil((lane.end - lane.first) / CHARTED_FRAMES);
  const [numbers, values]: number[][] = [[], []];
  for (let first = lane.first; first < lane.end; first += step) {
    const lengths = slices.lengths.subarray(first, Math.min(first + step, lane.end));
    values.push(lengths.reduce((a, b) => Math.max(a, b)));
    numbers.push(slices.values[first + lengths.indexOf(values[values.length - 1])]);
  }
  return lines("Frame times", numbers, [{ label: "Took", values }], (frame) => `frame ${withCommas(frame)}`, duration);
}

export function zoneCard(page: Page, rows?: readonly Row[], tools?: Child): HTMLElement | undefined {
  const share = (row: Row) => row.has("self_share") && shareBar(row.number("self_share"), row.readable("self_share"));
  const columns = ["self_share", "zone", "self_ns", "total_ns", "count", "mean_ns", "p50_ns", "p99_ns", "max_ns"];
  const more = rows ? [] : ["per_frame", "frame_ns", "runnable_ns", "blocked_ns"];
  return tableCard(page.report.table("zones"), {
    rows,
    tools,
    columns: [...columns, ...more],
    cells: { self_share: share },
  });
}

function draw(page: Page): Child {
  const { report } = page;
  const jump = (row: Row) =>
    timelineLink(page, "frames", row.text("tid"), row.number("start_ns"), row.number("duration_ns"));
  return sheet(
    report.table("frames") && wide(tableCard(report.table("frames"), { above: frameTimes(page) })),
    wide(tableCard(report.table("worst_frames"), { length: 5, extra: { heading: "", cell: jump } })),
    wide(zoneCard(page)),
    ["zone_tree", "zone_functions", "zone_values", "gauges"].map((id) => tableCard(report.table(id), { length: 25 })),
  );
}

export const zones: View = {
  id: "zones",
  title: "Zones",
  hasData: ({ report }) => ["zones", "frames", "zone_values"].some((id) => report.table(id)),
  draw,
};
