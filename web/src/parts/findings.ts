import type { Finding } from "../data";
import { type Child, h } from "../dom";
import { badge } from "./table";

export function findingList(findings: readonly Finding[], evidenceLink?: (finding: Finding) => Child): HTMLElement {
  const items = findings.map((finding) =>
    h(
      "li",
      "",
      badge(finding.severity),
      h(
        "div",
        "",
        h("p", "message", finding.message, finding.location && [" ", h("code", "", finding.location)]),
        finding.evidence && h("p", "faint", finding.evidence),
        finding.advice && h("p", "advice", `→ ${finding.advice}`),
      ),
      evidenceLink?.(finding),
    ),
  );
  return h("ul", "findings", items);
}
