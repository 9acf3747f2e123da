// Words for a run whose hits may not be one for each call, or for each execution of a line.

import { groupBy } from "../../model/memo.js";
import { count } from "../../model/words.js";
import type { Site } from "../../symbols/site.js";

/** To look into more would slow the start of a wide glob. `scope` looks into any number. */
const MOST_SITES_EXAMINED = 300;
const MOST_WARNINGS = 10;
const UNEXAMINED = `a tracepoint of over ${MOST_SITES_EXAMINED} sites is not checked for lines and inlined calls that may miscount; \`tracepin scope\` checks any`;

export const doubtsOf = (site: Site): readonly string[] => (site.entryProbe ?? site).doubts?.() ?? [];

function subjectOf(site: Site): string {
  const { function: name, file, line } = site.position;
  return site.kind === "line" ? `${file}:${line}` : `\`${name}\``;
}

/** Go's compiler makes no copies that cannot be counted. */
const mayBeCopy = ({ kind, module, address }: Site): boolean =>
  (kind === "line" || kind === "inlined") && !module.isGoAt(address);

export function doubtsAbout(sites: readonly Site[]): string[] {
  if (sites.length > MOST_SITES_EXAMINED) return sites.some(mayBeCopy) ? [UNEXAMINED] : [];
  const found = sites.flatMap((site) => doubtsOf(site).map((doubt) => ({ doubt, subject: subjectOf(site) })));
  const warnings = Array.from(
    groupBy(found, (it) => it.doubt),
    ([doubt, some]) => {
      return `${[...new Set(some.map((it) => it.subject))].join(", ")}: ${doubt}`;
    },
  );
  const others = warnings.splice(MOST_WARNINGS).length;
  return others > 0 ? [...warnings, `\`tracepin scope\` shows ${count(others, "more such warning")}`] : warnings;
}
