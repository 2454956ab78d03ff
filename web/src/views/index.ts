import { callTree } from "./call_tree";
import { code } from "./code";
import { changes, diffFlame } from "./comparison";
import { counters } from "./counters";
import { flame } from "./flame";
import { functions } from "./functions";
import { memory } from "./memory";
import { scheduling } from "./scheduling";
import { sunway } from "./sunway";
import { tables } from "./tables";
import { timeline } from "./timeline";
import type { View } from "./view";
import { zones } from "./zones";

/** Those that follow the overview, in the order of their tabs. */
export const views: readonly View[] = [
  changes,
  diffFlame,
  flame,
  callTree,
  functions,
  code,
  memory,
  counters,
  sunway,
  scheduling,
  zones,
  timeline,
  tables,
];
