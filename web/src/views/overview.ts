import { distinct, type Finding, type Page, where } from "../data";
import { type Child, card, type Fact, factList, h, link, sheet, wide } from "../dom";
import { shortName } from "../format";
import { findingList } from "../parts/findings";
import { inlinedMark, tableCard } from "../parts/table";
import { chosenEvent } from "../parts/tree";
import { changeCard } from "./comparison";
import { bandwidthOverTime, healthCheck, topDown } from "./counters";
import { functions } from "./functions";
import { views } from "./index";
import { schedulingPlace } from "./scheduling";
import { tableView } from "./tables";
import type { View } from "./view";
import { zoneCard } from "./zones";

/** For findings whose id fits: the tables that may hold the evidence, the best first, each with its view. */
const EVIDENCE: readonly (readonly [RegExp, string])[] = [
  [/^sunway_/, "sunway/regions"],
  [/_sharing$/, "memory/memory_sharing"],
  [/^huge_pages$/, "memory/memory_pages"],
  [/blocking$|^numa_|^compute_bound$|^partial_latency$|^spe_/, "memory/memory_levels"],
  [/^unpredictable_branch$/, "tables/branches memory/memory_branches"],
  [/^stuck_on_little_cores$/, "scheduling/thread_cpus"],
  [/^run_queue_delay$/, "scheduling/wakeup_latency scheduling/thread_states"],
  [/^interrupt_storm$/, "scheduling/cpu_irq"],
  [/^frequency_cap$/, "scheduling/cpu_frequency"],
  [/^frames_bound$/, "zones/frames"],
  [/^slow_frame$/, "zones/worst_frames"],
  [/^unmatched_zones$/, "tables/zones"],
  [/^longest_wait$|^mostly_waiting$/, "tables/waits overview/run"],
  [/^cut_stacks$/, "tables/stack_ends"],
  [/^unnamed_frames$|^binary_changed$/, "tables/modules"],
  [/^hot_function$|^call_cycles$/, "functions/functions"],
  [/_bound$|^bad_speculation$|^wrong_core$/, "counters/topdown"],
  [/^not_counted$|^unknown_cpu$/, "counters/counters"],
  [
    /sample|^throttled$|_file$|^unfinished|^no_counts$|^rate_limited$|_time$|_unseen$|^lost_|^not_recorded$|^dropped_events$/,
    "overview/run",
  ],
];

/** A finding that names a function leads to its code, and one that fits no rule to the view that the files are for. */
function evidenceLink(page: Page, finding: Finding): Child {
  const annotated = page.annotations.find(
    (each) =>
      each.findings.some(({ id, message }) => id === finding.id && message === finding.message) ||
      (finding.location && finding.message.includes(each.fact("function"))),
  );
  if (annotated && finding.id !== "hot_function")
    return link("Evidence", { view: "code", function: annotated.fact("function") });
  const places = EVIDENCE.find(([pattern]) => pattern.test(finding.id))?.[1] ?? "counters/metrics";
  for (const [view, id] of places.split(" ").map((place) => place.split("/")))
    if (id === "run" || page.report.table(id))
      return link(
        "Evidence",
        view === "tables" ? tableView(id) : { view, at: id, function: undefined, ...schedulingPlace(id) },
      );
  const main = views.find((view) => view.hasData(page));
  return main && link("Evidence", { view: main.id });
}

function summary(page: Page): Child {
  const facts = page.report.headlines.map(({ label, text }): Fact => [label, text]);
  if (!facts.length) return undefined;
  const element = card("Run", link("All facts", tableView("facts")), factList(facts));
  element.dataset.table = "run";
  return wide(element);
}

function hottestFunctions(page: Page): Child {
  const all = functions.hasData(page) ? page.report.rows("functions") : [];
  const event = chosenEvent(page, distinct(all, "event"));
  return tableCard(page.report.table("functions"), {
    title: `Hottest functions: ${event}`,
    rows: where(all, "event", event).slice(0, 10),
    columns: ["self_share", "inclusive_share", "function", "module"],
    cells: {
      function: (row) => [
        link(shortName(row.text("function")), { view: "functions", function: row.text("function") }),
        inlinedMark(row.value("inlined")),
      ],
    },
  });
}

/** The start of each table that sums up a kind of file. */
function gist(page: Page, id: string, view: string, columns?: readonly string[]): Child {
  const all = page.report.rows(id);
  const rows = all[0]?.has("event") ? where(all, "event", chosenEvent(page, distinct(all, "event"))) : all;
  const tools = link("More", view === "tables" ? tableView(id) : { view });
  return tableCard(page.report.table(id), { rows: rows.slice(0, 12), columns, tools });
}

function draw(page: Page): Child {
  const { findings } = page.report;
  const list = findingList(findings, (finding) => evidenceLink(page, finding));
  const cards = [
    wide(changeCard(page, "total", where(page.report.rows("changes"), "kind", "total"), 8)),
    wide(changeCard(page, "function", where(page.report.rows("changes"), "kind", "function").slice(0, 8), 8)),
    healthCheck(page),
    topDown(page),
    bandwidthOverTime(page),
    hottestFunctions(page),
    page.report.table("longest_runs") && [
      gist(page, "cpus", "scheduling", ["cpu", "class", "usage", "busy_ns", "switches"]),
      gist(page, "threads", "scheduling", ["usage", "run_ns", "switches", "tid", "thread"]),
    ],
    wide(tableCard(page.report.table("frames"))),
    wide(
      zoneCard(page, where(page.report.rows("zones"), "kind", "thread").slice(0, 10), link("More", { view: "zones" })),
    ),
    gist(page, "waits", "tables"),
    gist(page, "modules", "tables", ["self_share", "inclusive_share", "module", "layer"]),
    gist(page, "memory_levels", "memory"),
    gist(page, "regions", "sunway", ["region", "time_ns", "imbalance", "ipc", "gflops", "peak_share"]),
  ].filter(Boolean);
  return sheet(
    findings.length > 0 && wide(card("Findings", "", list)),
    summary(page),
    cards.length || page.annotations.length
      ? cards
      : page.report.tables.slice(0, 2).map((table) => wide(tableCard(table))),
    !findings.length && !page.report.tables.length && h("p", "note", "There is nothing to show."),
  );
}

export const overview: View = { id: "overview", title: "Overview", hasData: () => true, draw };
